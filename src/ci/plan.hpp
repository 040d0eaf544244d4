#pragma once

// What `ci plan` decides, and where the later steps keep their files.

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "samples/point.hpp"
#include "samples/sample.hpp"

namespace infersweep::ci {

/// Each is a job of the workflow, with a matrix of shards.
inline constexpr std::array buckets = {"canary",
                                       "single-node-1k1k",
                                       "single-node-8k1k",
                                       "multi-node-1k1k",
                                       "multi-node-8k1k",
                                       "other-lengths",
                                       "eval",
                                       "multi-node-eval"};

/// These name a shard's runs. The last two are those of its suspicious points.
inline constexpr const char* head_run = "head";
inline constexpr const char* base_run = "base";
inline constexpr const char* head_again_run = "head-again";
inline constexpr const char* base_again_run = "base-again";

/// A job, as either side's configs can find it again.
struct JobKey {
  std::string config_key;  ///< It is empty if the job key stands for no job.
  results::Point point;
  std::string settings;  ///< They tell a multi-node row from its twins.

  /// Returns a text that is equal for the same job, even if its launcher counted other GPUs.
  [[nodiscard]] std::string id() const;
};

JobKey job_key_of(const Job& job);
JobKey job_key_of(const results::Sample& sample);

/// Returns the job key with the other's concurrency, lengths, weights and load.
JobKey with_workload(JobKey job_key, const results::Point& other);

struct PointPair {
  JobKey head;
  JobKey base;  ///< The head is compared with this, if with anything.
  /// This is the job of the base's configs that becomes `base` under the head's workload.
  JobKey base_source;
  std::string name;          ///< It is the config's key, with a number if the point has twins.
  std::string launch_hash;   ///< It is a hash of how the head is launched and loaded.
  std::string baseline_run;  ///< This run has a result of the base's very launch. It may be "".

  /// Returns whether the base's configs have no job with its workload.
  [[nodiscard]] bool has_new_workload() const;

  /// Returns whether it takes the place of a point with another topology, precision or framework.
  [[nodiscard]] bool replaces_another_launch() const;

  [[nodiscard]] bool changes_gpu_count() const;
};

/// The counts of the selected configs' points that the sweep does not measure.
struct Unmeasured {
  std::size_t trimmed = 0;  ///< The label leaves them out.
  std::size_t skipped = 0;  ///< They cannot be run.
  std::size_t dropped = 0;  ///< Only the base has them.
};

/// The launches that one job of the workflow makes.
struct Shard {
  std::string id;  ///< It has only letters, digits and dashes.
  std::string bucket;
  std::string title;
  std::string label;
  std::string hosted_on;  ///< It is empty if the shard needs a machine of ours.
  std::vector<PointPair> points;

  [[nodiscard]] bool is_eval() const { return bucket.ends_with("eval"); }
};

struct Plan {
  std::string name;  ///< It names the plan's run on the data branch.
  std::string started_at;
  std::string branch;  ///< Its results belong to this branch. Only a push sets it.
  std::string head_commit;
  std::string base_commit;  ///< It is empty if nothing is to be compared.
  bool fail_fast = false;
  std::vector<Shard> shards;
  std::string metadata;                    ///< It is the changelog's metadata, as JSON.
  std::vector<std::string> baseline_runs;  ///< The newest is first.
  std::vector<std::string> unlisted;       ///< These configs' launches have changed with no entry.
  std::vector<std::string> notes;
  std::vector<std::string> reasons_to_hold;  ///< Each fails the check for want of a measurement.
  Unmeasured unmeasured;
};

/// The folder that the steps pass on to each other, part by part.
class WorkFolder {
 public:
  explicit WorkFolder(const std::filesystem::path& root) : root_(std::filesystem::absolute(root)) {}

  void write_plan(const Plan& plan) const;
  [[nodiscard]] Plan read_plan() const;

  [[nodiscard]] std::filesystem::path operator/(const char* part) const { return root_ / part; }
  [[nodiscard]] std::filesystem::path baseline() const { return root_ / "plan/baseline.db"; }
  [[nodiscard]] std::filesystem::path plan_error() const { return root_ / "plan/error.txt"; }
  [[nodiscard]] std::filesystem::path summary() const { return root_ / "verdict/comment.md"; }
  [[nodiscard]] std::filesystem::path folder_of(const Shard& shard) const;
  [[nodiscard]] std::filesystem::path database_of(const Shard& shard, const char* run) const;

  /// It lies beside the shard's folder, so that a cluster's nodes see it, and it is not uploaded.
  [[nodiscard]] std::filesystem::path base_tree_of(const Shard& shard) const {
    return root_ / "base" / shard.id;
  }

  /// This file holds the plan's name, and then what tells the machine.
  [[nodiscard]] std::filesystem::path origin_of(const Shard& shard) const;

  /// A new plan numbers its shards as an earlier one did.
  [[nodiscard]] bool is_of_plan(const Shard& shard, const Plan& plan) const;

  /// This file is there once the shard has come to its end, with failures or without.
  [[nodiscard]] std::filesystem::path end_mark_of(const Shard& shard) const;

 private:
  std::filesystem::path root_;
};

}  // namespace infersweep::ci
