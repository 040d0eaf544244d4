#pragma once

#include <memory>
#include <optional>

#include "base/json_records.hpp"
#include "load/client.hpp"
#include "load/point.hpp"
#include "load/random_prompts.hpp"

namespace infersweep::load {

/// How many requests may be in flight. Throws if the limit on open files is too low for that.
int streams_for(const matrix::LoadOptions& options);

/// The load of one point, for `bench` and for a sweep's job: a warm-up, then the measurement over
/// the same connections.
class Benchmark {
 public:
  /// The model and the ledger must outlive it. `prompt_seed` counts unless the options have one.
  /// Nothing is sent yet.
  Benchmark(matrix::LoadOptions options, const ModelText& model, PromptLedger& ledger,
            std::uint64_t prompt_seed);

  /// Its prompts are random ones of its own, in a closed loop.
  Measurement warm_up(const OnProgress& on_progress);

  /// Records power too if there is a meter and it works, and notes why if it does not.
  Point measure(const OnProgress& on_progress, power::Meter* meter);

 private:
  [[nodiscard]] Workload workload(int requests, std::uint32_t seed) const;
  Batch random_batch(const Workload& workload, std::uint64_t seed);
  Batch measured_batch();
  Measurement send(Batch& batch, const OnProgress& on_progress);

  /// Returns true, having changed to text, if the server would not take token ids.
  bool falls_back_to_text(const Measurement& measurement);
  void estimate_outputs(Measurement& measurement) const;

  matrix::LoadOptions options_;
  const ModelText& model_;
  PromptLedger& ledger_;
  std::uint64_t prompt_seed_;
  Server server_;
  Client client_;
  std::optional<JsonRecords> file_;
  std::optional<RandomPrompts> random_;  ///< Made when needed, since that may ask the server.
  bool as_text_;
  bool may_fall_back_;
  std::vector<std::string> notes_;
};

}  // namespace infersweep::load
