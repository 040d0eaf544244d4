#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/launch_plan.hpp"
#include "recipes/variables.hpp"

namespace infersweep::recipes {

/// The value of a variable. Throws, with a suggestion, if there is none of that name.
const std::string& look_up(const Variables& variables, const std::string& name);

/// Replaces each "${name}" with its variable, and leaves gaps for "${folder}",
/// "${PROCESS.host}" and "${PROCESS.port}". "$${" stands for "${". A value is never scanned again.
plan::Text fill_template(std::string_view pattern, const Variables& variables,
                         const std::vector<std::string>& process_names);

}  // namespace infersweep::recipes
