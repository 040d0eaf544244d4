#include "runners/launch/node.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/network.hpp"
#include "runners/containers/command.hpp"
#include "runners/failure.hpp"

namespace infersweep::runners {
namespace {

class ThisNode final : public Node {
 public:
  ThisNode() = default;
  ThisNode(const ThisNode&) = delete;
  ThisNode& operator=(const ThisNode&) = delete;
  ~ThisNode() override { std::ranges::for_each(scratch_folders_, remove_quietly); }

  Survey survey(const Needs& needs) override {
    needs_ = needs;
    for (const std::string& venv : needs.venvs) {
      if (!is_folder(venv + "/bin")) {
        fail("on {}, {} is no virtual environment: it has no folder 'bin'", host_name(), venv);
      }
    }
    if (needs.gpus > 0) {
      gpus_ = visible_gpus(needs.device).value_or(assumed_gpus(needs.gpus));
      if (std::ssize(gpus_) < needs.gpus) {
        throw ClassedError({Failure::Class::allocation,
                            fmt::format("it needs {} on {}, which shows it {}",
                                        count_of(needs.gpus, "GPU"), host_name(), gpus_.size())});
      }
      gpus_.resize(needs.gpus);
    }
    const std::vector<int> ports =
        to_vector(needs.ports, [&](int count) { return leases_.emplace_back(count).port(); });
    return {.host = host_name(),
            .address = needs.spans_hosts ? outward_address(needs.interface) : "127.0.0.1",
            .ports = ports,
            .gpus = gpus_,
            .visible_to_rocm = environment_variable("ROCR_VISIBLE_DEVICES").value_or(""),
            .cpus = allowed_cpus(),
            .cpu = cpu_name(),
            .system = operating_system(),
            .gpu_driver = gpu_driver(),
            .temporary_folder = fs::absolute(environment_variable("TMPDIR").value_or("/tmp"))};
  }

  Image fetch(const ContainerSettings& container, const std::string& image) override {
    return fetch_image(container, image);
  }

  void make_scratch(const std::string& path) override {
    make_private_folder(path);
    if (!is_private_folder(path)) {
      fail("on {}, the scratch folder {} is not private to this user", host_name(), path);
    }
    scratch_folders_.push_back(path);
  }

  std::optional<ForeignListener> foreign_listener_on(int port) override {
    const std::set<int> family = family_of_launch(needs_.launch, live_processes());
    const std::optional<Listener> listener = listener_on(port, family);
    if (!listener) {
      return std::nullopt;
    }
    // A container may be ours without descending from us, and is often root's.
    for (const int process : listener->processes) {
      const std::string description = describe_process(process);
      if (!family.contains(process) && shares_our_mounts(process) &&
          !contains(description, "(docker-proxy)") && !has_variable(process, mark())) {
        return {{description}};
      }
    }
    constexpr int first_id_of_user_namespaces = 65'536;
    const bool is_anothers = listener->processes.empty() && listener->user != 0 &&
                             listener->user < first_id_of_user_namespaces &&
                             listener->user != own_user_id();
    const ForeignListener foreign{fmt::format("a process of user {}", listener->user), true};
    return is_anothers ? std::optional(foreign) : std::nullopt;
  }

  std::string user_of_gpus() override {
    for (const Gpu& gpu : gpus_) {
      if (const std::string user = describe_user_of(needs_.device, gpu); !user.empty()) {
        return fmt::format("{} is using GPU {}", user, gpu.name());
      }
    }
    return "";
  }

  void remove_container(const ContainerSettings& container, const std::string& name) override {
    constexpr double deadline_seconds = 30;
    capture({.argv = removal_of(container, name)}, deadline_seconds);
  }

  double clock() override { return unix_seconds(); }

  void start_power(const power::SensorChoice& sensor) override {
    recorder_ = std::make_unique<power::Recorder>(sensor);
  }

  power::Recording stop_power() override { return recorder_->stop(); }

  void start_watch(const EngineHint& hint) override {
    if (needs_.device != "cpu") {
      gpu_watch_ = watch_gpus(needs_.device, gpus_, needs_.launch);
    }
    core_watch_ = std::make_unique<CoreWatch>(needs_.launch, hint);
  }

  ForeignUse stop_watch() override {
    const CoreUse use = std::exchange(core_watch_, nullptr)->finish();
    ForeignUse use_by_others =
        gpu_watch_ ? std::exchange(gpu_watch_, nullptr)->finish() : ForeignUse();
    use_by_others.contention = contention_of(use);
    const double share = use_by_others.contention.other_processes;
    // The kernel counts in ticks of 10 ms, so a short load shows only a large share for certain.
    const bool is_crowded =
        (share >= 0.1 && use.others >= 0.5) || (share >= 0.7 && use.others >= 0.1);
    if (needs_.device == "cpu" && is_crowded) {
      use_by_others.foreign_process =
          fmt::format("other processes took {:.0f}% of its cores", 100 * share);
    }
    return use_by_others;
  }

 private:
  [[nodiscard]] std::string mark() const {
    return fmt::format("{}={}", launch_variable, needs_.launch);
  }

  Needs needs_;
  std::vector<Gpu> gpus_;
  std::vector<PortLease> leases_;
  std::vector<std::string> scratch_folders_;
  std::unique_ptr<power::Recorder> recorder_;
  std::unique_ptr<DeviceWatch> gpu_watch_;
  std::unique_ptr<CoreWatch> core_watch_;
};

}  // namespace

std::unique_ptr<Node> this_node() {
  return std::make_unique<ThisNode>();
}

}  // namespace infersweep::runners
