#pragma once

// A runner finds machines for a launch plan, and starts a worker there. The worker, which is this
// very program, deploys the plan and measures it.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "runners/failure.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

/// The first argument with which a worker is started. The second is its work folder.
inline constexpr const char* worker_argument = "work";

struct Request {
  const plan::LaunchPlan& plan;
  std::filesystem::path work_folder;  ///< From the ledger. Its name is the launch's.
  std::filesystem::path log_folder;
  double queue_seconds = 0;  ///< How long it may wait for machines.

  /// Hears what a wait is for. It may throw to give up.
  std::function<void(const std::string&)> on_wait;
};

struct Ending {
  std::string description;         ///< "the worker exited with code 1"
  std::optional<Failure> imposed;  ///< From outside. It explains whatever the worker saw.
};

/// Machines with a worker on them, or a place in the queue for that. Destruction gives them back.
class Allocation {
 public:
  virtual ~Allocation() = default;

  /// Nothing if it lasts beyond `seconds`. Throws ClassedError if it is not worth waiting for.
  virtual std::optional<Ending> wait(double seconds) = 0;

  /// The worker has been heard from. With `is_last`, it is about to end.
  virtual void note_news(bool is_last) = 0;

  /// What the worker prints.
  [[nodiscard]] virtual std::filesystem::path log() const = 0;
};

/// Several threads may use one at a time.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Throws if the plan could never run here. It allocates nothing. Only one thread may call it.
  virtual void check(const plan::LaunchPlan& plan) = 0;

  virtual std::unique_ptr<Allocation> start(const Request& request) const = 0;
};

/// `side_by_side` jobs share this machine's cores.
std::unique_ptr<Runner> make_local_runner(Settings settings, int side_by_side);

std::unique_ptr<Runner> make_slurm_runner(Settings settings);

/// What it asks of Slurm for a plan. It asks nothing.
std::vector<std::string> sbatch_options_for(const plan::LaunchPlan& plan, const Settings& settings);

}  // namespace infersweep::runners
