#pragma once

#include <filesystem>

#include "ci/plan.hpp"
#include "ci/settings.hpp"
#include "eval/gsm8k.hpp"

namespace infersweep::ci {

/// A suspicious point gets this many further launches on each side.
inline constexpr int further_launches = 5;

struct ShardContext {
  const Settings& settings;
  const Plan& plan;
  const WorkFolder& folder;
  std::filesystem::path base_programs;  ///< Empty means the head's.
  const eval::Gsm8kOptions& eval;
};

/// Measures the head, and the base where it is needed. It goes on from what the shard's folder
/// holds. Returns whether all of the head's samples are ok.
bool run_shard(const Shard& shard, const ShardContext& context);

}  // namespace infersweep::ci
