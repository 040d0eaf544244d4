#pragma once

#include <map>
#include <string>

#include "matrix/job.hpp"

namespace infersweep::recipes {

using Variables = std::map<std::string, std::string>;

/// What a recipe may know of where its job runs.
struct Surroundings {
  std::string program_folder;  ///< Holds our own executables.
  std::string device = "cpu";
  std::string interface;
  std::string rdma_devices;  ///< With commas between them.
};

/// What a recipe can use in templates and conditions. Every job has the same names.
Variables variables_of(const matrix::Job& job, const Surroundings& surroundings);

}  // namespace infersweep::recipes
