#include "reference/reference_attention.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>

#include "kernels/minifloats.hpp"
#include "reference/scalars.hpp"

namespace infersweep::kernels::reference {
namespace {

using Vector = std::vector<float>;

/// The cached tokens of one row's sequence.
class Tokens {
 public:
  Tokens(const Batch& batch, int row, const TokenCache& cache)
      : pages_(batch.pages + batch.sequences[batch.row_sequences[row]].first_page), cache_(cache) {}

  void write(int position, int first, std::span<const float> values) const {
    std::byte* token = at(position);
    for (const float value : values) {
      if (cache_.format == CacheFormat::fp8) {
        token[first++] = std::byte{to_e4m3(value / cache_.scale)};
      } else {
        reinterpret_cast<Bf16*>(token)[first++] = to_bf16(value / cache_.scale);
      }
    }
  }

  [[nodiscard]] Vector read(int position, int first, int count) const {
    const std::byte* token = at(position);
    Vector values(count);
    for (float& value : values) {
      value = cache_.format == CacheFormat::fp8
                  ? e4m3_to_float(static_cast<std::uint8_t>(token[first]))
                  : to_float(reinterpret_cast<const Bf16*>(token)[first]);
      value *= cache_.scale;
      ++first;
    }
    return values;
  }

 private:
  [[nodiscard]] std::byte* at(int position) const {
    return cache_.pages + pages_[position / page_tokens] * cache_.page_stride +
           value_bytes(cache_.format) * cache_.width * (position % page_tokens);
  }

  const std::int32_t* pages_;
  TokenCache cache_;
};

/// A token of a KvCache is its key heads, then its value heads.
Tokens tokens_of(const Batch& batch, int row, const KvCache& cache, float scale) {
  const int width = 2 * cache.heads.kv_heads * cache.heads.head_size;
  return {batch, row, {width, cache.pages, cache.page_stride, cache.format, scale}};
}

void rotate(float* head, const float* angles, const Rotation& rotation) {
  const int half = rotation.size / 2;
  for (int index = 0; index < half; ++index) {
    float& first = head[rotation.first + (rotation.adjacent ? 2 * index : index)];
    float& second = head[rotation.first + (rotation.adjacent ? 2 * index + 1 : half + index)];
    const double cosine = angles[index];
    const double sine = angles[half + index];
    const double turned = first * cosine - second * sine;
    second = static_cast<float>(second * cosine + first * sine);
    first = static_cast<float>(turned);
  }
}

Vector widen(const Bf16* values, int count) {
  Vector wide(count);
  std::transform(values, values + count, wide.begin(), to_float);
  return wide;
}

double dot(const float* query, const Vector& key) {
  double sum = 0;
  for (std::size_t index = 0; index < key.size(); ++index) {
    sum += static_cast<double>(query[index]) * key[index];
  }
  return sum;
}

constexpr double no_sink = -std::numeric_limits<double>::infinity();

/// The keys and values that one query sees.
struct Context {
  std::vector<Vector> keys;
  std::vector<Vector> values;

  void attend(const float* query, float scale, double sink, Bf16* output) const {
    std::vector<double> scores(keys.size());
    std::ranges::transform(keys, scores.begin(),
                           [&](const Vector& key) { return scale * dot(query, key); });
    const double peak = std::max(*std::ranges::max_element(scores), sink);
    double total = std::exp(sink - peak);
    std::vector<double> sums(values.front().size());
    for (std::size_t token = 0; token < scores.size(); ++token) {
      const double weight = std::exp(scores[token] - peak);
      total += weight;
      for (std::size_t index = 0; index < sums.size(); ++index) {
        sums[index] += weight * values[token][index];
      }
    }
    std::ranges::transform(sums, output, [&](double sum) { return narrow(sum / total); });
  }
};

std::vector<int> visible_positions(const Batch& batch, int row) {
  std::vector<int> positions(position_of(batch, row) + 1);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

}  // namespace

int position_of(const Batch& batch, int row) {
  const SequenceSpan& sequence = batch.sequences[batch.row_sequences[row]];
  return sequence.first_position + row - sequence.first_row;
}

void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                    Rows<float> qkv, const KvCache& cache) {
  const HeadLayout& heads = cache.heads;
  const int size = heads.head_size;
  const int kv_width = heads.kv_heads * size;
  for (int row = 0; row < batch.rows; ++row) {
    for (int head = 0; head < heads.query_heads + heads.kv_heads; ++head) {
      float* values = qkv.row(row) + head * size;
      if (const float* norm = head < heads.query_heads ? norms.query : norms.key) {
        std::ranges::copy(normalised(values, size, norm, norms.epsilon), values);
      }
      rotate(values, angles.row(row), {.size = angles.width});
    }
    const std::span<const float> stored(qkv.row(row) + heads.query_heads * size, 2 * kv_width);
    const int position = position_of(batch, row);
    tokens_of(batch, row, cache, cache.key_scale).write(position, 0, stored.first(kv_width));
    tokens_of(batch, row, cache, cache.value_scale)
        .write(position, kv_width, stored.last(kv_width));
  }
}

void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
               const Softmax& softmax, Rows<Bf16> output) {
  const HeadLayout& heads = cache.heads;
  const int size = heads.head_size;
  const int group = heads.query_heads / heads.kv_heads;
  for (int row = 0; row < batch.rows; ++row) {
    const Tokens keys = tokens_of(batch, row, cache, cache.key_scale);
    const Tokens values = tokens_of(batch, row, cache, cache.value_scale);
    const int last = position_of(batch, row);
    const int first = softmax.window > 0 ? std::max(0, last - softmax.window + 1) : 0;
    for (int kv_head = 0; kv_head < heads.kv_heads; ++kv_head) {
      Context context;
      for (int position = first; position <= last; ++position) {
        context.keys.push_back(keys.read(position, kv_head * size, size));
        context.values.push_back(values.read(position, (heads.kv_heads + kv_head) * size, size));
      }
      for (int head = kv_head * group; head < (kv_head + 1) * group; ++head) {
        const double sink = softmax.sinks == nullptr ? no_sink : softmax.sinks[head];
        context.attend(qkv.row(row) + head * size, softmax.scale, sink,
                       output.row(row) + head * size);
      }
    }
  }
}

