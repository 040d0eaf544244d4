#pragma once

// Slurm's commands. Sites wrap them in scripts that print more, so only lines of a form that we
// asked for count.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

namespace infersweep::runners::slurm {

// One login node may submit to several clusters, each of which numbers its own jobs.

struct JobId {
  std::string number;   ///< It is empty until Slurm has given one.
  std::string cluster;  ///< Empty means the cluster of this machine.

  /// Reads "17" or "17;far", as `sbatch --parsable` prints it.
  static JobId parse(std::string_view text);

  /// "17", "17 of the cluster far"
  [[nodiscard]] std::string describe() const;
};

/// The clusters to which sbatch may send a job with these options, as `--clusters` takes them:
/// "far", "a,b" or "all". Its variables count too. Empty means the cluster of this machine.
std::string clusters_chosen_by(const std::vector<std::string>& sbatch_options);

/// Slurm gave no answer, which says nothing about any job.
class NoAnswer : public Error {
 public:
  using Error::Error;
};

/// Is called while a command runs, and may throw to end it.
using OnWait = std::function<void()>;

/// Whether a command's complaint is of a kind that passes.
bool is_passing_trouble(const std::string& errors);

struct JobStatus {
  std::string state;  ///< "PENDING"
  std::string reason;
  std::string nodes;
  std::string name;

  [[nodiscard]] bool has_ended() const;

  /// Whether it is pending, or held in the queue under another state's name.
  [[nodiscard]] bool is_queued() const;

  /// Whether there is anything to cancel.
  [[nodiscard]] bool holds_on() const { return !has_ended() && state != "COMPLETING"; }
};

/// Nothing if the controller no longer knows the job.
std::optional<JobStatus> status_of(const JobId& id, const OnWait& on_wait = {});

/// The state that accounting has, such as "CANCELLED by 0", or "" if there is none.
std::string accounted_state(const JobId& id, const OnWait& on_wait);

/// Lists this user's jobs of that name that hold on, in any of `clusters`.
std::vector<JobId> active_jobs_named(const std::string& name, const std::string& clusters,
                                     const OnWait& on_wait = {});

/// The job's id, or nothing if the reply does not tell. Then, and after NoAnswer, the job may
/// exist.
std::optional<JobId> submit(const std::vector<std::string>& arguments, const OnWait& on_wait);

void cancel(const JobId& id);

struct NodeFacts {
  std::string name;
  std::string partition;
  bool is_default = false;  ///< Of the partition.
  std::string gres;         ///< "gpu:h100:8(S:0-1),nic:2"
  int cpus = 0;

  /// Of "gpu" or "gpu:h100".
  [[nodiscard]] int count_of(const std::string& resource) const;
};

/// One for each node and partition.
std::vector<NodeFacts> list_nodes(const std::string& clusters, const OnWait& on_wait);

}  // namespace infersweep::runners::slurm
