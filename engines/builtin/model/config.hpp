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
  float score_scale = 0;
  bool has_draft_head = false;  ///< The first draft layer is loaded, as the last of `layers`.
  weights::Quantization quantization;

  [[nodiscard]] int main_layers() const {
    return static_cast<int>(layers.size()) - (has_draft_head ? 1 : 0);
  }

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
