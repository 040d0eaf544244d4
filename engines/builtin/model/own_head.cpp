#include "model/own_head.hpp"

#include <algorithm>
#include <cstring>

#include "core/numbers.hpp"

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
  // An embedding is never quantised, so a head with scales is no copy of it.
  if (checkpoint.has("lm_head.weight_scale") || checkpoint.has("lm_head.weight_scale_inv")) {
    return true;
  }
  if (!checkpoint.has("lm_head.weight")) {
    return false;
  }
  const std::vector<std::int64_t> shape = {config.vocabulary, config.hidden_size};
  const std::string nested = "model.language_model.embed_tokens.weight";
  return !are_equal(checkpoint, {"lm_head.weight", shape},
                    {checkpoint.has(nested) ? nested : "model.embed_tokens.weight", shape});
}

}  // namespace infersweep::model
