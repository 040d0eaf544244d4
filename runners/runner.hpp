#pragma once

// A runner finds machines for a launch plan, and starts a worker there. The worker, which is this
// very program, deploys the plan and measures it.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "plan/launch_plan.hpp"
#include "runners/channel.hpp"
#include "runners/failure.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

/// A worker is started with this as its first argument, and its work folder as the second.
inline constexpr const char* worker_argument = "work";

struct Request {
  const plan::LaunchPlan& plan;
  std::filesystem::path work_folder;  ///< It comes from the ledger, and has the launch's name.
  std::filesystem::path log_folder;
  double queue_seconds = 0;  ///< The launch may wait this long for machines.

  /// It hears what a wait is for, and may throw to give up.
  std::function<void(const std::string&)> on_wait;
};

struct Ending {
  std::string description;         ///< It is a text such as "the worker exited with code 1".
  std::optional<Failure> imposed;  ///< It came from outside, and explains whatever the worker saw.
  bool reached_time_limit = false;
};

/// Machines with a worker on them, or a place in the queue for that. Destruction gives them back.
class Allocation {
 public:
  virtual ~Allocation() = default;

  /// Returns nothing if it lasts beyond `seconds`. Throws ClassedError if waiting is pointless.
  virtual std::optional<Ending> wait(double seconds) = 0;

  /// Notes that the worker has been heard from. With `is_last`, it is about to end.
  virtual void note_news(bool is_last) = 0;

  /// Returns the last line that the worker printed, or else why there may be none.
  [[nodiscard]] virtual std::string last_words() const = 0;
};

struct Capabilities {
  std::string pool;  ///< The runners of one pool share its lanes. This machine is the pool "".
  int lanes = 1;     ///< This many launches may run at a time.
  /// Its workers run elsewhere. They cost something to wait for, and would outlive this machine.
  bool is_remote = false;
};

/// A way of finding machines for launches. Several threads may use one at a time.
class Runner {
 public:
  virtual ~Runner() = default;

  [[nodiscard]] virtual Capabilities capabilities() const = 0;

  /// Opens the channel to the worker that start() will begin in that work folder.
  [[nodiscard]] virtual std::unique_ptr<Channel> open_channel(
      const std::filesystem::path& work_folder) const {
    return make_folder_channel(work_folder);
  }

  /// Throws if the plan could never run here. It allocates nothing. Only one thread may call it.
  virtual void check(const plan::LaunchPlan& plan) = 0;

  virtual std::unique_ptr<Allocation> start(const Request& request) const = 0;
};

/// `parallel` is the number of lanes that the user has asked for. Throws if the runner is unusable.
using MakeRunner =
    std::function<std::unique_ptr<Runner>(const Settings&, std::optional<int> parallel)>;

std::unique_ptr<Runner> make_runner(const Settings& settings, std::optional<int> parallel);

/// Says what the runner that the settings name would ask for. It asks nothing.
std::string describe_request(const plan::LaunchPlan& plan, const Settings& settings);

}  // namespace infersweep::runners
