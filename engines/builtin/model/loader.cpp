#include "model/loader.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/numbers.hpp"
#include "base/thread_pool.hpp"

namespace infersweep::model {
namespace {

using kernels::Bf16;

/// Small enough to stay in cache between being read and being packed.
constexpr std::size_t piece_bytes = 256 * kibibyte;
constexpr int min_piece_rows = 64;

/// Past this, the one thread that hands pieces to the device is the limit.
constexpr int most_readers = 16;

/// Some rows of one part of a matrix, on their way to the device.
struct Piece {
  const MatrixEntry* entry;
  const MatrixPart* part;
  int first;  ///< Among the part's rows.
  int count;
  int first_weight_row;

  std::vector<Bf16> plain;
  std::optional<kernels::CodedRows> coded;
  std::exception_ptr failure;

  void read(weights::TensorSource& source) {
    const kernels::WeightShape& shape = entry->weight.shape;
    const weights::StoredMatrix& matrix = part->matrix;
    if (is_coded(shape.format) && shape.format == matrix.encoding->format) {
      coded = matrix.read_coded(source, part->rows, first, count);
      return;
    }
    plain = matrix.read_plain(source, part->rows, first, count);
    if (part->turned) {
      turn();
    }
    if (is_coded(shape.format)) {
      coded.emplace(shape.format, count, shape.columns);
      for (int row = 0; row < count; ++row) {
        coded->encode(row, &plain[static_cast<std::size_t>(row) * shape.columns]);
      }
    }
  }

  void turn() {
    const std::vector<Bf16> before = plain;
    const std::size_t rows = std::exchange(count, part->matrix.columns);
    for (std::size_t index = 0; index < before.size(); ++index) {
      plain[index % count * rows + index / count] = before[index];
    }
  }

  void write(kernels::Device& device) const {
    const kernels::Weight& weight = entry->weight;
    if (failure) {
      std::rethrow_exception(failure);
    }
    if (coded) {
      device.write_coded_rows(weight, first_weight_row, *coded);
    } else {
      device.write_weight_rows(weight, first_weight_row,
                               {plain.data(), count, weight.shape.columns});
    }
  }
};

/// Reads and converts a piece on each thread, then hands them to the device in turn.
class MatrixLoader {
 public:
  MatrixLoader(weights::TensorSource& source, kernels::Device& device)
      : source_(source), device_(device), pool_(std::min(usable_cpus(), most_readers)) {}

  void add(const MatrixEntry& entry) {
    int first_weight_row = 0;
    for (const MatrixPart& part : entry.parts) {
      const auto rows_that_fit = static_cast<int>(piece_bytes / sizeof(Bf16) / part.matrix.columns);
      const bool is_read_whole = part.turned || part.matrix.transposed;
      const int piece_rows =
          is_read_whole ? part.rows.count : round_up(std::max(rows_that_fit, 1), min_piece_rows);
      for (int row = 0; row < part.rows.count; row += piece_rows) {
        const int count = std::min(piece_rows, part.rows.count - row);
        pieces_.push_back({&entry, &part, row, count, first_weight_row + row});
        if (std::ssize(pieces_) == pool_.threads()) {
          flush();
        }
      }
      first_weight_row += part.rows.count;
    }
  }

  void flush() {
    pool_.run(static_cast<int>(pieces_.size()), [&](int piece, int /*thread*/) {
      try {
        pieces_[piece].read(source_);
      } catch (...) {
        pieces_[piece].failure = std::current_exception();
      }
    });
    for (const Piece& piece : pieces_) {
      piece.write(device_);
    }
    pieces_.clear();
  }

 private:
  weights::TensorSource& source_;
  kernels::Device& device_;
  ThreadPool pool_;
  std::vector<Piece> pieces_;
};

void load_vector(const VectorEntry& entry, weights::TensorSource& source, kernels::Device& device) {
  std::vector<float> values;
  for (const auto& [tensor, picks] : entry.parts) {
    std::vector<float> range(picks[picks.count - 1] - picks.first + 1);
    source.read(tensor, picks.first, std::span(range));
    for (int index = 0; index < picks.count; ++index) {
      values.push_back(range[picks[index] - picks.first] + entry.offset);
    }
  }
  device.upload(entry.values, values.data(), values.size() * sizeof(float));
}

}  // namespace

Weights load_weights(const TensorTable& table, weights::TensorSource& source,
                     kernels::Device& device) {
  MatrixLoader matrices(source, device);
  for (const MatrixEntry& entry : table.matrices) {
    matrices.add(entry);
  }
  matrices.flush();
  for (const VectorEntry& entry : table.vectors) {
    load_vector(entry, source, device);
  }

  Weights weights = table.weights;
  for (const auto& [layer, target, tensor] : table.cache_scales) {
    if (source.has(tensor.name)) {
      float& scale = weights.layers[layer].*target;
      source.read(tensor, 0, std::span(&scale, 1));
      if (!std::isnormal(scale) || scale < 0) {
        fail("the tensor {} is damaged: {} is no scale", tensor.name, scale);
      }
    }
  }
  return weights;
}

}  // namespace infersweep::model
