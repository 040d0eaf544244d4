#include "model/model.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/numbers.hpp"
#include "model/loader.hpp"
#include "platform/machine.hpp"

namespace infersweep::model {
namespace {

/// Past this, a step is so long that launching its kernels one by one costs nothing.
constexpr int largest_captured_batch = 512;

/// Sharing misses costs a round trip to the host in each layer, and a second copy of the experts.
constexpr double least_host_advantage = 2;

/// 1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 160...
int next_batch_bucket(int size) {
  return size + std::clamp(size, 1, size < 64 ? 16 : 32);
}

/// Tuning may change only one kind of matrix, so each is looked at. Routed experts are too many.
std::uint64_t fingerprint_of(const TensorTable& table, weights::TensorSource& source) {
  constexpr std::size_t sampled_experts = 16;
  const std::size_t stride = divide_up(table.matrices.size(), sampled_experts);
  std::uint64_t hash = 0;
  for (std::size_t index = 0; index < table.matrices.size(); ++index) {
    const MatrixEntry& entry = table.matrices[index];
    if (entry.use == Use::routed_tokens && index % stride != 0) {
      continue;
    }
    for (const MatrixPart& part : entry.parts) {
      for (const kernels::Bf16 value : part.matrix.read_plain(source, part.rows, 0, 1)) {
        hash = random_bits(hash, std::bit_cast<std::uint16_t>(value));
      }
    }
  }
  return hash;
}

}  // namespace

Model::Model(Config config, const Capacity& capacity, weights::TensorSource& source,
             kernels::Device& device, const Partners& partners)
    : config_(std::move(config)),
      capacity_(capacity),
      local_(local_config(config_, capacity.shard)),
      device_(device),
      weight_memory_(device.allocate(capacity.weight_bytes)),
      cache_{CacheLayout(local_, capacity, device), capacity.cache_format,
             device.allocate(std::max<std::size_t>(capacity.kv_cache_bytes, 1)),
             device.allocate(std::max<std::size_t>(capacity.state_bytes, 1))},
      context_{local_, capacity_, cache_, buffers_, device, partners.comm},
      stager_(config_, capacity_, buffers_, device) {
  load(source, partners.host);

  kernels::Arena sizer;
  lay_out_step_buffers(config_, capacity, sizer);
  step_memory_ = device.allocate(sizer.bytes());
  kernels::Arena step_arena(step_memory_.get());
  buffers_ = lay_out_step_buffers(config_, capacity, step_arena);
  upload_constants(config_, capacity_, buffers_, device);
  device.reserve_workspace(step_limits(config_, capacity));
  if (device.info().captures_steps) {
    capture_decode_steps();
  }
  if (!device.info().libraries.empty() && !pool_) {
    warm_up_prompts();
  }
}

/// Libraries load and compile their kernels at first use, which the first requests would wait for.
void Model::warm_up_prompts() {
  const int most = std::min(capacity_.max_step_tokens, capacity_.max_length);
  const std::vector<std::int32_t> tokens(most);
  std::vector<std::int32_t> pages(divide_up(most, capacity_.page_tokens));
  std::iota(pages.begin(), pages.end(), 0);
  int rows = 1;
  for (const int size : kernels::row_classes) {
    if (std::min(size, most) <= rows) {
      continue;
    }
    rows = std::min(size, most);
    std::vector<StepItem> items;
    items.reserve(capacity_.shard.topology.groups());
    for (int group = 0; group < capacity_.shard.topology.groups(); ++group) {
      items.push_back({.tokens = std::span(tokens).first(rows),
                       .pages = pages,
                       .sample = kernels::SampleRequest{},
                       .group = group});
    }
    step(items);
  }
}

void Model::load(weights::TensorSource& source, kernels::Device* host) {
  const weights::TensorSource* checkpoint = source.is_synthetic() ? nullptr : &source;
  kernels::Arena sizer;
  const TensorTable whole =
      make_tensor_table(config_, capacity_.conversion, device_, sizer, checkpoint);
  source.verify(whole.tensors(),
                [&](std::string_view name) { return is_redundant_tensor(config_, name); });
  fingerprint_ = fingerprint_of(whole, source);
  if (config_.rope.is_long_at(capacity_.max_length)) {
    fingerprint_ = random_bits(fingerprint_, 0);  // Its cached keys are rotated otherwise.
  }

  const bool offloads = capacity_.expert_slots > 0;
  kernels::Buffer slots;
  if (offloads) {
    offloaded_memory_ = device_.allocate_host(capacity_.offloaded_bytes);
    slots = device_.allocate(capacity_.expert_slots * capacity_.expert_slot_bytes);
  }
  kernels::Arena arena(weight_memory_.get());
  kernels::Arena offloaded(offloaded_memory_.get());
  const TensorTable table =
      make_tensor_table(config_, capacity_.conversion, device_, arena, checkpoint,
                        {&capacity_.shard, offloads ? &offloaded : nullptr});
  weights_ = load_weights(table, source, device_, slots.get());
  if (offloads) {
    pool_.emplace(config_, capacity_, weights_, std::move(slots), device_);
    if (host != nullptr && capacity_.copied_share != 1.0) {
      choose_about_misses(source, *host);
    }
  }
}

void Model::choose_about_misses(weights::TensorSource& source, kernels::Device& host) {
  auto experts = std::make_unique<HostExperts>(config_, capacity_, source, host);
  if (capacity_.copied_share) {
    miss_choice_.copied_share = *capacity_.copied_share;
  } else {
    const MissRates rates = miss_choice_.measured.emplace(pool_->measure(*experts));
    const std::uint64_t all_ranks_bytes = experts->bytes() * capacity_.shard.topology.ranks;
    if (rates.computing < least_host_advantage * rates.copying ||
        all_ranks_bytes > available_memory()) {
      return;
    }
    miss_choice_.copied_share = rates.copying / (rates.copying + rates.computing);
  }
  experts->load_the_rest(source);
  pool_->share_misses(std::move(experts), miss_choice_.copied_share);
}

void Model::capture_decode_steps() {
  const int verified = capacity_.draft_tokens + 1;
  capture(Pass::main, verified, verified);
  if (config_.has_draft_head) {
    capture(Pass::first_draft, verified, 1);
    capture(Pass::later_draft, 1, 1);
  }
  if (capacity_.is_draft) {
    capture(Pass::main, 2, 1);
  }
}

void Model::capture(Pass pass, int rows_each, int samples_each) {
  Captured& captured = captured_.emplace_back(Captured{pass, rows_each, samples_each});
  const int largest = std::min(
      {capacity_.max_sequences, capacity_.max_step_tokens / rows_each, largest_captured_batch});
  for (int size = 0; size < largest;) {
    size = std::min(next_batch_bucket(size), largest);
    const StepRows& rows = stager_.stage({}, pass, {size, rows_each, samples_each});
    for (int segment = 0; segment < ForwardPass(context_, weights_, pass, rows).segments();
         ++segment) {
      captured.segments[size].push_back(device_.capture([this, pass, rows, segment] {
        ForwardPass(context_, weights_, pass, rows).run(segment);
      }));
    }
  }
}

const std::vector<kernels::Replay>* Model::find_captured(std::span<const StepItem> items, Pass pass,
                                                         Padding& padding) {
  // The head's first pass must find the hidden states where the main one left them.
  if (captured_.empty() || (pass == Pass::first_draft && !was_padded_)) {
    return nullptr;
  }
  group_sizes_.assign(capacity_.shard.topology.groups(), 0);
  for (const StepItem& item : items) {
    ++group_sizes_.at(item.group);
  }
  for (const Captured& captured : captured_) {
    const auto fits = [&](const StepItem& item) {
      const int samples = pass == Pass::main ? 1 + item.draft_tokens : 1;
      return item.sample && std::ssize(item.tokens) == captured.rows_each &&
             samples == captured.samples_each;
    };
    const auto bucket = captured.segments.lower_bound(std::ranges::max(group_sizes_));
    if (captured.pass == pass && bucket != captured.segments.end() &&
        std::ranges::all_of(items, fits)) {
      padding = {bucket->first, captured.rows_each, captured.samples_each};
      return &bucket->second;
    }
  }
  return nullptr;
}

std::span<const kernels::SampleResult> Model::step(std::span<const StepItem> items, Pass pass) {
  Padding padding;
  const std::vector<kernels::Replay>* replays = find_captured(items, pass, padding);
  was_padded_ = replays != nullptr;
  const StepRows& rows = stager_.stage(items, pass, padding);
  const auto is_own = [&](const StepItem& item) { return item.group == capacity_.shard.group(); };
  for (const StepItem& item : items) {
    if (is_own(item) && item.load_slot != no_slot) {
      copy_cache(slot(item.load_slot), slot(item.state_slot));
    }
  }

  ForwardPass forward(context_, weights_, pass, rows);
  // Padding would only bring in experts that nobody needs.
  const int routed_rows = capacity_.shard.topology.groups() > 1 ? rows.all() : stager_.real_rows();
  if (pool_) {
    pool_->begin_step(forward.stops(), routed_rows);
  }
  for (int segment = 0; segment < forward.segments(); ++segment) {
    if (segment > 0) {
      pool_->add(forward.stops()[segment - 1], buffers_.expert_inputs.first(routed_rows),
                 buffers_.routes.first(routed_rows), buffers_.expert_sums.first(routed_rows));
    }
    if (replays != nullptr) {
      (*replays)[segment]();
    } else {
      forward.run(segment);
    }
  }
  stager_.edits().sample_again(buffers_, device_);

  for (const auto [source, target] : stager_.windows().copies()) {
    copy_cache(window_page(source), window_page(target));
  }
  for (const StepItem& item : items) {
    if (is_own(item) && item.save_slot != no_slot) {
      copy_cache(slot(item.state_slot), slot(item.save_slot));
    }
  }
  // A rank with nothing to sample waits too, so that its faults show in the step that has them.
  results_.resize(std::max(stager_.real_samples(), context_.comm != nullptr ? 1 : 0));
  device_.download(results_.data(), buffers_.sample_results, std::span(results_).size_bytes());
  results_.resize(stager_.real_samples());
  return results_;
}

/// The logits of a whole chunk would be far too large, so its rows take turns in the step's buffer.
void Model::read_scores(std::vector<kernels::SampleResult>& scores) {
  for (int done = 0; done < stager_.scored_rows();) {
    const StepRows& rows = stager_.stage_scores(done);
    ForwardPass(context_, weights_, Pass::main, rows).sample();
    scores.resize(scores.size() + rows.samples);
    const auto added = std::span(scores).last(rows.samples);
    device_.download(added.data(), buffers_.sample_results, added.size_bytes());
    done += rows.samples;
  }
}

std::vector<float> Model::read_logits(int result) {
  std::vector<float> logits(config_.vocabulary);
  device_.download(logits.data(), buffers_.logits.row(result), logits.size() * sizeof(float));
  return logits;
}

std::vector<kernels::Route> Model::read_routes(int rows) {
  std::vector<kernels::Route> routes(static_cast<std::size_t>(rows) * buffers_.routes.width);
  device_.download(routes.data(), buffers_.routes.data, std::span(routes).size_bytes());
  return routes;
}

std::span<std::byte> Model::page(int number) const {
  return {cache_.pages.get() + number * cache_.layout.page_bytes, cache_.layout.page_bytes};
}

std::span<std::byte> Model::slot(int number) const {
  const std::size_t bytes = cache_.layout.slot_bytes;
  return {cache_.slots.get() + capacity_.stored_slot(number) * bytes, bytes};
}

std::span<std::byte> Model::window_page(int number) const {
  const std::size_t bytes = cache_.layout.window_page_bytes;
  return {cache_.slots.get() + number * bytes, bytes};
}

void Model::copy_cache(std::span<const std::byte> source, std::span<std::byte> target) {
  const auto floats = static_cast<int>(target.size() / sizeof(float));
  device_.move_rows({kernels::RowMove::Kind::copy,
                     {reinterpret_cast<float*>(target.data()), 1, floats},
                     floats,
                     source.data()});
}

}  // namespace infersweep::model
