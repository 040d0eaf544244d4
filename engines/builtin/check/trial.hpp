#pragma once

#include <memory>
#include <vector>

#include "kernels/device.hpp"

namespace infersweep::check {

/// Operands for one problem at its full size, whose right results are known from the reference. The
/// device's choices decide which candidate a call runs.
class Trial {
 public:
  virtual ~Trial() = default;

  /// Runs so many rows, and returns the largest error in `checked_rows` of them, as
  /// cases::largest_error measures it.
  virtual double error(int rows, int checked_rows) = 0;
  [[nodiscard]] virtual double tolerance() const = 0;

  /// Returns the time of one call, on weights that no cache holds. It takes about a hundredth of a
  /// second.
  virtual double seconds(int rows) = 0;
};

/// Returns a trial for up to `most_rows`, whatever rows the problem has. A prompt's attention takes
/// exactly so many. The device's workspace must suit it.
std::unique_ptr<Trial> make_trial(kernels::Device& device, const kernels::Problem& problem,
                                  int most_rows);

// These are its parts.

std::unique_ptr<Trial> make_trial(kernels::Device& device, const kernels::LinearProblem& problem,
                                  int most_rows);
std::unique_ptr<Trial> make_trial(kernels::Device& device, const kernels::ExpertProblem& problem,
                                  int most_rows);
std::unique_ptr<Trial> make_trial(kernels::Device& device, const kernels::AttentionProblem& problem,
                                  int rows);
std::unique_ptr<Trial> make_trial(kernels::Device& device, const kernels::LatentProblem& problem,
                                  int rows);

inline constexpr double trial_seconds = 0.008;

/// Returns up to `count` rows, which are evenly spread from the first to the last.
std::vector<int> spread_rows(int rows, int count);

std::vector<float> read_row(kernels::Device& device, kernels::Rows<float> rows, int row);
std::vector<float> read_row(kernels::Device& device, kernels::Rows<kernels::Bf16> rows, int row);

/// Zeroes an output, so that no result of an earlier candidate can pass for a later one's.
template <class Element>
void clear(kernels::Device& device, kernels::Rows<Element> rows) {
  const auto floats = static_cast<int>((sizeof(Element) * rows.count * rows.width + 3) / 4);
  device.move_rows(
      {kernels::RowMove::Kind::zero, {reinterpret_cast<float*>(rows.data), 1, floats}, floats});
}

}  // namespace infersweep::check
