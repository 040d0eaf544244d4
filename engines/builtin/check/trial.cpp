#include "check/trial.hpp"

#include <algorithm>

namespace infersweep::check {

std::unique_ptr<Trial> make_trial(kernels::Device& device, const kernels::Problem& problem,
                                  int most_rows) {
  return std::visit([&](const auto& kind) { return make_trial(device, kind, most_rows); }, problem);
}

std::vector<int> spread_rows(int rows, int count) {
  std::vector<int> spread(std::min(rows, count));
  for (int index = 1; index < std::ssize(spread); ++index) {
    spread[index] = index * (rows - 1) / (static_cast<int>(spread.size()) - 1);
  }
  return spread;
}

std::vector<float> read_row(kernels::Device& device, kernels::Rows<float> rows, int row) {
  std::vector<float> values(rows.width);
  device.download(values.data(), rows.row(row), std::span(values).size_bytes());
  return values;
}

std::vector<float> read_row(kernels::Device& device, kernels::Rows<kernels::Bf16> rows, int row) {
  std::vector<kernels::Bf16> narrow(rows.width);
  device.download(narrow.data(), rows.row(row), std::span(narrow).size_bytes());
  std::vector<float> values(rows.width);
  std::ranges::transform(narrow, values.begin(), kernels::to_float);
  return values;
}

}  // namespace infersweep::check
