#include "runners/devices/watch.hpp"

#include <algorithm>
#include <future>

#include "core/error.hpp"
#include "platform/supervisor.hpp"

namespace infersweep::runners {
namespace {

class GpuWatch final : public DeviceWatch {
 public:
  GpuWatch(std::string device, std::vector<Gpu> gpus, std::string launch)
      : device_(std::move(device)), gpus_(std::move(gpus)), launch_(std::move(launch)) {
    look(true);
    looking_ = std::async(std::launch::async, [this, stop = stop_.get_future()] {
      constexpr std::chrono::milliseconds interval(250);
      while (stop.wait_for(interval) == std::future_status::timeout) {
        look(false);
      }
    });
  }

  ForeignUse finish() override {
    stop_.set_value();
    looking_.get();
    look(false);
    return company_;
  }

 private:
  void look(bool is_first) {
    if (!company_.foreign_process.empty()) {
      return;
    }
    try {
      std::map<int, const Gpu*> unknown;
      for (const Gpu& gpu : gpus_) {
        for (const int user : users_of(device_, gpu)) {
          if (!ours_.contains(user)) {
            unknown.emplace(user, &gpu);
          }
        }
      }
      if (!unknown.empty()) {
        judge(unknown, is_first);
      }
    } catch (const std::runtime_error& error) {
      company_.why_unknown = error.what();
    }
  }

  void judge(const std::map<int, const Gpu*>& users, bool is_first) {
    const std::set<int> family = family_of_launch(launch_, live_processes());
    // Under Docker the engine is no descendant, and within a container drivers give ids from
    // outside it. Then only a newcomer can be told from the engine.
    const bool can_tell = !is_first || std::ranges::any_of(users, [&](const auto& user) {
      return family.contains(user.first);
    });
    for (const auto& [user, gpu] : users) {
      if (!can_tell || family.contains(user)) {
        ours_.insert(user);
      } else {
        company_.foreign_process =
            fmt::format("{} used GPU {}", describe_process(user), gpu->name());
      }
    }
  }

  std::string device_;
  std::vector<Gpu> gpus_;
  std::string launch_;
  std::set<int> ours_;
  ForeignUse company_;
  std::future<void> looking_;
  std::promise<void> stop_;  ///< Is destroyed first, which also ends the thread.
};

}  // namespace

std::set<int> family_of_launch(const std::string& launch, const std::vector<LiveProcess>& all) {
  const std::string mark = fmt::format("{}={}", launch_variable, launch);
  std::set<int> step_daemons;
  for (const LiveProcess& process : all) {
    if (process.name == "slurmstepd") {
      step_daemons.insert(process.id);
    }
  }
  std::set<int> roots;
  for (const LiveProcess& process : all) {
    const bool may_be_root = process.name == supervisor_name || process.name == worker_name ||
                             step_daemons.contains(process.parent);
    if (may_be_root && has_variable(process.id, mark)) {
      roots.insert(process.id);
    }
  }
  return family_of(roots, all);
}

std::string describe_user_of(const std::string& device, const Gpu& gpu) {
  try {
    const std::set<int> users = users_of(device, gpu);
    return users.empty() ? "" : describe_process(*users.begin());
  } catch (const std::runtime_error&) {
    return "";  // The watch puts it in the result that nothing could be known.
  }
}

std::unique_ptr<DeviceWatch> watch_gpus(std::string device, std::vector<Gpu> gpus,
                                        std::string launch) {
  return std::make_unique<GpuWatch>(std::move(device), std::move(gpus), std::move(launch));
}

}  // namespace infersweep::runners
