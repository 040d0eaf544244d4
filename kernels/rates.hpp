#pragma once

#include <functional>

namespace infersweep::kernels {

/// Returns the highest amount of work a second, over a fifth of a second of trials. `trial(count)`
/// does some work `count` times, waits for it and returns its amount. The count grows until a trial
/// is long enough for the cost of starting and waiting not to matter.
double best_rate(const std::function<double(int count)>& trial);

}  // namespace infersweep::kernels
