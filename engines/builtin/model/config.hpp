#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "kernels/views.hpp"
#include "model/rope.hpp"

namespace infersweep::model {

/// A dense decoder: each layer is grouped-query attention and a SwiGLU, both after an RMS norm.
struct Config {
  std::string model_type;
  int layers = 0;
  int hidden_size = 0;
  int ffn_size = 0;
  int vocabulary = 0;
  int trained_context = 0;
  kernels::HeadLayout heads;
  float norm_epsilon = 0;
  Rope rope;
  bool head_norms = false;
  bool attention_bias = false;
  bool ffn_bias = false;
  bool tied_embedding = false;
  std::vector<std::int32_t> eos_tokens;

  [[nodiscard]] int query_width() const { return heads.query_heads * heads.head_size; }
  [[nodiscard]] int kv_width() const { return heads.kv_heads * heads.head_size; }
  [[nodiscard]] int qkv_width() const { return query_width() + 2 * kv_width(); }
};

/// Reads a config.json in either of transformers' dialects. A setting that would change the
/// model's arithmetic and that we do not implement is refused, never ignored.
Config read_config(const JsonField& file);

/// "eos_token_id" of a config.json or generation_config.json: one id, a list, or none.
std::vector<std::int32_t> read_eos_tokens(const JsonField& file);

}  // namespace infersweep::model
