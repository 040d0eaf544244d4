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

  Tokens(const Batch& batch, int row, const RecentTokens& recent)
      : pages_(recent.pages + batch.sequences[batch.row_sequences[row]].first_page),
        cache_(recent.cache) {}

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
  [[nodiscard]] std::byte* at(int entry) const {
    const int position = cache_.last_token_of(entry);
    return cache_.pages + pages_[position / page_tokens] * cache_.page_stride +
           value_bytes(cache_.format) * cache_.width * (position % page_tokens / cache_.rate);
  }

  const std::int32_t* pages_;
  TokenCache cache_;
};

/// A token of a KvCache is its key heads, then its value heads.
Tokens tokens_of(const Batch& batch, int row, const KvCache& cache, float scale) {
  const int width = 2 * cache.heads.kv_heads * cache.heads.head_size;
  return {batch, row, TokenCache{width, cache.pages, cache.page_stride, cache.format, scale}};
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

/// Returns the entries that a row sees, after any selection.
std::vector<int> visible_entries(const Batch& batch, int row, const TokenCache& cache,
                                 Rows<const std::int32_t> selected = {}) {
  std::vector<int> entries(cache.entries_at(position_of(batch, row)));
  std::iota(entries.begin(), entries.end(), 0);
  if (selected.data != nullptr && std::ssize(entries) > selected.width) {
    entries.assign(selected.row(row), selected.row(row + 1));
  }
  return entries;
}

void list_best(const std::vector<double>& scores, std::span<std::int32_t> best) {
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](int at) { return std::pair(std::isnan(scores[at]) ? 0 : -scores[at], at); });
  std::copy_n(order.begin(), best.size(), best.begin());
  std::ranges::sort(best);
}

/// `list` is the number of a row of softmax.blocks.
bool sees_block_of(int position, int last, const Softmax& softmax, int list) {
  const Rows<const std::int32_t>& blocks = softmax.blocks;
  return blocks.data == nullptr || last / softmax.block_tokens < blocks.width ||
         std::count(blocks.row(list), blocks.row(list + 1), position / softmax.block_tokens) > 0;
}

/// Returns the weighted means for the run that ends at `last`.
Vector pool_run(const Tokens& inputs, int last, const Compressor& compressor) {
  const int rate = compressor.entries.rate;
  const int size = compressor.size;
  const int own_first = last + 1 - rate;
  std::vector<double> sums(size);
  std::vector<double> totals(size);
  for (int position = compressor.overlaps ? std::max(own_first - rate, 0) : own_first;
       position <= last; ++position) {
    const int half = compressor.overlaps && position >= own_first ? size : 0;
    const Vector values = inputs.read(position, half, size);
    const Vector gates = inputs.read(position, compressor.values() + half, size);
    const float* bias = compressor.gate_bias + position % rate * compressor.values() + half;
    for (int feature = 0; feature < size; ++feature) {
      const double weight = std::exp(static_cast<double>(gates[feature]) + bias[feature]);
      sums[feature] += weight * values[feature];
      totals[feature] += weight;
    }
  }
  std::ranges::transform(sums, totals, sums.begin(), std::divides());
  return normalised(sums.data(), size, compressor.norm.scale, compressor.norm.epsilon);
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
        if (!sees_block_of(position, last, softmax, row * heads.kv_heads + kv_head)) {
          continue;
        }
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
    const std::vector<int> positions = visible_entries(batch, row, keys);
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
    }
    list_best(scores, {selected.row(row), selected.row(row + 1)});
  }
}

void latent_attention(const Batch& batch, Heads<const Bf16> queries, const TokenCache& cache,
                      Rows<const std::int32_t> selected, float scale, Heads<Bf16> output) {
  for (int row = 0; row < batch.rows; ++row) {
    const Tokens tokens(batch, row, cache);
    Context context;
    for (const int position : visible_entries(batch, row, cache, selected)) {
      context.keys.push_back(tokens.read(position, 0, queries.size));
      context.values.push_back(tokens.read(position, 0, output.size));
    }
    for (int head = 0; head < queries.count; ++head) {
      context.attend(widen(queries.at(row, head), queries.size).data(), scale, no_sink,
                     output.at(row, head));
    }
  }
}

