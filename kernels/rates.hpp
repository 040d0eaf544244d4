#pragma once

#include <functional>

namespace infersweep::kernels {

/// Returns the highest amount of work a second, over `total_seconds` of trials. `trial(count)`
/// does some work `count` times, waits for it and returns its amount. The count grows until a trial
/// is long enough for the cost of starting and waiting not to matter.
double best_rate(const std::function<double(int count)>& trial, double total_seconds = 0.2);

}  // namespace infersweep::kernels
