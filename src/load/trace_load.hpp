#pragma once

#include <optional>

#include "load/client.hpp"
#include "load/lane_source.hpp"
#include "load/model_text.hpp"
#include "load/validity.hpp"
#include "traces/dataset.hpp"

namespace infersweep::load {

/// The requests that a dataset of traces makes for one server.
class TraceLoad {
 public:
  /// The arguments must outlive it.
  TraceLoad(const traces::Dataset& dataset, const LoadOptions& options, const ModelText& model,
            const Server& server, std::uint64_t seed);

  [[nodiscard]] std::uint64_t fingerprint() const { return dataset_.fingerprint; }

  /// Returns the most requests that can be in flight at once.
  [[nodiscard]] std::int64_t most_in_flight() const;

  /// These two are for Weka traces. The warm-up's `cut_short` is set if the lanes are not warm.
  Measurement warm_up_lanes(Client& client, const OnProgress& on_progress);
  RequestSource& measured_lanes();

  /// This is for a Mooncake trace. The batch lasts until the next call.
  RequestBatch arrivals(bool as_text);

  /// Says where the traces came from, and what a reader should know of them.
  void describe(ReplayFacts& facts, std::vector<std::string>& notes) const;

 private:
  [[nodiscard]] BlockText make_text(bool as_text) const;

  const LoadOptions& options_;
  const ModelText& model_;
  const Server& server_;
  std::uint64_t seed_;
  const traces::Dataset& dataset_;
  std::optional<std::int64_t> context_tokens_;  ///< The server has told its context.
  std::optional<LaneSource> lanes_;
  std::optional<BlockText> arrivals_text_;
};

}  // namespace infersweep::load
