#include "kernels/tracing_device.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "platform/clock.hpp"

namespace infersweep::kernels {
namespace {

template <class Element>
Rows<Element> as_rows(Heads<Element> heads) {
  return {heads.data, heads.rows, heads.count * heads.size};
}

}  // namespace

TracingDevice::TracingDevice(std::unique_ptr<Device> inner)
    : inner_(std::move(inner)), fuses_ops_(inner_->info().fuses_ops), probe_(inner_->allocate(1)) {}

void TracingDevice::start() {
  const std::scoped_lock lock(mutex_);
  events_.clear();
  is_tracing_ = true;
}

std::string TracingDevice::stop() {
  std::unique_lock lock(mutex_);
  is_tracing_ = false;
  std::vector<Event> events = std::exchange(events_, {});
  lock.unlock();

  // A step comes before the ops within it.
  std::ranges::sort(events, {},
                    [](const Event& event) { return std::pair(event.start, -event.end); });
  // In eighths, whose sums are exact, so that no op seems to overlap the next.
  const auto microseconds = [&](double time) {
    return static_cast<double>(std::llround((time - events.front().start) * 8e6)) / 8;
  };
  std::string text =
      R"({"traceEvents":[)"
      "\n"
      R"({"name":"process_name","ph":"M","pid":1,"args":{"name":"infersweep-engine"}})";
  for (const Event& event : events) {
    text += fmt::format(
        ",\n"
        R"({{"name":"{}","ph":"X","pid":1,"tid":1,"ts":{},"dur":{},"args":{{"rows":{},"columns":{}}}}})",
        event.name, microseconds(event.start), microseconds(event.end) - microseconds(event.start),
        event.rows, event.columns);
  }
  return text +
         fmt::format("\n],\"otherData\":{{\"cut_short\":{}}}}}\n", events.size() == max_events);
}

void TracingDevice::record(Event event) {
  event.end = monotonic_seconds();
  const std::scoped_lock lock(mutex_);
  if (is_tracing_ && events_.size() < max_events) {
    events_.push_back(event);
  }
}

template <class Element, class Op>
void TracingDevice::timed(const char* name, Rows<Element> shape, const Op& op) {
  if (!is_tracing_) {
    op();
    return;
  }
  const Event event{name, shape.count, shape.width, monotonic_seconds()};
  op();
  char ignored = 0;
  inner_->download(&ignored, probe_.get(), 1);
  record(event);
}

void TracingDevice::upload(void* destination, const void* host_source, std::size_t bytes) {
  inner_->upload(destination, host_source, bytes);
}

void TracingDevice::download(void* host_destination, const void* source, std::size_t bytes) {
  inner_->download(host_destination, source, bytes);
  if (const std::optional<Event> step = std::exchange(step_, std::nullopt)) {
    record(*step);
  }
}

std::size_t TracingDevice::weight_bytes(const WeightShape& shape) const {
  return inner_->weight_bytes(shape);
}

void TracingDevice::write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) {
  inner_->write_weight_rows(weight, first_row, host);
}

void TracingDevice::write_coded_rows(const Weight& weight, int first_row, const CodedRows& host) {
  inner_->write_coded_rows(weight, first_row, host);
}

std::size_t TracingDevice::kv_page_bytes(const HeadLayout& heads, CacheFormat format) const {
  return inner_->kv_page_bytes(heads, format);
}

DeltaSlot TracingDevice::delta_slot(const DeltaLayout& layout) const {
  return inner_->delta_slot(layout);
}

std::size_t TracingDevice::workspace_bytes(const StepLimits& limits) const {
  return inner_->workspace_bytes(limits);
}

void TracingDevice::reserve_workspace(const StepLimits& limits) {
  inner_->reserve_workspace(limits);
}

void TracingDevice::move_rows(const RowMove& move) {
  timed("move_rows", move.target, [&] { inner_->move_rows(move); });
}

