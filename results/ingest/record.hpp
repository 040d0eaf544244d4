#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "samples/records.hpp"
#include "samples/sample.hpp"

namespace infersweep::ingest {

struct Attempt {
  results::Sample sample;
  std::vector<results::RequestRow> requests;
};

/// The run itself, which may have nothing in it.
struct RunAlone {};

/// Something that a source holds and the store has no place for.
enum class PassedOver { agentic_row, side_file };

/// Something that the user should know of a source.
struct Remark {
  std::string text;
};

using Record = std::variant<Attempt, results::Eval, results::SuccessCount, results::ChangelogEntry,
                            results::PlannedPoint, RunAlone, PassedOver, Remark>;

/// The run is what the source knows of it. InferenceX's files do not even know its name.
using Visit = std::function<void(const results::Run&, Record)>;

}  // namespace infersweep::ingest
