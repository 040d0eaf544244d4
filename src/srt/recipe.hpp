#pragma once

// A recipe of NVIDIA's srt-slurm, which describes one multi-node launch and its load.

#include <filesystem>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::srt {

/// A recipe is there, but is wrong. The message begins "file:line".
class Mistake : public Error {
 public:
  using Error::Error;
};

enum class Backend { sglang, vllm, trtllm };

/// Returns the value of an entry's `framework` for that engine.
const char* framework_of(Backend backend);

/// The front end `vllm` is the only worker itself.
enum class Frontend { dynamo, sglang, vllm };

struct WorkerPlace {
  int first_node = 0;
  int nodes = 1;
  int first_gpu = 0;
  int gpus = 0;  ///< It has so many on each of its nodes.
};

struct Role {
  std::string name;  ///< It is "prefill", "decode" or "aggregated".
  int workers = 0;
  int worker_gpus = 0;  ///< Each worker asks for so many in all.
  YamlNode options;     ///< These go to the engine.
  YamlNode environment;
  std::vector<WorkerPlace> places;  ///< It has one for each worker.

  /// Counts the GPUs that its workers are given.
  [[nodiscard]] long gpus() const;

  /// Returns the engine's own tensor-parallel size.
  [[nodiscard]] int tp() const;

  /// Returns the product of vLLM's TP and PP sizes.
  [[nodiscard]] int gpus_of_dp_rank() const;
};

struct Recipe {
  std::string name;  ///< It is the value of CONFIG_FILE.
  std::string file;
  YamlNode root;  ///< It is the selected recipe, and has passed the schema.
  Backend backend = Backend::sglang;
  Frontend frontend = Frontend::dynamo;
  int node_gpus = 0;
  std::vector<Role> roles;  ///< They are prefill and decode, or else the aggregated one.

  // Nodes count from 0, where any services run.
  int head_node = 0;  ///< It is the first worker's.
  std::vector<int> frontend_nodes;
  bool has_nginx = false;  ///< It runs on the head node.
  int client_node = 0;

  std::vector<int> concurrencies;  ///< Only a recipe of fixed lengths has any.
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_disaggregated() const { return roles.size() > 1; }

  /// Returns "file:line" for the member `key` of one of its mappings.
  [[nodiscard]] std::string location_of(const YamlNode& node, std::string_view key) const;
};

/// Reads, checks and lays out a recipe. Throws one Mistake that lists every problem.
Recipe read_recipe(const std::filesystem::path& file, const std::string& selector);

}  // namespace infersweep::srt
