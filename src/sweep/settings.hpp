#pragma once

#include "eval/gsm8k.hpp"

namespace infersweep::sweep {

/// What holds for every job of a sweep. Each job carries its own load.
struct Settings {
  int repeats = 1;
  double start_up_seconds = 3600;  ///< The engine may have to download its model.
  eval::Gsm8kOptions eval;
};

}  // namespace infersweep::sweep
