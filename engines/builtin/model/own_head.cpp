#include "model/own_head.hpp"

#include <algorithm>
#include <cstring>

#include "core/numbers.hpp"
#include "model/tensor_names.hpp"

namespace infersweep::model {
namespace {

constexpr std::uint64_t piece_elements = 128 * kibibyte;

/// Every element is compared, since tuning may have changed only the rows of a few new tokens.
bool are_equal(weights::TensorSource& checkpoint, const weights::TensorSpec& left,
               const weights::TensorSpec& right) {
  checkpoint.verify({left, right}, [](std::string_view /*other*/) { return true; });
  const std::uint64_t elements = left.shape[0] * left.shape[1];
  std::vector<kernels::Bf16> left_piece(piece_elements);
  std::vector<kernels::Bf16> right_piece(piece_elements);
  for (std::uint64_t first = 0; first < elements; first += piece_elements) {
    const std::size_t count = std::min(piece_elements, elements - first);
    checkpoint.read(left, first, std::span(left_piece).first(count));
    checkpoint.read(right, first, std::span(right_piece).first(count));
    if (std::memcmp(left_piece.data(), right_piece.data(), count * sizeof(kernels::Bf16)) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool has_own_head_despite_tie(const Config& config, weights::TensorSource& checkpoint) {
  if (!config.tied_embedding) {
    return false;
  }
  const TensorNames names = names_of(config, &checkpoint);
  const std::string head = names.head + ".weight";
  // An embedding is never quantised, so a head with scales is no copy of it.
  if (checkpoint.has(head + "_scale") || checkpoint.has(head + "_scale_inv")) {
    return true;
  }
  const std::vector<std::int64_t> shape = {config.vocabulary, config.hidden_size};
  return checkpoint.has(head) &&
         !are_equal(checkpoint, {head, shape}, {names.prefix + names.embedding + ".weight", shape});
}

}  // namespace infersweep::model
