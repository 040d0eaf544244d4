#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ci/plan.hpp"

namespace infersweep::ci {

/// GitHub allows 256 jobs in a matrix. This keeps the whole workflow within that.
inline constexpr std::size_t max_shards = 240;

/// GitHub cancels a job that has waited 24 hours for a self-hosted runner. This many launches for
/// each runner leave four hours for each, with its download and the gate's repeats.
inline constexpr std::size_t max_queued_launches = 6;

struct Candidate {
  PointPair point;
  std::string bucket;
  std::string label;
  std::string title;
  std::uint64_t launch_hash = 0;  ///< It is equal for the jobs that can share a server.
  double cost = 0;
  std::size_t runners = 0;  ///< This many self-hosted runners have its label. 0 means GitHub's.
};

/// Makes one shard for each launch or, if that makes too many, gives a shard several launches of
/// one bucket and label, balanced by cost. A label whose launches would queue for too long gets at
/// most one shard for each of its runners, and then as many again for its evals.
std::vector<Shard> make_shards(std::vector<Candidate> candidates);

/// Returns the bucket's matrix for the workflow, as one line of JSON.
std::string matrix_of(const std::vector<Shard>& shards, const std::string& bucket);

}  // namespace infersweep::ci
