#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "matrix/overrides.hpp"
#include "yaml/problems.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::matrix {

/// InferenceX's schema of April 2026 has `seq-len-configs`. Every later one has `scenarios`, and
/// gets the rows of August.
enum class Dialect { april, august };

/// One item of a search space: a deployment, and the concurrencies at which it is measured.
struct Curve {
  int line = 0;
  int block = 0;  ///< It is the number of its block within the entry.
  Scenario scenario;
  Topology topology;  ///< For a multi-node curve it holds no sizes.
  Workers prefill;
  Workers decode;

  /// These come from `conc-list`, or else are just the two ends of a range.
  std::vector<int> listed;
  bool is_range = false;

  /// budget_offloads() turns this share of a host's memory into the size of the topology's offload.
  double dram_utilization = 0;

  std::optional<std::int64_t> seconds;  ///< It is the `duration` of an agentic curve's block.

  YamlPointer source;  ///< It has the fields that only pass through to the rows.

  /// Returns the offload's back end, or "" without KV offloading.
  [[nodiscard]] std::string offload_back_end() const {
    return topology.kv_offload ? topology.kv_offload->back_end : "";
  }

  /// Returns why the offload has no size, or "". That matters only if the curve is selected.
  [[nodiscard]] std::string dram_problem() const {
    return topology.kv_offload ? topology.kv_offload->problem : "";
  }

  [[nodiscard]] std::vector<int> concurrencies(int step = 2) const;
};

/// One entry of a master config, with one value on each axis.
struct Config {
  Setup setup;
  std::string group;  ///< It names the entry as written, whose axes may have made others too.
  std::string file;
  Dialect dialect = Dialect::august;
  bool multinode = false;
  bool disaggregated = false;
  std::vector<Curve> curves;
  YamlPointer entry;
  std::vector<Variant> variants;

  [[nodiscard]] long gpus_of(const Curve& curve) const;

  /// Returns "file:line".
  [[nodiscard]] std::string location_of(const Curve& curve) const;
};

/// Reads and checks master configs, keeping their order. Returns the entries that are sound.
std::vector<Config> read_configs(const std::vector<std::filesystem::path>& files,
                                 Problems& problems);

/// Multiplies `start` by `step` again and again, with `end` as the last value: 4, 8, 16, 32, 48.
std::vector<int> concurrency_ladder(int start, int end, int step = 2);

}  // namespace infersweep::matrix
