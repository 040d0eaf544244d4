#include "model/loader.hpp"

#include <algorithm>

#include "base/numbers.hpp"

namespace infersweep::model {
namespace {

/// Small enough to stay in cache between being read and being packed.
constexpr std::size_t piece_bytes = 256 * kibibyte;
constexpr int min_piece_rows = 64;

void load_matrix(const MatrixEntry& entry, weights::TensorSource& source, kernels::Device& device,
                 std::vector<kernels::Bf16>& staging) {
  const int columns = entry.weight.shape.columns;
  const auto rows_that_fit = static_cast<int>(piece_bytes / sizeof(kernels::Bf16) / columns);
  const int piece_rows = round_up(std::max(rows_that_fit, 1), min_piece_rows);
  int first_row = 0;
  for (const weights::TensorSpec& part : entry.parts) {
    const auto rows = static_cast<int>(part.shape.front());
    for (int row = 0; row < rows; row += piece_rows) {
      const int count = std::min(piece_rows, rows - row);
      staging.resize(static_cast<std::size_t>(count) * columns);
      source.read(part, static_cast<std::uint64_t>(row) * columns, staging);
      device.write_weight_rows(entry.weight, first_row + row, {staging.data(), count, columns});
    }
    first_row += rows;
  }
}

void load_vector(const VectorEntry& entry, weights::TensorSource& source, kernels::Device& device) {
  float* destination = entry.values;
  for (const weights::TensorSpec& part : entry.parts) {
    std::vector<float> values(part.shape.front());
    source.read(part, 0, values);
    device.upload(destination, values.data(), values.size() * sizeof(float));
    destination += values.size();
  }
}

}  // namespace

void load_weights(const TensorTable& table, weights::TensorSource& source,
                  kernels::Device& device) {
  std::vector<kernels::Bf16> staging;
  for (const MatrixEntry& entry : table.matrices) {
    load_matrix(entry, source, device, staging);
  }
  for (const VectorEntry& entry : table.vectors) {
    load_vector(entry, source, device);
  }
}

}  // namespace infersweep::model
