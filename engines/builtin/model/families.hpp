#pragma once

#include "model/config.hpp"

namespace infersweep::model {

// Far above any real model, and low enough that no size computed from them overflows.
inline constexpr int max_layers = 1024;
inline constexpr int max_width = 1 << 20;
inline constexpr int max_heads = 1024;
inline constexpr int max_context = 1 << 24;

/// What tells one family from another. The defaults are those of transformers.
struct Family {
  std::string_view model_type;
  int default_context;
  double default_epsilon;

  /// Given the sizes that all families share, fills in the layers' kinds and parts, and the RoPE.
  /// Config::trained_context holds max_position_embeddings.
  void (*read)(const JsonField& file, Config& config);
};

const Family& find_family(const JsonField& model_type);

}  // namespace infersweep::model
