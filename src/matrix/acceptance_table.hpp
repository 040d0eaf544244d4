#pragma once

#include <span>
#include <string>

namespace infersweep::matrix {

/// Returns the acceptance lengths that the model's agentic jobs are forced to, for one draft token
/// and upwards, or none if the table lacks the model. Throws if the table cannot be read.
std::span<const double> acceptance_lengths_of(const std::string& model_prefix);

}  // namespace infersweep::matrix
