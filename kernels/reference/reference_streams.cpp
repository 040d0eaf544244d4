#include "reference/reference_streams.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "reference/scalars.hpp"

namespace infersweep::kernels::reference {
namespace {

/// Scales each line of a square matrix to a sum of one. A line's entries lie `along` apart, and the
/// lines `across` apart.
void scale_lines(std::span<double> matrix, int size, int across, int along, double epsilon) {
  for (int line = 0; line < size; ++line) {
    double total = epsilon;
    for (int index = 0; index < size; ++index) {
      total += matrix[line * across + index * along];
    }
    for (int index = 0; index < size; ++index) {
      matrix[line * across + index * along] /= total;
    }
  }
}

std::vector<double> mixing_matrix(std::span<const double> logits, const StreamLayout& layout) {
  const int size = layout.count;
  std::vector<double> matrix(logits.size());
  std::ranges::transform(logits, matrix.begin(), [](double logit) { return std::exp(logit); });
  scale_lines(matrix, size, size, 1, 0);
  for (double& entry : matrix) {
    entry += layout.epsilon;
  }
  for (int round = 0; round < layout.sinkhorn_rounds; ++round) {
    if (round > 0) {
      scale_lines(matrix, size, size, 1, layout.epsilon);
    }
    scale_lines(matrix, size, 1, size, layout.epsilon);
  }
  return matrix;
}

}  // namespace

void read_streams(Rows<const float> streams, const StreamMix& mix, Rows<float> output) {
  const int count = mix.layout.count;
  const bool writes = mix.weights.data != nullptr;
  for (int row = 0; row < output.count; ++row) {
    std::vector<double> logits(writes ? mix.layout.logits() : count);
    for (int index = 0; index < std::ssize(logits); ++index) {
      logits[index] =
          mix.logits.row(row)[index] * mix.scales[std::min(index / count, 2)] + mix.bias[index];
    }
    for (int feature = 0; feature < output.width; ++feature) {
      double sum = 0;
      for (int stream = 0; stream < count; ++stream) {
        sum += (sigmoid(logits[stream]) + mix.layout.epsilon) *
               streams.row(row)[stream * output.width + feature];
      }
      output.row(row)[feature] = static_cast<float>(sum);
    }
    if (!writes) {
      continue;
    }
    float* weights = mix.weights.row(row);
    for (int stream = 0; stream < count; ++stream) {
      *weights++ = static_cast<float>(2 * sigmoid(logits[count + stream]));
    }
    for (const double entry : mixing_matrix(std::span(logits).subspan(2 * count), mix.layout)) {
      *weights++ = static_cast<float>(entry);
    }
  }
}

void write_streams(Rows<const float> result, Rows<const float> weights, const StreamLayout& layout,
                   Rows<float> streams) {
  const int count = layout.count;
  for (int row = 0; row < result.count; ++row) {
    const std::vector<double> before(streams.row(row), streams.row(row + 1));
    const float* matrix = weights.row(row) + count;
    for (int index = 0; index < count * result.width; ++index) {
      const int target = index / result.width;
      const int feature = index % result.width;
      double sum = weights.row(row)[target] * result.row(row)[feature];
      for (int source = 0; source < count; ++source) {
        sum += matrix[source * count + target] * before[source * result.width + feature];
      }
      streams.row(row)[index] = static_cast<float>(sum);
    }
  }
}

void attend_residuals(Rows<float> residual, const Bf16* addend, const ResidualBlocks& blocks,
                      Rows<float> output) {
  const int width = residual.width;
  for (int index = 0; addend != nullptr && index < residual.count * width; ++index) {
    residual.data[index] += to_float(addend[index]);
  }
  for (int row = 0; row < residual.count; ++row) {
    std::vector<double> scores(blocks.count + 1);
    for (int block = 0; block <= blocks.count; ++block) {
      const std::vector<float> key =
          normalised(blocks.row_of(block, row, residual), width, blocks.scale, blocks.epsilon);
      scores[block] = std::inner_product(key.begin(), key.end(), blocks.query, 0.0);
    }
    const double highest = std::ranges::max(scores);
    double total = 0;
    std::vector<double> mean(width);
    for (int block = 0; block <= blocks.count; ++block) {
      const double weight = std::exp(scores[block] - highest);
      total += weight;
      for (int feature = 0; feature < width; ++feature) {
        mean[feature] += weight * blocks.row_of(block, row, residual)[feature];
      }
    }
    std::ranges::transform(mean, output.row(row),
                           [=](double sum) { return static_cast<float>(sum / total); });
  }
}

}  // namespace infersweep::kernels::reference