void TracingDevice::embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) {
  if (is_tracing_) {
    step_ = {"step", output.count, output.width, monotonic_seconds()};
  }
  timed("embed", output, [&] { inner_->embed(table, tokens, output); });
}

void TracingDevice::rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                             float epsilon, Rows<Bf16> output) {
  timed("rms_norm", output, [&] { inner_->rms_norm(input, pick, scale, epsilon, output); });
}

void TracingDevice::linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) {
  timed("linear", output, [&] { inner_->linear(input, weight, output); });
}

void TracingDevice::linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) {
  timed("linear_add", output, [&] { inner_->linear_add(input, weight, output); });
}

void TracingDevice::linear_add_gated(Rows<const Bf16> input, const Weight& weight,
                                     Rows<const float> gates, Rows<float> output) {
  timed("linear_add_gated", output,
        [&] { inner_->linear_add_gated(input, weight, gates, output); });
}

void TracingDevice::linear_swiglu(Rows<const Bf16> input, const Weight& weight, const Glu& glu,
                                  Rows<Bf16> output) {
  timed("linear_swiglu", output, [&] { inner_->linear_swiglu(input, weight, glu, output); });
}

void TracingDevice::rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                                Rows<float> angles) {
  timed("rope_angles", angles, [&] { inner_->rope_angles(batch, frequencies, magnitude, angles); });
}

void TracingDevice::rope_and_store(const Batch& batch, Rows<const float> angles,
                                   const HeadNorms& norms, Rows<float> qkv, const KvCache& cache) {
  timed("rope_and_store", qkv, [&] { inner_->rope_and_store(batch, angles, norms, qkv, cache); });
}

void TracingDevice::attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                              const Softmax& softmax, Rows<Bf16> output) {
  timed("attention", output, [&] { inner_->attention(batch, qkv, cache, softmax, output); });
}

void TracingDevice::linear_heads(Heads<const Bf16> input, const WeightStack& weights,
                                 Heads<Bf16> output) {
  timed("linear_heads", as_rows(output), [&] { inner_->linear_heads(input, weights, output); });
}

void TracingDevice::apply_gates(Rows<const float> gates, Rows<Bf16> values) {
  timed("apply_gates", values, [&] { inner_->apply_gates(gates, values); });
}

void TracingDevice::route(Rows<const float> logits, const Router& router, Rows<Route> routes) {
  timed("route", logits, [&] { inner_->route(logits, router, routes); });
}

void TracingDevice::experts_add(Rows<const Bf16> input, Rows<const Route> routes,
                                const Experts& experts, Rows<float> output) {
  timed("experts_add", output, [&] { inner_->experts_add(input, routes, experts, output); });
}

void TracingDevice::rotate_heads(Heads<const float> input, Rows<const float> angles,
                                 const Rotation& rotation, Heads<Bf16> output) {
  timed("rotate_heads", as_rows(output),
        [&] { inner_->rotate_heads(input, angles, rotation, output); });
}

void TracingDevice::store_tokens(const Batch& batch, Heads<const float> input,
                                 const TokenNorm& norm, Rows<const float> angles,
                                 const Rotation& rotation, const TokenCache& cache) {
  timed("store_tokens", as_rows(input),
        [&] { inner_->store_tokens(batch, input, norm, angles, rotation, cache); });
}

void TracingDevice::select_tokens(const Batch& batch, Heads<const Bf16> queries,
                                  Rows<const float> head_weights, const TokenCache& keys,
                                  Rows<std::int32_t> selected) {
  timed("select_tokens", selected,
        [&] { inner_->select_tokens(batch, queries, head_weights, keys, selected); });
}

void TracingDevice::latent_attention(const Batch& batch, Heads<const Bf16> queries,
                                     const TokenCache& cache, Rows<const std::int32_t> selected,
                                     float scale, Heads<Bf16> output) {
  timed("latent_attention", as_rows(output),
        [&] { inner_->latent_attention(batch, queries, cache, selected, scale, output); });
}

