#include "runners/local_runner.hpp"

#include <algorithm>
#include <atomic>
#include <fstream>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "runners/containers/images.hpp"
#include "runners/devices/reservation.hpp"
#include "runners/devices/watch.hpp"
#include "runners/launch/placement.hpp"

namespace infersweep::runners {
namespace {

/// The threads of one core stand together, so that two jobs do not share it.
std::vector<int> cpus_by_core() {
  std::vector<int> cpus = allowed_cpus();
  std::map<int, int> first_sibling;
  for (const int cpu : cpus) {
    int first = cpu;
    std::ifstream siblings(
        sysfs_folder() /
        fmt::format("devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    first_sibling[cpu] = siblings >> first ? first : cpu;
  }
  std::ranges::stable_sort(cpus, {}, [&](int cpu) { return first_sibling.at(cpu); });
  return cpus;
}

/// Measures all the cores at once, and keeps that for a moment.
class CoreLoads {
 public:
  explicit CoreLoads(std::vector<int> cpus) : cpus_(std::move(cpus)) {}

  bool is_busy(int cpu) {
    constexpr double sample_seconds = 0.2;
    if (monotonic_seconds() > fresh_until_) {
      for (const int each : cpus_) {
        seconds_[each] = -busy_seconds({each});
      }
      sleep_seconds(sample_seconds);
      for (const int each : cpus_) {
        seconds_[each] += busy_seconds({each});
      }
      fresh_until_ = monotonic_seconds() + sample_seconds;
    }
    return seconds_.at(cpu) > sample_seconds / 3;
  }

 private:
  std::vector<int> cpus_;
  std::map<int, double> seconds_;
  double fresh_until_ = 0;
};

void check_mount_source(const std::string& path) {
  if (std::error_code hidden; !fs::exists(path, hidden) && !hidden) {
    fail("{} is to be mounted, and does not exist", path);
  }
}

class LocalAllocation final : public Allocation {
 public:
  /// It counts itself in `live` for as long as it lasts.
  LocalAllocation(Reservation reservation, const Command& worker, std::atomic<int>& live)
      : reservation_(std::move(reservation)), log_(worker.output), worker_(worker), live_(live) {
    ++live_;
  }
  LocalAllocation(const LocalAllocation&) = delete;
  LocalAllocation& operator=(const LocalAllocation&) = delete;

  ~LocalAllocation() override {
    worker_.stop();
    --live_;
  }

  std::optional<Ending> wait(double seconds) override {
    const std::optional<ExitStatus> status = worker_.wait(seconds);
    return status ? std::optional(Ending{"the worker " + status->describe()}) : std::nullopt;
  }

  void note_news(bool /*is_last*/) override {}

  [[nodiscard]] std::string last_words() const override {
    return std::string(last_line(read_tail(log_, 4096)));
  }

 private:
  Reservation reservation_;  ///< Outlives the worker.
  fs::path log_;
  Process worker_;
  std::atomic<int>& live_;
};

class LocalRunner final : public Runner {
 public:
  LocalRunner(Settings settings, int side_by_side)
      : settings_(std::move(settings)), side_by_side_(side_by_side) {
    if (settings_.uses_gpus()) {
      gpus_ = visible_gpus(settings_.device);
    }
  }

  [[nodiscard]] Capabilities capabilities() const override { return {.lanes = side_by_side_}; }

  void check(const plan::LaunchPlan& plan) override {
    const int gpus = gpus_for(plan, settings_).front();
    if (gpus_ && gpus > std::ssize(*gpus_)) {
      fail("it needs {}, and this machine shows {}", count_of(gpus, "GPU"), gpus_->size());
    }
    if (!settings_.uses_gpus() && settings_.cores > std::ssize(cpus_)) {
      fail("it needs {} cores, and this machine allows {}", *settings_.cores, cpus_.size());
    }
    for (const plan::PlannedProcess& process : plan.processes) {
      if (const std::string venv = settings_.venv_for(process.image);
          !venv.empty() && !is_folder(venv + "/bin")) {
        fail("{} is no virtual environment: it has no folder 'bin'", venv);
      }
      if (!settings_.container_image_for(process.image).empty() && !has_checked_runtime_) {
        check_containers();
      }
      if (settings_.container_image_for(process.image).empty()) {
        check_mpirun(process);
      } else {
        check_planned_mounts(plan);
      }
    }
  }

  [[nodiscard]] std::unique_ptr<Allocation> start(const Request& request) const override {
    Command worker{.argv = {own_program(), worker_argument, request.work_folder},
                   .environment = {{launch_variable, request.work_folder.filename()}},
                   .output = request.work_folder / "worker.log",
                   .has_lifeline = true};
    double waiting_since = monotonic_seconds();
    const auto on_wait = [&](const std::string& obstacle) {
      if (live_ > 0) {
        waiting_since = monotonic_seconds();  // The sweep's own jobs will make room.
      }
      if (monotonic_seconds() > waiting_since + request.queue_seconds) {
        fail("after {} of waiting, {}", format_duration(request.queue_seconds), obstacle);
      }
      request.on_wait(obstacle);
    };
    Reservation reservation;
    if (settings_.uses_gpus()) {
      reservation = reserve_gpus(gpus_for(request.plan, settings_).front(), on_wait, worker);
    } else if (!request.plan.is_elsewhere) {
      reservation = reserve_cores(on_wait, worker);
    }
    // If we are killed, the devices stay locked until the worker has seen the engine go.
    for (const FileLock& lock : reservation.locks) {
      worker.shared.push_back(lock.descriptor());
    }
    return std::make_unique<LocalAllocation>(std::move(reservation), worker, live_);
  }

 private:
  using OnWait = std::function<void(const std::string&)>;

  void check_containers() {
    check_runtime(*settings_.container, true);
    for (const Mount& mount : settings_.mounts) {
      check_mount_source(mount.source);
    }
    has_checked_runtime_ = true;
  }

  void check_planned_mounts(const plan::LaunchPlan& plan) const {
    for (const plan::PlannedMount& mount : plan.mounts) {
      if (const std::string source = mount.source.symbolic();
          source.starts_with('/') &&
          std::ranges::count(settings_.mounts, mount.target, &Mount::target) == 0) {
        check_mount_source(source);
      }
    }
  }

  void check_mpirun(const plan::PlannedProcess& process) const {
    const std::string venv = settings_.venv_for(process.image);
    const bool sets_path =
        process.environment.contains("PATH") || settings_.environment.contains("PATH");
    if (process.mpi_nodes > 0 && !sets_path && !is_program("mpirun") &&
        (venv.empty() || !is_program(venv + "/bin/mpirun"))) {
      fail("its {} process is an MPI job, and Open MPI's mpirun is not on the PATH", process.name);
    }
  }

  /// The worker learns of its share as it would under Slurm, by what is visible to it.
  Reservation reserve_gpus(int count, const OnWait& on_wait, Command& worker) const {
    const std::vector<Gpu> gpus =
        gpus_.value_or(assumed_gpus(settings_.gpus_per_node.value_or(count)));
    std::vector<Candidate> candidates;
    for (const Gpu& gpu : gpus) {
      Candidate& candidate = candidates.emplace_back(Candidate{"GPU " + gpu.name()});
      if (settings_.exclusive) {
        candidate.find_user = [&] { return describe_user_of(settings_.device, gpu); };
      }
    }
    Reservation reservation = reserve(candidates, count, on_wait);
    const auto chosen = to_vector(reservation.chosen, [&](std::size_t at) { return gpus[at]; });
    worker.environment.merge(variables_showing(settings_.device, chosen));
    return reservation;
  }

  Reservation reserve_cores(const OnWait& on_wait, Command& worker) const {
    CoreLoads loads(cpus_);
    std::vector<Candidate> candidates;
    for (const int cpu : cpus_) {
      Candidate& candidate = candidates.emplace_back(Candidate{fmt::format("core {}", cpu)});
      if (settings_.exclusive) {
        candidate.find_user = [&, cpu] { return loads.is_busy(cpu) ? "other processes" : ""; };
      }
    }
    // Within a quota, a job that is alone may still move over all the cores.
    const int share =
        side_by_side_ == 1 ? static_cast<int>(cpus_.size()) : usable_cpus() / side_by_side_;
    Reservation reservation =
        reserve(candidates, settings_.cores.value_or(std::max(share, 1)), on_wait);
    for (const std::size_t index : reservation.chosen) {
      worker.cpus.push_back(cpus_[index]);
    }
    return reservation;
  }

  Settings settings_;
  int side_by_side_;
  std::optional<std::vector<Gpu>> gpus_;
  std::vector<int> cpus_ = cpus_by_core();
  bool has_checked_runtime_ = false;
  mutable std::atomic<int> live_ = 0;  ///< Its allocations.
};

}  // namespace

std::unique_ptr<Runner> make_local_runner(Settings settings, int side_by_side) {
  return std::make_unique<LocalRunner>(std::move(settings), side_by_side);
}

}  // namespace infersweep::runners