void turn_heads(Heads<Bf16> heads, Rows<const float> angles, const Rotation& rotation,
                bool backwards) {
  for (int row = 0; row < heads.rows; ++row) {
    Vector turns(angles.row(row), angles.row(row + 1));
    for (int sine = rotation.size / 2; backwards && sine < rotation.size; ++sine) {
      turns[sine] = -turns[sine];
    }
    for (int head = 0; head < heads.count; ++head) {
      Vector values = widen(heads.at(row, head), heads.size);
      rotate(values.data(), turns.data(), rotation);
      std::ranges::transform(values, heads.at(row, head), to_bf16);
    }
  }
}

void select_blocks(const Batch& batch, Heads<const Bf16> queries, const TokenCache& keys,
                   const BlockChoice& choice, Rows<std::int32_t> selected) {
  constexpr double unbounded = std::numeric_limits<double>::infinity();
  for (int list = 0; list < batch.rows * queries.count; ++list) {
    const int row = list / queries.count;
    const int last = position_of(batch, row);
    std::vector<double> scores(last / choice.tokens + 1, -unbounded);
    if (std::ssize(scores) <= selected.width) {
      continue;
    }
    const Vector query = widen(queries.at(row, list % queries.count), queries.size);
    for (int position = 0; position <= last; ++position) {
      double& score = scores[position / choice.tokens];
      const double match =
          dot(query.data(), Tokens(batch, row, keys).read(position, 0, queries.size));
      score = std::max(score, match);
    }
    std::fill_n(scores.rbegin(), choice.local, unbounded);
    list_best(scores, {selected.row(list), selected.row(list + 1)});
  }
}

void compress_tokens(const Batch& batch, Rows<const float> inputs, const Compressor& compressor) {
  const int rate = compressor.entries.rate;
  const int pairs = compressor.rotation.size / 2;
  for (int row = 0; row < batch.rows; ++row) {
    const int position = position_of(batch, row);
    const Tokens kept(batch, row, compressor.inputs);
    kept.write(position, 0, {inputs.row(row), inputs.row(row) + 2 * compressor.values()});
    if ((position + 1) % rate != 0) {
      continue;
    }
    Vector angles(2 * pairs);
    for (int pair = 0; pair < pairs; ++pair) {
      const double angle = static_cast<float>(position + 1 - rate) * compressor.frequencies[pair];
      angles[pair] = static_cast<float>(compressor.magnitude * std::cos(angle));
      angles[pairs + pair] = static_cast<float>(compressor.magnitude * std::sin(angle));
    }
    Vector entry = pool_run(kept, position, compressor);
    rotate(entry.data(), angles.data(), compressor.rotation);
    Tokens(batch, row, compressor.entries).write(position / rate, 0, entry);
  }
}

void compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                          const CompressedContext& context, float scale, Heads<Bf16> output) {
  for (int row = 0; row < batch.rows; ++row) {
    Context seen;
    for (const int entry : visible_entries(batch, row, context.entries, context.selected)) {
      seen.keys.push_back(Tokens(batch, row, context.entries).read(entry, 0, queries.size));
    }
    const int newest = position_of(batch, row);
    for (int token = std::max(newest + 1 - context.window, 0); token <= newest; ++token) {
      seen.keys.push_back(Tokens(batch, row, context.recent).read(token, 0, queries.size));
    }
    seen.values = seen.keys;
    for (int head = 0; head < queries.count; ++head) {
      seen.attend(widen(queries.at(row, head), queries.size).data(), scale,
                  context.sinks == nullptr ? no_sink : context.sinks[head], output.at(row, head));
    }
  }
}

}  // namespace infersweep::kernels::reference
