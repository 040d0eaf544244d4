#pragma once

// Slurm's commands. Sites wrap them in scripts that print more, so only lines of a form that we
// asked for count.

#include <filesystem>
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

  /// Returns "17" or "17 of the cluster far".
  [[nodiscard]] std::string describe() const;

  bool operator==(const JobId&) const = default;
};

/// Returns the clusters to which sbatch may send a job with these options and its variables, as
/// `--clusters` takes them: "far", "a,b" or "all". Empty means the cluster of this machine.
std::string clusters_chosen_by(const std::vector<std::string>& sbatch_options);

/// Slurm gave no answer, which says nothing about any job.
class NoAnswer : public Error {
 public:
  using Error::Error;
};

/// It is called while a command runs, and may throw to end it.
using OnWait = std::function<void()>;

/// Returns whether a command's complaint is of a kind that passes.
bool is_passing_trouble(const std::string& errors);

struct JobStatus {
  std::string state;  ///< It is Slurm's word, such as "PENDING".
  std::string reason;
  std::string nodes;
  std::string name;

  [[nodiscard]] bool has_ended() const;

  /// Returns whether it is pending, or held in the queue under another state's name.
  [[nodiscard]] bool is_queued() const;

  /// Returns whether there is anything to cancel.
  [[nodiscard]] bool holds_on() const { return !has_ended() && state != "COMPLETING"; }
};

/// Returns nothing if Slurm's controller does not know the job any more.
std::optional<JobStatus> status_of(const JobId& id, const OnWait& on_wait = {});

/// Returns the state that accounting has, such as "CANCELLED by 0", or "" if there is none.
std::string accounted_state(const JobId& id, const OnWait& on_wait);

/// Lists this user's jobs of that name that hold on, in any of `clusters`.
std::vector<JobId> active_jobs_named(const std::string& name, const std::string& clusters,
                                     const OnWait& on_wait = {});

/// Lists this user's jobs of that name that hold on, and were submitted in `folder` or below it.
std::vector<JobId> active_jobs_from(const std::filesystem::path& folder, const std::string& name);

/// Returns the job's id. If it returns nothing or throws NoAnswer, the job may still exist.
std::optional<JobId> submit(const std::vector<std::string>& arguments, const OnWait& on_wait);

void cancel(const JobId& id);

struct NodeFacts {
  std::string name;
  std::string partition;
  bool is_default = false;  ///< Its partition is the default one.
  std::string gres;         ///< It is a text such as "gpu:h100:8(S:0-1),nic:2".
  int cpus = 0;

  /// Counts a resource such as "gpu" or "gpu:h100".
  [[nodiscard]] int count_of(const std::string& resource) const;
};

/// Returns an item for each node and partition.
std::vector<NodeFacts> list_nodes(const std::string& clusters, const OnWait& on_wait);

}  // namespace infersweep::runners::slurm
