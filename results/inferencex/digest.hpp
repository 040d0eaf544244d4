#pragma once

// These say what makes a record the same one when it comes again, in another file or spelling.
// Databases hold these hashes, so a change needs a migration.

#include "samples/records.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

/// Hashes a result row's measured values.
std::uint64_t digest_of_values(std::string_view result_row);

/// Hashes a sample's point, launch and job, and adds `values`. It must have its key and launch.
std::int64_t digest_of(const Sample& sample, std::uint64_t values);

/// Hashes an eval's scores, and the labels that every form of it has.
std::int64_t digest_of(const Eval& eval);

/// Returns whether two evals with one digest agree in the further labels that both have.
bool may_be_one_eval(std::string_view row, std::string_view other_row);

}  // namespace infersweep::results
