#include <algorithm>
#include <numbers>
#include <stdexcept>

#include <boost/math/special_functions/erf.hpp>

#include "core/numbers.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::weights {
namespace {

using kernels::Bf16;

constexpr double deviation = 0.02;

/// Sixteen random bits pick a quantile, which is far finer than bf16 can tell apart and makes
/// drawing a weight about as quick as reading one from disk.
constexpr int quantile_count = 1 << 16;
constexpr int draws_per_word = 4;

class Synthetic final : public TensorSource {
 public:
  Synthetic(std::uint64_t seed, Filling filling, float embedding_gain)
      : seed_(seed),
        filling_(filling),
        embedding_gain_(embedding_gain),
        quantiles_(quantile_count) {
    for (int index = 0; index < quantile_count; ++index) {
      const double centred = (2 * index + 1.0) / quantile_count - 1;
      const double value = deviation * std::numbers::sqrt2 * boost::math::erf_inv(centred);
      quantiles_[index] = kernels::to_bf16(static_cast<float>(value));
    }
  }

  [[nodiscard]] bool is_synthetic() const override { return true; }
  [[nodiscard]] Filling filling() const override { return filling_; }
  [[nodiscard]] bool has(const std::string& /*name*/) const override { return false; }

  void verify(const std::vector<TensorSpec>& /*tensors*/,
              const std::function<bool(std::string_view)>& /*may_ignore*/) const override {
    // Any tensor can be made up.
  }

  void read(const TensorSpec& tensor, std::uint64_t first, std::span<Bf16> values) override {
    if (tensor.neutral) {
      std::ranges::fill(values, kernels::to_bf16(*tensor.neutral));
      return;
    }
    const std::uint64_t stream = random_bits(seed_, stable_hash(tensor.name));
    std::uint64_t bits = 0;
    for (std::uint64_t index = first; index < first + values.size(); ++index) {
      if (index == first || index % draws_per_word == 0) {
        bits = random_bits(stream, index / draws_per_word) >> (16 * (index % draws_per_word));
      }
      values[index - first] = quantiles_[bits % quantile_count];
      bits /= quantile_count;
    }
    if (embedding_gain_ != 1 &&
        (tensor.name.ends_with("embed_tokens.weight") || tensor.name == "embed.weight")) {
      for (Bf16& value : values) {
        value = kernels::to_bf16(embedding_gain_ * kernels::to_float(value));
      }
    }
  }

  void read(const TensorSpec& tensor, std::uint64_t first, std::span<float> values) override {
    if (tensor.elements == Elements::indices) {
      // A row's indices follow one another from a random start, so that they all differ.
      const std::uint64_t stream = random_bits(seed_, stable_hash(tensor.name));
      const std::uint64_t width = tensor.shape.back();
      for (std::uint64_t index = first; float& value : values) {
        const std::uint64_t start = random_bits(stream, index / width) % tensor.index_limit;
        value = static_cast<float>((start + index++ % width) % tensor.index_limit);
      }
      return;
    }
    std::vector<Bf16> narrow(values.size());
    read(tensor, first, narrow);
    std::ranges::transform(narrow, values.begin(), kernels::to_float);
  }

  void read(const TensorSpec& tensor, std::uint64_t /*first*/,
            std::span<std::uint8_t> /*codes*/) override {
    throw std::logic_error("synthetic weights have no codes for " + tensor.name);
  }

 private:
  std::uint64_t seed_;
  Filling filling_;
  float embedding_gain_;
  std::vector<Bf16> quantiles_;
};

}  // namespace

std::unique_ptr<TensorSource> make_synthetic(std::uint64_t seed) {
  return std::make_unique<Synthetic>(seed, Filling::whole, 1);
}

std::unique_ptr<TensorSource> make_timing_weights(Filling filling) {
  return std::make_unique<Synthetic>(0, filling, 1024);
}

}  // namespace infersweep::weights
