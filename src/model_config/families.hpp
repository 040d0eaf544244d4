#pragma once

#include <span>

#include "model_config/architecture.hpp"
#include "model_config/settings.hpp"

namespace infersweep::model {

// These are far above any real model, and low enough that no size computed from them overflows.
inline constexpr int max_layers = 1024;
inline constexpr int max_width = 1 << 20;
inline constexpr int max_heads = 1024;
inline constexpr int max_context = 1 << 24;

/// What tells one family from another. The defaults are those of transformers.
struct Family {
  std::string_view model_type;
  int default_context;
  double default_epsilon;

  /// Given the sizes that all families share, it fills in the layers' kinds and parts.
  void (*read)(Settings& file, Architecture& config);

  const char* activation = "silu";
  int default_vocabulary = 0;  ///< It is 0 if a config must give it.
  bool ties_embedding = false;
};

// Each of these lists the families of one source file.
std::span<const Family> attention_families();
std::span<const Family> deepseek_families();
std::span<const Family> kimi_families();

const Family& find_family(const JsonField& model_type);

}  // namespace infersweep::model
