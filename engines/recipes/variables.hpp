#pragma once

#include <optional>
#include <string>

#include "job/job.hpp"
#include "recipes/value.hpp"

namespace infersweep::recipes {

/// What a recipe may know of where its job runs.
struct Surroundings {
  std::string program_folder;  ///< Holds our own executables.
  std::string device = "cpu";
  std::string interface;
  std::string rdma_devices;  ///< With commas between them.
  std::optional<int> gpus_per_node;
  std::string node_name;  ///< The first of its label in the runners file, if any.
  std::string current_folder;
  std::string hub_cache;  ///< Only for a script. Engines find the cache by themselves.
};

/// Those that are the same for all of a job's processes. Every job has the same names.
Variables variables_of(const Job& job, const Surroundings& surroundings);

/// `prefix` goes before each name.
void add_sizes(Variables& variables, const std::string& prefix, const Topology& topology);

/// A variable that has a usual value, which a layer may change unless the entry has a key for it.
bool is_knob(const std::string& name);

/// Whether the entry has that key.
bool is_fixed(const Job& job, const std::string& knob);

}  // namespace infersweep::recipes
