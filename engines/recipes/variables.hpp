#pragma once

#include <optional>
#include <string>

#include "job/job.hpp"
#include "recipes/value.hpp"

namespace infersweep::recipes {

/// What a recipe may know of where its job runs.
struct Surroundings {
  std::string program_folder;  ///< It holds our own executables.
  std::string device = "cpu";
  std::string interface;
  std::string rdma_devices;  ///< Commas separate them.
  std::optional<int> gpus_per_node;
  std::string node_name;  ///< It is the label's first node in the runners file, if any.
  std::string current_folder;
  std::string hub_cache;    ///< Only a script needs it. Engines find the cache by themselves.
  std::string srt_configs;  ///< It is the site's folder of set-up scripts for srt-slurm recipes.
};

/// Returns the variables that all of a job's processes share. Every job has the same names.
Variables variables_of(const Job& job, const Surroundings& surroundings);

void add_sizes(Variables& variables, const std::string& prefix, const Topology& topology);

void add_acceptance_length(Variables& variables, double length);

/// Goes by the hardware's name where neither the site nor the runners file says.
int gpus_per_node_of(const Job& job, const Surroundings& surroundings);

/// Returns whether a layer may change the variable's usual value, if the entry has no key for it.
bool is_knob(const std::string& name);

/// Returns whether the job's entry has a key for the knob.
bool is_fixed(const Job& job, const std::string& knob);

}  // namespace infersweep::recipes
