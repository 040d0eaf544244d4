#include "model/loader.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "platform/machine.hpp"
#include "platform/thread_pool.hpp"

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

  /// Whole rows are quantised, so that a weight is the same whichever columns a rank takes.
  void read(weights::TensorSource& source) {
    const kernels::WeightFormat format = entry->weight.shape.format;
    const weights::StoredMatrix& matrix = part->matrix;
    if (is_coded(format) && format == matrix.encoding->format) {
      coded = matrix.read_coded(source, part->rows, first, count);
    } else {
      plain = matrix.read_plain(source, part->rows, first, count);
      if (part->turned) {
        turn();
      }
      encode(part->widened_from.value_or(format));
    }
    if (coded && !is_coded(format)) {
      plain = std::exchange(coded, std::nullopt)->decode_all();
    }
    if (part->columns) {
      keep(*part->columns);
    }
  }

  void encode(kernels::WeightFormat format) {
    if (!is_coded(format) || format == part->matrix.encoding->format) {
      return;
    }
    const std::size_t width = plain.size() / count;
    coded.emplace(format, count, width);
    for (int row = 0; row < count; ++row) {
      coded->encode(row, &plain[row * width]);
    }
  }

  void keep(Range columns) {
    if (coded) {
      coded = coded->slice(columns.first, columns.count);
      return;
    }
    const std::size_t width = plain.size() / count;
    for (std::size_t row = 0; row * width < plain.size(); ++row) {
      std::memmove(&plain[row * columns.count], &plain[row * width + columns.first],
                   columns.count * sizeof(Bf16));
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

  void add_to_host(MatrixEntry entry, std::byte* staging) {
    std::byte* place = std::exchange(entry.weight.data, staging);
    const std::size_t bytes = device_.weight_bytes(entry.weight.shape);
    const auto floats = static_cast<int>(divide_up(bytes, sizeof(float)));
    device_.move_rows(
        {kernels::RowMove::Kind::zero, {reinterpret_cast<float*>(staging), 1, floats}, floats});
    add(entry);
    flush();
    device_.download(place, staging, bytes);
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

/// Copies experts on the device, which is far quicker than making up each of them.
class ExpertCopier {
 public:
  explicit ExpertCopier(kernels::Device& device) : device_(device) {}

  /// Returns false if the weight must be read, since too few of its shape have been.
  bool add(const kernels::Weight& weight) {
    constexpr int distinct = 4;
    const auto is_alike = [&](const kernels::Weight& other) { return other.shape == weight.shape; };
    if (std::ranges::count_if(originals_, is_alike) < distinct) {
      originals_.push_back(weight);
      return false;
    }
    const auto original = std::ranges::find_if(originals_, is_alike);
    copies_.emplace_back(weight, original->data);
    std::rotate(original, original + 1, originals_.end());
    return true;
  }

  /// The originals must have been written.
  void flush() const {
    for (const auto& [weight, source] : copies_) {
      kernels::copy_weight(device_, source, weight);
    }
  }

 private:
  kernels::Device& device_;
  std::vector<kernels::Weight> originals_;
  std::vector<std::pair<kernels::Weight, const std::byte*>> copies_;
};

void load_vector(const VectorEntry& entry, weights::TensorSource& source, kernels::Device& device) {
  std::vector<float> values;
  for (const auto& [tensor, picks] : entry.parts) {
    std::vector<float> range(picks[picks.count - 1] - picks.first + 1);
    source.read(tensor, picks.first, std::span(range));
    for (int index = 0; index < picks.count; ++index) {
      const float value = range[picks[index] - picks.first];
      if (tensor.index_limit > 0 &&
          (value < 0 || value >= static_cast<float>(tensor.index_limit))) {
        fail("the tensor {} is damaged: it names expert {} of {}", tensor.name, value,
             tensor.index_limit);
      }
      values.push_back(value + entry.offset);
    }
  }
  device.upload(entry.values, values.data(), values.size() * sizeof(float));
}

}  // namespace

Weights load_weights(const TensorTable& table, weights::TensorSource& source,
                     kernels::Device& device, std::byte* staging) {
  MatrixLoader matrices(source, device);
  ExpertCopier copier(device);
  const weights::Filling filling = source.filling();
  for (const MatrixEntry& entry : table.matrices) {
    const bool is_expert = entry.use == Use::routed_tokens;
    if (staging != nullptr && is_expert) {
      matrices.add_to_host(entry, staging);
    } else if (filling == weights::Filling::whole ||
               (filling == weights::Filling::repeated_experts &&
                !(is_expert && copier.add(entry.weight)))) {
      matrices.add(entry);
    }
  }
  matrices.flush();
  copier.flush();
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
