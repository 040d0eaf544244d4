#include "ranks/protocol.hpp"

#include <algorithm>

#include "executor/checks.hpp"
#include "platform/clock.hpp"

namespace infersweep::ranks {
namespace {

using executor::Limits;
using link::Reader;
using link::require;
using link::Writer;
using model::StepItem;

std::vector<std::int32_t> get_below(Reader& message, int end, const char* what) {
  std::vector<std::int32_t> values = message.get_list<std::int32_t>();
  require(executor::are_below(values, end), what);
  return values;
}

struct ChangedWord {
  std::uint32_t index;
  kernels::TokenSetWord value;
};

struct ChangedSteering {
  std::uint32_t index;
  model::SteeredToken value;
};

model::BlockMap get_block_map(Reader& message) {
  model::BlockMap map{message.get<std::uint64_t>(), message.get<std::uint64_t>(),
                      message.get_list<model::Segment>()};
  require(std::max(map.local_bytes, map.whole_bytes) < link::max_message_bytes,
          "size of a page or slot");
  for (const auto& [local, whole, bytes] : map.segments) {
    require(bytes <= std::min(map.local_bytes, map.whole_bytes) &&
                local <= map.local_bytes - bytes && whole <= map.whole_bytes - bytes,
            "segment");
  }
  return map;
}

void get_score_alternatives(Reader& message, StepItem& item) {
  const int end = item.draft_tokens > 0 ? 0 : kernels::max_top_logprobs + 1;
  if (const int count = message.get_in(-1, end, "number of alternatives"); count >= 0) {
    item.score_alternatives = count;
  }
}

}  // namespace

std::string last_words_on(const link::Link& link) {
  try {
    for (const double deadline = monotonic_seconds() + 1;;) {
      if (Reader message = link.receive(deadline); message.get<Kind>() == Kind::failed) {
        return message.get_text();
      }
    }
  } catch (const Error&) {
    return "";
  }
}

void put_ready(Writer& message, const Ready& ready) {
  message.put(ready.limits);
  for (const model::BlockMap* map : {&ready.cache_map.page, &ready.cache_map.slot}) {
    message.put(map->local_bytes).put(map->whole_bytes).put_list(map->segments);
  }
  message.put_list(ready.description);
}

Ready get_ready(Reader& message) {
  Ready ready{
      message.get<Limits>(), {get_block_map(message), get_block_map(message)}, message.get_text()};
  require(executor::are_sound(ready.limits), "limit");
  return ready;
}

StepCodec::StepCodec(const Limits& limits, int group)
    : limits_(limits),
      group_(group),
      page_tables_(limits.max_sequences),
      seen_tokens_(limits.max_sequences),
      steered_(limits.max_sequences) {}

void StepCodec::put(Writer& message, std::span<const StepItem> items) {
  message.put(static_cast<int>(items.size()));
  for (const StepItem& item : items) {
    message.put(item.group).put_list(item.tokens).put(item.first_position).put(item.next_token);
    message.put(item.sample ? 1 : 0)
        .put(item.sample.value_or(kernels::SampleRequest()))
        .put_list(item.later_uniforms);
    if (item.group != group_) {
      continue;
    }
    std::vector<std::int32_t>& known = page_tables_[item.state_slot / limits_.ring()];
    known.erase(std::ranges::mismatch(known, item.pages).in1, known.end());
    const auto added = item.pages.subspan(known.size());
    message.put(item.state_slot).put(item.load_slot).put(item.save_slot);
    message.put(item.forced_drafts.value_or(-1));
    message.put(static_cast<int>(known.size())).put_list(added);
    known.insert(known.end(), added.begin(), added.end());
    if (item.sample && item.sample->penalises()) {
      put_seen_tokens(message, item);
    }
    put_steering(message, item);
    message.put(item.score_alternatives.value_or(-1));
  }
}

std::span<const StepItem> StepCodec::get(Reader& message) {
  items_.assign(
      message.get_in(1, limits_.groups * limits_.max_sequences + 1, "number of sequences"), {});
  tokens_.resize(items_.size());
  uniforms_.resize(items_.size());
  std::vector<bool> has_ring(limits_.max_sequences);
  for (std::size_t index = 0; index < items_.size(); ++index) {
    StepItem& item = items_[index];
    item.group = message.get_in(0, limits_.groups, "group");
    item.tokens = tokens_[index] = get_below(message, limits_.vocabulary, "token");
    item.first_position = message.get_in(0, limits_.max_length, "position");
    item.next_token = message.get_in(0, limits_.vocabulary, "token");
    const bool samples = message.get<int>() != 0;
    if (const auto request = message.get<kernels::SampleRequest>(); samples) {
      require(executor::is_sound(request), "way to sample");
      item.sample = request;
    }
    item.later_uniforms = uniforms_[index] = message.get_list<float>();
    item.draft_tokens = static_cast<int>(item.later_uniforms.size());
    require(item.draft_tokens < std::ssize(item.tokens) &&
                item.draft_tokens <= (samples ? limits_.draft_tokens : 0),
            "number of tokens");
    if (item.group == group_) {
      get_cache(message, item);
      // A second item would change the table that the first points into.
      require(!has_ring[item.state_slot / limits_.ring()], "slot");
      has_ring[item.state_slot / limits_.ring()] = true;
      if (item.sample && item.sample->penalises()) {
        get_seen_tokens(message, item);
      }
      get_steering(message, item);
      get_score_alternatives(message, item);
    }
  }
  return items_;
}

void StepCodec::get_cache(Reader& message, StepItem& item) {
  item.state_slot = message.get_in(0, limits_.max_sequences * limits_.ring(), "slot");
  item.load_slot = message.get_in(model::no_slot, limits_.slots(), "slot");
  item.save_slot = message.get_in(model::no_slot, limits_.slots(), "slot");
  if (const int forced = message.get_in(-1, item.draft_tokens + 1, "number of tokens");
      forced >= 0) {
    item.forced_drafts = forced;
  }
  std::vector<std::int32_t>& pages = page_tables_[item.state_slot / limits_.ring()];
  pages.resize(message.get_in(0, static_cast<int>(pages.size()) + 1, "number of pages"));
  const std::vector<std::int32_t> added = get_below(message, limits_.pages, "page");
  pages.insert(pages.end(), added.begin(), added.end());
  require(std::ssize(pages) <= limits_.pages, "number of pages");
  item.pages = pages;
}

std::vector<kernels::TokenSetWord>& StepCodec::seen_tokens_of(const StepItem& item) {
  std::vector<kernels::TokenSetWord>& known = seen_tokens_[item.state_slot / limits_.ring()];
  known.resize(kernels::token_set_words(limits_.vocabulary));
  return known;
}

void StepCodec::put_seen_tokens(Writer& message, const StepItem& item) {
  std::vector<kernels::TokenSetWord>& known = seen_tokens_of(item);
  std::vector<ChangedWord> changes;
  for (std::uint32_t index = 0; index < known.size(); ++index) {
    if (known[index] != item.seen_tokens[index]) {
      known[index] = item.seen_tokens[index];
      changes.push_back({index, known[index]});
    }
  }
  message.put_list(changes);
}

void StepCodec::get_seen_tokens(Reader& message, StepItem& item) {
  std::vector<kernels::TokenSetWord>& known = seen_tokens_of(item);
  for (const auto [index, value] : message.get_list<ChangedWord>()) {
    require(index < known.size(), "token");
    known[index] = value;
  }
  item.seen_tokens = known;
}

void StepCodec::put_steering(Writer& message, const StepItem& item) {
  const auto& [tokens, penalties, samples_before_stop] = item.steering;
  std::vector<model::SteeredToken>& known = steered_[item.state_slot / limits_.ring()];
  known.resize(tokens.size());
  std::vector<ChangedSteering> changes;
  for (std::uint32_t index = 0; index < known.size(); ++index) {
    if (known[index] != tokens[index]) {
      known[index] = tokens[index];
      changes.push_back({index, known[index]});
    }
  }
  message.put(static_cast<int>(known.size())).put_list(changes);
  message.put(penalties).put(samples_before_stop);
}

void StepCodec::get_steering(Reader& message, StepItem& item) {
  std::vector<model::SteeredToken>& known = steered_[item.state_slot / limits_.ring()];
  known.resize(message.get_in(0, limits_.vocabulary + 1, "number of tokens"));
  for (const auto [index, value] : message.get_list<ChangedSteering>()) {
    require(index < known.size() && executor::are_below({&value.token, 1}, limits_.vocabulary) &&
                value.count >= 0 && value.count <= limits_.max_length,
            "token");
    known[index] = value;
  }
  item.steering = {known, message.get<model::OutputPenalties>(), message.get<int>()};
  require(executor::is_sound(item.steering.penalties), "way to sample");
}

void put_output(Writer& message, const executor::StepOutput& output) {
  message.put_list(output.counts).put_list(output.samples).put_list(output.drafts);
  message.put_list(output.scores);
}

void get_output(Reader& message, std::span<const StepItem> items, int group, const Limits& limits,
                executor::StepOutput& output) {
  const auto counts = message.get_list<std::int32_t>();
  const auto samples = message.get_list<kernels::SampleResult>();
  const auto drafts = get_below(message, limits.vocabulary, "token");
  const auto scores = message.get_list<kernels::SampleResult>();
  std::size_t scored = 0;
  std::size_t answered = 0;
  std::size_t total = 0;
  for (const StepItem& item : items) {
    scored += item.group == group ? item.scored_rows() : 0;
    if (item.sample && item.group == group) {
      require(answered < counts.size() && counts[answered] >= 1 &&
                  counts[answered] <= item.draft_tokens + 1,
              "number of samples");
      total += counts[answered++];
    }
  }
  require(answered == counts.size() && total == samples.size() &&
              drafts.size() == answered * limits.draft_tokens && scored == scores.size(),
          "number of samples");
  require(executor::are_sound(samples, limits) && executor::are_sound(scores, limits), "sample");
  output.scores.insert(output.scores.end(), scores.begin(), scores.end());
  output.counts.insert(output.counts.end(), counts.begin(), counts.end());
  output.samples.insert(output.samples.end(), samples.begin(), samples.end());
  output.drafts.insert(output.drafts.end(), drafts.begin(), drafts.end());
}

void put_region(Writer& message, const executor::CacheRegion& region) {
  message.put_list(region.pages).put(region.slot);
}

executor::CacheRegion get_region(Reader& message, const Limits& limits,
                                 std::vector<std::int32_t>& pages) {
  pages = get_below(message, limits.pages, "page");
  const executor::CacheRegion region{0, pages, message.get_in(0, limits.slots(), "slot")};
  require(region.bytes(limits) < link::max_message_bytes, "number of pages");
  return region;
}

std::vector<executor::CacheMove> get_moves(Reader& message, const Limits& limits) {
  std::vector<executor::CacheMove> moves = message.get_list<executor::CacheMove>();
  for (const executor::CacheMove& move : moves) {
    require(executor::is_sound(move, limits), "move");
  }
  return moves;
}

}  // namespace infersweep::ranks
