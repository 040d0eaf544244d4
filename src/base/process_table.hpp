#pragma once

#include <vector>

namespace infersweep {

struct LiveProcess {
  int id = 0;
  int parent = 0;
  int group = 0;
};

/// Every process that we can see, without those that have ended and wait to be reaped.
std::vector<LiveProcess> live_processes();

}  // namespace infersweep