void TracingDevice::turn_heads(Heads<Bf16> heads, Rows<const float> angles,
                               const Rotation& rotation, bool backwards) {
  timed("turn_heads", as_rows(heads),
        [&] { inner_->turn_heads(heads, angles, rotation, backwards); });
}

void TracingDevice::select_blocks(const Batch& batch, Heads<const Bf16> queries,
                                  const TokenCache& keys, const BlockChoice& choice,
                                  Rows<std::int32_t> selected) {
  timed("select_blocks", selected,
        [&] { inner_->select_blocks(batch, queries, keys, choice, selected); });
}

void TracingDevice::compress_tokens(const Batch& batch, Rows<const float> inputs,
                                    const Compressor& compressor) {
  timed("compress_tokens", inputs, [&] { inner_->compress_tokens(batch, inputs, compressor); });
}

void TracingDevice::compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                                         const CompressedContext& context, float scale,
                                         Heads<Bf16> output) {
  timed("compressed_attention", as_rows(output),
        [&] { inner_->compressed_attention(batch, queries, context, scale, output); });
}

void TracingDevice::read_streams(Rows<const float> streams, const StreamMix& mix,
                                 Rows<float> output) {
  timed("read_streams", output, [&] { inner_->read_streams(streams, mix, output); });
}

void TracingDevice::write_streams(Rows<const float> result, Rows<const float> weights,
                                  const StreamLayout& layout, Rows<float> streams) {
  timed("write_streams", streams, [&] { inner_->write_streams(result, weights, layout, streams); });
}

void TracingDevice::attend_residuals(Rows<float> residual, const Bf16* addend,
                                     const ResidualBlocks& blocks, Rows<float> output) {
  timed("attend_residuals", output,
        [&] { inner_->attend_residuals(residual, addend, blocks, output); });
}

void TracingDevice::delta_rule(const Batch& batch, Rows<const float> inputs,
                               const DeltaWeights& weights, const DeltaState& state,
                               Rows<Bf16> output) {
  timed("delta_rule", output, [&] { inner_->delta_rule(batch, inputs, weights, state, output); });
}

void TracingDevice::sample(Rows<float> logits, const SampleRequest* requests,
                           Rows<const TokenSetWord> seen, LogitEdits edits, SampleResult* results) {
  timed("sample", logits, [&] { inner_->sample(logits, requests, seen, edits, results); });
}

void TracingDevice::add_and_norm(Rows<float> residual, const Bf16* addend, const float* scale,
                                 float epsilon, Rows<Bf16> output) {
  timed("add_and_norm", output,
        [&] { inner_->add_and_norm(residual, addend, scale, epsilon, output); });
}

void TracingDevice::linear_narrow(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) {
  timed("linear_narrow", output, [&] { inner_->linear_narrow(input, weight, output); });
}

void TracingDevice::mix_experts(Rows<const Bf16> input, Rows<const Route> routes,
                                const Experts& experts, const SharedExpert* shared,
                                const LayerResult& result) {
  if (fuses_ops_) {
    timed("mix_experts", input,
          [&] { inner_->mix_experts(input, routes, experts, shared, result); });
  } else {
    Device::mix_experts(input, routes, experts, shared, result);
  }
}

void TracingDevice::latent_mix(const Batch& batch, const LatentMix& mix, Heads<Bf16> output) {
  if (fuses_ops_) {
    timed("latent_mix", as_rows(output), [&] { inner_->latent_mix(batch, mix, output); });
  } else {
    Device::latent_mix(batch, mix, output);
  }
}

Replay TracingDevice::capture(const std::function<void()>& ops) {
  return [this, ops, replay = inner_->capture(ops)] { (is_tracing_ ? ops : replay)(); };
}

MeasuredRates TracingDevice::measure_rates(std::span<const std::byte> memory) {
  return inner_->measure_rates(memory);
}

}  // namespace infersweep::kernels
