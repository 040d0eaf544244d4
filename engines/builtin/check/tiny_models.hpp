#pragma once

#include <string>
#include <vector>

#include "kernels/views.hpp"

namespace infersweep::check {

struct TinyModel {
  std::string name;
  std::string config;  ///< This is the text of a config.json.
  kernels::WeightFormat precision;
  double tolerance;
  kernels::CacheFormat cache_format = kernels::CacheFormat::bf16;
};

/// "tiny model ..." is dense, and "tiny family ..." has experts.
std::vector<TinyModel> tiny_models();

}  // namespace infersweep::check
