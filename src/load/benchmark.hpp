#pragma once

#include <optional>

#include "json/json_files.hpp"
#include "load/client.hpp"
#include "load/random_prompts.hpp"
#include "load/trace_load.hpp"
#include "load/validity.hpp"

namespace infersweep::load {

/// Returns how many requests may be in flight. Throws if the limit on open files is too low.
int streams_for(const LoadOptions& options);

/// The load of `bench` or of one job: a warm-up, then the measurement over the same connections.
class Benchmark {
 public:
  /// The model, the ledger and the dataset must outlive it. The dataset is set exactly if the
  /// options name traces. `prompt_seed` counts unless the options have one. Nothing is sent yet.
  Benchmark(LoadOptions options, const ModelText& model, PromptLedger& ledger,
            std::uint64_t prompt_seed, const traces::Dataset* dataset = nullptr);

  /// Sends random prompts of its own, in a closed loop. For Weka traces it warms the lanes instead,
  /// and measure() throws if that was cut short.
  Measurement warm_up(const OnProgress& on_progress);

  /// Records power too if there is a meter and it works, and notes why if it does not.
  /// `workers` are the servers that process the prompts, if the one that takes them is a router.
  MeasuredLoad measure(const OnProgress& on_progress, power::Meter* meter,
                       const std::vector<Server>& workers = {});

 private:
  [[nodiscard]] LengthDraw workload(int requests, std::uint32_t seed) const;
  RequestBatch random_batch(const LengthDraw& workload, std::uint64_t seed);
  RequestBatch measured_batch();
  Measurement warm_up_lanes(const OnProgress& on_progress);
  [[nodiscard]] std::int64_t wanted_streams() const;
  Measurement send(RequestBatch& batch, const OnProgress& on_progress);

  /// Returns true, having changed the form of the requests, if the server would not take token ids
  /// or, on the chat route, max_tokens.
  bool falls_back(const Measurement& measurement);

  /// Holds each reply's text against its count. `engine` is the server, or a worker behind a router
  /// that we launched, which passes completions on as they are.
  void account_for_outputs(std::span<Record> records, bool streams_reasoning, const Server& engine);

  /// Sets the measurement's validity, and the facts of a replay.
  void judge_measurement(MeasuredLoad& measured);

  LoadOptions options_;
  const ModelText& model_;
  PromptLedger& ledger_;
  std::uint64_t prompt_seed_;
  Server server_;
  std::optional<JsonRecords> file_;
  std::optional<TraceLoad> traces_;
  bool is_timed_ = false;         ///< The dataset has its own times of arrival.
  std::optional<Client> client_;  ///< It is always set, once the dataset has told its size.
  std::vector<Record> warm_ups_;  ///< They are kept only for a replay.
  std::string why_lanes_are_cold_;
  std::optional<RandomPrompts> random_;  ///< It is made when needed, since that may ask the server.
  bool as_text_;
  bool (*calls_for_fall_back_)(const Record&) = nullptr;  ///< It is null once the form is settled.
  std::vector<std::string> notes_;
  bool repeats_prompts_ = false;
};

}  // namespace infersweep::load
