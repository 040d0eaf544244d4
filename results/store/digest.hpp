#pragma once

// What makes a record the same one when it comes again, in another file or spelling. Databases hold
// these hashes, so a change needs a migration.

#include <cstdint>
#include <string_view>

#include "json/fields.hpp"
#include "samples/records.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

/// Of an aggregate row's measured values.
std::uint64_t digest_of_values(const Fields& aggregate);

/// Of its point, launch and job, with that of its values. The sample must have its key and launch.
std::int64_t digest_of(const Sample& sample, std::uint64_t values);

/// Of its scores, and the labels that every form of it has.
std::int64_t digest_of(const Eval& eval);

/// For two with one digest: whether they agree in the further labels that both have.
bool may_be_one_eval(std::string_view row, std::string_view other_row);

}  // namespace infersweep::results