void rotate_heads(Heads<const float> input, Rows<const float> angles, const Rotation& rotation,
                  Heads<Bf16> output) {
  for (int row = 0; row < input.rows; ++row) {
    for (int head = 0; head < input.count; ++head) {
      Vector values(input.at(row, head), input.at(row, head) + input.size);
      rotate(values.data(), angles.row(row), rotation);
      std::ranges::transform(values, output.at(row, head), to_bf16);
    }
  }
}

void store_tokens(const Batch& batch, Heads<const float> input, const TokenNorm& norm,
                  Rows<const float> angles, const Rotation& rotation, const TokenCache& cache) {
  for (int row = 0; row < batch.rows; ++row) {
    Vector values(input.at(row, 0), input.at(row, 0) + input.size);
    std::vector<double> centred(values.begin(), values.begin() + norm.size);
    const double mean = std::reduce(centred.begin(), centred.end()) / norm.size;
    for (double& value : centred) {
      value -= norm.bias == nullptr ? 0 : mean;
    }
    const Vector normed = normalised(centred.data(), norm.size, norm.scale, norm.epsilon);
    for (int index = 0; index < norm.size; ++index) {
      values[index] = normed[index] + (norm.bias == nullptr ? 0 : norm.bias[index]);
    }
    rotate(values.data(), angles.row(row), rotation);
    Tokens(batch, row, cache).write(position_of(batch, row), 0, values);
  }
}

void select_tokens(const Batch& batch, Heads<const Bf16> queries, Rows<const float> head_weights,
                   const TokenCache& keys, Rows<std::int32_t> selected) {
  for (int row = 0; row < batch.rows; ++row) {
    std::vector<int> positions = visible_positions(batch, row);
    if (std::ssize(positions) <= selected.width) {
      continue;
    }
    std::vector<double> scores(positions.size());
    for (const int position : positions) {
      const Vector key = Tokens(batch, row, keys).read(position, 0, queries.size);
      for (int head = 0; head < queries.count; ++head) {
        const double match = dot(widen(queries.at(row, head), queries.size).data(), key);
        scores[position] += head_weights.row(row)[head] * std::max(match, 0.0);
      }
      scores[position] = std::isnan(scores[position]) ? 0 : scores[position];
    }
    std::ranges::sort(positions, {}, [&](int at) { return std::pair(-scores[at], at); });
    positions.resize(selected.width);
    std::ranges::sort(positions);
    std::ranges::copy(positions, selected.row(row));
  }
}

void latent_attention(const Batch& batch, Heads<const Bf16> queries, const TokenCache& cache,
                      Rows<const std::int32_t> selected, float scale, Heads<Bf16> output) {
  for (int row = 0; row < batch.rows; ++row) {
    std::vector<int> positions = visible_positions(batch, row);
    if (selected.data != nullptr && std::ssize(positions) > selected.width) {
      positions.assign(selected.row(row), selected.row(row + 1));
    }
    const Tokens tokens(batch, row, cache);
    Context context;
    for (const int position : positions) {
      context.keys.push_back(tokens.read(position, 0, queries.size));
      context.values.push_back(tokens.read(position, 0, output.size));
    }
    for (int head = 0; head < queries.count; ++head) {
      context.attend(widen(queries.at(row, head), queries.size).data(), scale, no_sink,
                     output.at(row, head));
    }
  }
}

}  // namespace infersweep::kernels::reference
