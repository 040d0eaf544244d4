#pragma once

#include "fit/catalogue.hpp"

namespace infersweep::fit {

/// GPUs that work together.
struct Pool {
  const Gpu* gpu = nullptr;
  double count = 0;
};

/// What a whole deployment was measured to do.
struct Served {
  Pool prefill;  ///< Its count is 0 where the decode GPUs also prefill.
  Pool decode;
  double input_tokens_per_second = 0;
  double output_tokens_per_second = 0;
  double user_tokens_per_second = 0;  ///< It is 0 if it is not known.
  double concurrency = 1;
  double context_tokens = 0;  ///< The mean decode step has this many.
  bool speculates = false;
};

struct Roofline {
  double share = 0;  ///< It is the share of the limit that is nearer.
  bool memory_bound = false;

  /// No engine could do this, even with every assumption in its favour.
  bool beats_physics = false;
};

/// docs/comparing.md gives the method.
Roofline roofline_of(const ModelShape& shape, const Format& format, const Served& served);

}  // namespace infersweep::fit
