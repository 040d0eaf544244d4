#include "model/model.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/numbers.hpp"
#include "model/loader.hpp"

namespace infersweep::model {
namespace {

template <class Element>
void upload(kernels::Device& device, Element* destination, const std::vector<Element>& values) {
  device.upload(destination, values.data(), values.size() * sizeof(Element));
}

template <class Element>
std::int32_t count_of(const std::vector<Element>& values) {
  return static_cast<std::int32_t>(values.size());
}

/// Past this, a step is so long that launching its kernels one by one costs nothing.
constexpr int largest_captured_batch = 512;

/// 1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 160...
int next_batch_bucket(int size) {
  return size + std::clamp(size, 1, size < 64 ? 16 : 32);
}

bool decodes(const StepItem& item) {
  return item.tokens.size() == 1 && item.sample.has_value();
}

}  // namespace

Model::Model(Config config, const Capacity& capacity, weights::TensorSource& source,
             kernels::Device& device)
    : config_(std::move(config)),
      capacity_(capacity),
      device_(device),
      weight_memory_(device.allocate(capacity.weight_bytes)),
      cache_{CacheLayout(config_, capacity.cache_format, device), capacity.cache_format,
             device.allocate(capacity.kv_cache_bytes),
             device.allocate(std::max<std::size_t>(capacity.state_bytes, 1))} {
  kernels::Arena weight_arena(weight_memory_.get());
  const TensorTable table = make_tensor_table(config_, capacity.conversion, device, weight_arena,
                                              source.is_synthetic() ? nullptr : &source);
  source.verify(table.tensors(),
                [&](std::string_view name) { return is_redundant_tensor(config_, name); });
  weights_ = load_weights(table, source, device);

  kernels::Arena sizer;
  lay_out_step_buffers(config_, capacity, sizer);
  step_memory_ = device.allocate(sizer.bytes());
  kernels::Arena step_arena(step_memory_.get());
  buffers_ = lay_out_step_buffers(config_, capacity, step_arena);
  upload(device, buffers_.rope_frequencies, config_.rope.frequencies);
  device.reserve_workspace(step_limits(config_, capacity));
  if (device.info().captures_steps) {
    capture_decode_steps();
  }
}

void Model::capture_decode_steps() {
  const int largest = std::min(step_limits(config_, capacity_).sequences, largest_captured_batch);
  for (int size = 0; size < largest;) {
    size = std::min(next_batch_bucket(size), largest);
    const kernels::Batch batch = stage({}, size);
    decode_steps_[size] = device_.capture([this, batch] { forward(batch, batch.rows); });
  }
}

std::span<const kernels::SampleResult> Model::step(std::span<const StepItem> items) {
  const auto count = static_cast<int>(items.size());
  const auto captured = decode_steps_.lower_bound(count);
  if (captured != decode_steps_.end() && std::ranges::all_of(items, decodes)) {
    stage(items, captured->first - count);
    captured->second();
    results_.resize(count);
  } else {
    const kernels::Batch batch = stage(items, 0);
    forward(batch, count_of(staged_.sampled_rows));
    results_.resize(staged_.sampled_rows.size());
  }
  device_.download(results_.data(), buffers_.sample_results, std::span(results_).size_bytes());
  return results_;
}

void Model::forward(const kernels::Batch& batch, int samples) {
  device_.embed(weights_.embedding, buffers_.tokens, buffers_.residual.first(batch.rows));
  device_.rope_angles(batch, buffers_.rope_frequencies, config_.rope.magnitude,
                      buffers_.angles.first(batch.rows));
  LayerPass pass(config_, cache_, buffers_, batch, device_);
  for (int layer = 0; layer < count_of(weights_.layers); ++layer) {
    pass.run(layer, weights_.layers[layer]);
  }
  if (samples > 0) {
    sample(samples);
  }
}

std::vector<float> Model::read_logits(int result) {
  std::vector<float> logits(config_.vocabulary);
  device_.download(logits.data(), buffers_.logits.row(result), logits.size() * sizeof(float));
  return logits;
}

kernels::Batch Model::stage(std::span<const StepItem> items, int padding) {
  for (auto* list :
       {&staged_.tokens, &staged_.row_sequences, &staged_.pages, &staged_.sampled_rows}) {
    list->clear();
  }
  staged_.sequences.clear();
  staged_.sample_requests.clear();
  for (const StepItem& item : items) {
    const auto rows = static_cast<int>(item.tokens.size());
    const int length = item.first_position + rows;
    const int pages = divide_up(length, capacity_.page_tokens);
    if (rows == 0 || length > capacity_.max_length || pages > std::ssize(item.pages) ||
        count_of(staged_.tokens) + rows > capacity_.max_step_tokens ||
        count_of(staged_.sequences) == capacity_.max_sequences ||
        item.state_slot >= capacity_.max_sequences) {
      throw std::logic_error("a step exceeds the capacity that the model was loaded with");
    }
    staged_.row_sequences.insert(staged_.row_sequences.end(), rows, count_of(staged_.sequences));
    staged_.sequences.push_back({.first_row = count_of(staged_.tokens),
                                 .rows = rows,
                                 .first_position = item.first_position,
                                 .first_page = count_of(staged_.pages),
                                 .state_slot = item.state_slot});
    staged_.tokens.insert(staged_.tokens.end(), item.tokens.begin(), item.tokens.end());
    staged_.pages.insert(staged_.pages.end(), item.pages.begin(), item.pages.begin() + pages);
    if (item.sample) {
      staged_.sampled_rows.push_back(count_of(staged_.tokens) - 1);
      staged_.sample_requests.push_back(*item.sample);
    }
  }
  for (int index = 0; index < padding; ++index) {
    const std::int32_t row = count_of(staged_.tokens);
    staged_.row_sequences.push_back(count_of(staged_.sequences));
    staged_.sequences.push_back({.first_row = row, .rows = 0});
    staged_.tokens.push_back(0);
    staged_.sampled_rows.push_back(row);
    staged_.sample_requests.emplace_back();
  }
  upload(device_, buffers_.tokens, staged_.tokens);
  upload(device_, buffers_.row_sequences, staged_.row_sequences);
  upload(device_, buffers_.sequences, staged_.sequences);
  upload(device_, buffers_.pages, staged_.pages);
  upload(device_, buffers_.sampled_rows, staged_.sampled_rows);
  upload(device_, buffers_.sample_requests, staged_.sample_requests);
  return {.rows = count_of(staged_.tokens),
          .sequence_count = count_of(staged_.sequences),
          .sequences = buffers_.sequences,
          .row_sequences = buffers_.row_sequences,
          .pages = buffers_.pages};
}

void Model::sample(int count) {
  const auto normed = buffers_.normed.first(count);
  const auto logits = buffers_.logits.first(count);
  device_.rms_norm(buffers_.residual, buffers_.sampled_rows, weights_.final_norm,
                   config_.norm_epsilon, normed);
  device_.linear(normed, weights_.head, logits);
  device_.sample(logits, buffers_.sample_requests, buffers_.sample_results);
}

}  // namespace infersweep::model
