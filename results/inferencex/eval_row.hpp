#pragma once

#include <optional>
#include <string_view>

#include "samples/records.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

/// Reads a row of InferenceX's agg_eval files. Throws if a field is missing or wrong.
Eval read_eval_row(std::string_view json);

/// Returns the eval that a job of ours ran after its load, if it ran one.
std::optional<Eval> eval_in_row(std::string_view result_row);

/// Returns a text such as "tp8 ep8". An eval's row has only that part of its topology.
std::string layout_of(const Eval& eval);

/// Returns the meta_env.json by which InferenceX's collector finds an eval, and labels it.
Json eval_labels_of(const Sample& sample);

}  // namespace infersweep::results
