#include "executor/rank.hpp"

namespace infersweep::executor {

Rank::Rank(model::Model& model, model::Model* draft)
    : model_(model),
      draft_(draft),
      cache_map_(map_cache(model.config(), model.capacity(), model.device())) {
  if (draft != nullptr) {
    cache_map_.page.append(draft->page(0).size());
  }
  const model::Capacity& capacity = model.capacity();
  limits_ = {.vocabulary = model.config().vocabulary,
             .max_length = capacity.max_length,
             .groups = capacity.shard.topology.groups(),
             .max_sequences = capacity.max_sequences,
             .max_step_tokens = capacity.max_step_tokens,
             .page_tokens = capacity.page_tokens,
             .pages = capacity.pages,
             .draft_tokens = capacity.draft_tokens,
             .lookahead = capacity.lookahead(),
             .caches_prefixes = capacity.caches_prefixes ? 1 : 0,
             .snapshots = capacity.snapshots,
             .host_pages = capacity.host_pages,
             .host_snapshots = capacity.host_snapshots,
             .page_bytes = cache_map_.page.local_bytes,
             .slot_bytes = cache_map_.slot.local_bytes};
  if (capacity.host_pages > 0) {
    host_memory_ = map_memory(limits_.bytes_of(capacity.host_pages, capacity.host_snapshots));
  }
  if (capacity.draft_tokens > 0) {
    drafter_.emplace(model, draft);
  }
}

const StepOutput& Rank::step(std::span<const model::StepItem> items) {
  output_.counts.clear();
  output_.samples.clear();
  std::span<const kernels::SampleResult> results = model_.step(items);
  for (const model::StepItem& item : items) {
    if (!item.sample || item.group != model_.capacity().shard.group()) {
      continue;
    }
    // A draft token is accepted if the model sampled it there, so speculation changes no token.
    const auto drafts = item.tokens.last(item.draft_tokens);
    int accepted = 0;
    while (accepted < item.draft_tokens && drafts[accepted] == results[accepted].chosen.token) {
      ++accepted;
    }
    accepted = item.forced_drafts.value_or(accepted);
    output_.counts.push_back(accepted + 1);
    output_.samples.insert(output_.samples.end(), results.begin(), results.begin() + accepted + 1);
    // The cache has seen the draft tokens, so a forced acceptance must give those very tokens.
    const auto taken = std::span(output_.samples).last(accepted + 1);
    for (int index = 0; index < accepted; ++index) {
      taken[index].chosen.token = drafts[index];
    }
    results = results.subspan(item.draft_tokens + 1);
  }
  output_.scores.clear();
  model_.read_scores(output_.scores);
  if (drafter_) {
    drafter_->draft(items, output_);
  }
  output_.expert_lookups = model_.expert_counts().lookups;
  output_.expert_hits = model_.expert_counts().hits;
  return output_;
}

std::vector<std::span<std::byte>> Rank::blocks_of(const CacheRegion& region) const {
  if (region.pages.empty()) {
    return {model_.slot(region.slot)};
  }
  std::vector<std::span<std::byte>> blocks;
  for (const std::int32_t page : region.pages) {
    blocks.push_back(model_.page(page));
    if (draft_ != nullptr) {
      blocks.push_back(draft_->page(page));
    }
  }
  return blocks;
}

void Rank::read_cache(const CacheRegion& region, std::span<std::byte> bytes) {
  for (const std::span<std::byte> block : blocks_of(region)) {
    model_.device().download(bytes.data(), block.data(), block.size());
    bytes = bytes.subspan(block.size());
  }
}

void Rank::write_cache(const CacheRegion& region, std::span<const std::byte> bytes) {
  for (const std::span<std::byte> block : blocks_of(region)) {
    model_.device().upload(block.data(), bytes.data(), block.size());
    bytes = bytes.subspan(block.size());
  }
}

void Rank::move_cache(int /*group*/, std::span<const CacheMove> moves) {
  for (const CacheMove& move : moves) {
    const CacheRegion region = move.is_of_page() ? CacheRegion{.pages = {&move.on_device, 1}}
                                                 : CacheRegion{.slot = move.on_device};
    const std::uint64_t offset = move.is_of_page()
                                     ? limits_.bytes_of(move.on_host, 0)
                                     : limits_.bytes_of(limits_.host_pages, move.on_host);
    const std::span<std::byte> bytes(host_memory_.get() + offset, region.bytes(limits_));
    if (move.is_to_host()) {
      read_cache(region, bytes);
    } else {
      write_cache(region, bytes);
    }
  }
}

}  // namespace infersweep::executor
