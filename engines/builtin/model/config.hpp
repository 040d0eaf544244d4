#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "kernels/layer_views.hpp"
#include "model/rope.hpp"
#include "model_config/architecture.hpp"
#include "text/model_source.hpp"
#include "weights/quantization.hpp"

namespace infersweep::model {

/// A model's architecture, with what only the engine needs to run it.
struct Config : Architecture {
  Rope rope;
  std::optional<Rope> window_rope;  ///< It is set along with `window_rope_defaults`.
  float score_scale = 0;
  bool has_draft_head = false;  ///< The first draft layer is loaded, as the last of `layers`.
  weights::Quantization quantization;

  [[nodiscard]] int main_layers() const {
    return static_cast<int>(layers.size()) - (has_draft_head ? 1 : 0);
  }

  /// Returns the length that a server allows unless it is told otherwise.
  [[nodiscard]] int usual_context() const {
    return rope.short_context > 0 ? rope.short_context : trained_context;
  }

  /// Returns whether a part's result is kept apart from the residual until it is complete.
  [[nodiscard]] bool separates_results() const { return has_result_norms || streams.count > 0; }

  /// Returns the widest input of a mixer's output projection.
  [[nodiscard]] int mixed_width() const;
};

/// Reads a config.json in either of transformers' dialects. A setting that would change the
/// model's arithmetic and that we do not implement is refused, never ignored.
Config read_config(const JsonField& file);

/// Reads the model's config.json, and the hf_quant_config.json that may lie beside it.
Config load_config(text::ModelSource& source);

/// Appends the model's first MTP layer to its layers. Throws if it has none.
void add_draft_head(Config& config);

}  // namespace infersweep::model
