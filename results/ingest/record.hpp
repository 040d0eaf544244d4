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

/// An object that lies beside results and is none itself.
struct PassedOver {};

struct Remark {
  std::string text;
};

using Record = std::variant<Attempt, results::Eval, results::SuccessCount, results::ChangelogEntry,
                            results::PlannedPoint, RunAlone, PassedOver, Remark>;

/// Takes a record, and what the source knows of its run. InferenceX's files lack even the name.
using Visit = std::function<void(const results::Run&, Record)>;

}  // namespace infersweep::ingest
