#include "scheduler/engine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "platform/clock.hpp"
#include "scheduler/placement.hpp"

namespace infersweep::scheduler {
namespace {

bool is_finite(const kernels::SampleResult& sample) {
  return std::isfinite(sample.chosen.logprob);
}

}  // namespace

Engine::Engine(executor::Executor& executor, Prefill prefill, const ForcedAcceptance& forced)
    : executor_(executor),
      prefill_(std::move(prefill)),
      forced_(forced),
      last_turns_(executor.limits().groups) {
  const Limits& limits = executor.limits();
  for (int group = 0; group < limits.groups; ++group) {
    schedulers_.emplace_back(limits);
  }
  totals_.pages = std::int64_t{limits.groups} * limits.pages;
  totals_.cache_tokens = totals_.pages * limits.page_tokens;
  totals_.host_bytes = limits.groups * limits.bytes_of(limits.host_pages, limits.host_snapshots);
}

int Engine::choose_group(const Sequence& sequence) {
  if (schedulers_.size() == 1) {
    return 0;
  }
  std::vector<Candidate> candidates;
  for (const Scheduler& scheduler : schedulers_) {
    const int sequences = scheduler.running() + scheduler.waiting();
    candidates.push_back({.cached_tokens = scheduler.cached_tokens_of(sequence),
                          .sequences = sequences,
                          .is_full = sequences >= executor_.limits().max_sequences,
                          .last_turn = last_turns_[candidates.size()]});
  }
  const std::size_t group = place(candidates, sequence.tokens.size());
  // Taking turns spreads sessions over the caches. Without those, requests that come one at a time
  // stay with one group, whose sums are rounded alike each time.
  last_turns_[group] = executor_.limits().caches_prefixes != 0 ? ++turns_ : 0;
  return static_cast<int>(group);
}

void Engine::add(std::uint64_t id, Generation generation) {
  Active& active = active_[id];
  active.sequence = {.id = id,
                     .tokens = generation.prompt,
                     .awaits_cache = !generation.prefiller.empty(),
                     .is_scored = generation.score_alternatives && generation.prefiller.empty()};
  active.steering = SteeringTable(generation, executor_.limits().vocabulary);
  if (generation.sampling.penalises()) {
    active.seen_tokens.resize(kernels::token_set_words(executor_.limits().vocabulary));
    for (const std::int32_t token : generation.prompt) {
      kernels::add_token(active.seen_tokens.data(), token);
    }
  }
  if (forced_.length > 0) {
    active.acceptance.emplace(forced_, generation.prompt);
  }
  active.generation = std::move(generation);
  active.group = choose_group(active.sequence);
  if (active.generation.hands_over) {
    active.handover.emplace(executor_, active.sequence, active.group, active.generation.known_pages,
                            active.generation.arrival);
  }
  schedulers_[active.group].add(active.sequence);
}

void Engine::abort(std::uint64_t id) {
  totals_.aborted += remove(id) ? 1 : 0;
}

void Engine::fail_all(const std::string& error) {
  while (!active_.empty()) {
    fail_one(active_.begin()->second, error);
  }
}

void Engine::fail_one(const Active& active, const std::string& error) {
  active.generation.on_event({.finish = Finish::error, .error = error});
  remove(active.sequence.id);
}

bool Engine::remove(std::uint64_t id) {
  const auto found = active_.find(id);
  if (found == active_.end()) {
    return false;
  }
  Active& active = found->second;
  if (active.cancel_prefill) {
    active.cancel_prefill();
  }
  schedulers_[active.group].remove(active.sequence);
  active_.erase(found);
  return true;
}

/// Only now that it has its pages, so that no cache ever waits in host memory.
void Engine::request_prefill(Active& active) {
  const Generation& own = active.generation;
  const auto known_pages = static_cast<int>(active.sequence.listed.size());
  active.handover.emplace(executor_, active.sequence, active.group, known_pages,
                          monotonic_seconds());
  active.cancel_prefill = prefill_(active.sequence.id, own.prefiller,
                                   {.prompt = own.prompt,
                                    .stop_tokens = own.stop_tokens,
                                    .sampling = own.sampling,
                                    .seed = own.seed,
                                    .biases = own.biases,
                                    .min_tokens = own.min_tokens,
                                    .score_alternatives = own.score_alternatives,
                                    .hands_over = true,
                                    .known_pages = known_pages});
}

void Engine::take_prefill(std::uint64_t id, const TokenEvent& event) {
  const auto found = active_.find(id);
  if (found == active_.end() || !found->second.sequence.awaits_cache) {
    return;
  }
  Active& active = found->second;
  if (event.finish == Finish::error) {
    fail_one(active, event.error);
    return;
  }
  try {
    if (event.cache) {
      active.handover->receive(*event.cache);
    } else {
      finish_prefill(active, event);
    }
  } catch (const Error& error) {
    fail_one(active, fmt::format("the cache from {} was not taken: {}", active.generation.prefiller,
                                 error.what()));
  }
}

void Engine::finish_prefill(Active& active, const TokenEvent& event) {
  if (!active.handover->is_complete()) {
    fail("its token came before all of it");
  }
  if (active.generation.score_alternatives) {
    if (!event.prompt_scores ||
        event.prompt_scores->size() + 1 != active.generation.prompt.size()) {
      fail("its scores are not those of the prompt");
    }
    active.prompt_scores = *event.prompt_scores;
  }
  ++totals_.handovers;
  totals_.handover_bytes += active.handover->bytes();
  totals_.handover_seconds +=
      std::max(0.0, active.handover->other_seconds() - event.prefill_seconds);
  active.handover.reset();
  active.cancel_prefill = nullptr;
  schedulers_[active.group].fill(active.sequence);
  // What this worker had cached saved only a transfer, and no computation.
  active.sequence.reused = event.reused;
  deliver(active, event.sample);
}

model::StepItem Engine::item_for(Active& active, const Slice& slice) {
  const Sequence& sequence = active.sequence;
  model::StepItem item{.tokens = std::span(sequence.tokens).subspan(sequence.cached, slice.count),
                       .first_position = sequence.cached,
                       .pages = sequence.pages,
                       .state_slot = sequence.state_slot,
                       .group = active.group,
                       .draft_tokens = slice.draft_tokens,
                       .load_slot = slice.load_slot,
                       .save_slot = slice.save_slot};
  if (sequence.is_scored) {
    item.score_alternatives = active.generation.score_alternatives;
    active.prompt_scores.resize(sequence.cached);  // A preempted prompt starts again.
  }
  if (!slice.reaches_end()) {
    item.next_token = sequence.tokens[sequence.cached + slice.count];
    return item;
  }
  const auto uniform_for = [&](int later) {
    return unit_interval(random_bits(active.generation.seed, active.generated() + later));
  };
  item.sample.emplace(active.generation.sampling).uniform = uniform_for(0);
  item.seen_tokens = active.seen_tokens;
  item.steering = active.steering.next();
  if (slice.draft_tokens > 0) {
    active.step_tokens = {sequence.tokens.back()};
    active.later_uniforms.clear();
    for (int index = 0; index < slice.draft_tokens; ++index) {
      active.step_tokens.push_back(sequence.drafts[index]);
      active.later_uniforms.push_back(uniform_for(index + 1));
    }
    item.tokens = active.step_tokens;
    item.later_uniforms = active.later_uniforms;
    if (active.acceptance) {
      item.forced_drafts = std::min(active.acceptance->next(), slice.draft_tokens);
    }
  }
  return item;
}

bool Engine::step(const std::function<void()>& on_scheduled) {
  slices_.clear();
  items_.clear();
  for (int group = 0; group < std::ssize(schedulers_); ++group) {
    const std::span<const Slice> slices = schedulers_[group].schedule();
    if (const auto moves = schedulers_[group].moves(); !moves.empty()) {
      executor_.move_cache(group, moves);
    }
    for (const Slice& slice : slices) {
      Active& active = active_.at(slice.sequence->id);
      if (slice.count == 0) {
        request_prefill(active);
      } else {
        slices_.push_back(slice);
        items_.push_back(item_for(active, slice));
      }
    }
  }
  if (items_.empty()) {
    return false;
  }
  if (on_scheduled) {
    on_scheduled();
  }

  const executor::StepOutput& output = executor_.step(items_);
  ++totals_.steps;
  totals_.expert_lookups = output.expert_lookups;
  totals_.expert_hits = output.expert_hits;
  auto counts = output.counts.begin();
  std::span samples(output.samples);
  std::span drafts(output.drafts);
  auto scores = output.scores.begin();
  auto item = items_.begin();
  for (const Slice& slice : slices_) {
    Active& active = active_.at(slice.sequence->id);
    const int scored_rows = item++->scored_rows();
    active.prompt_scores.insert(active.prompt_scores.end(), scores, scores + scored_rows);
    scores += scored_rows;
    const int count = slice.reaches_end() ? *counts++ : 0;
    const int draft_tokens = count > 0 ? executor_.limits().draft_tokens : 0;
    commit(active, slice, samples.first(count), drafts.first(draft_tokens));
    samples = samples.subspan(count);
    drafts = drafts.subspan(draft_tokens);
  }
  return true;
}

void Engine::commit(Active& active, const Slice& slice,
                    std::span<const kernels::SampleResult> samples,
                    std::span<const std::int32_t> drafts) {
  const int accepted_drafts = std::max(static_cast<int>(samples.size()) - 1, 0);
  totals_.verifications += slice.draft_tokens > 0 ? 1 : 0;
  totals_.accepted_drafts += accepted_drafts;
  schedulers_[active.group].commit(slice, accepted_drafts);
  if (active.generation.hands_over) {
    active.handover->send(active.generation.on_event);
  }
  active.sequence.cached += accepted_drafts;
  active.sequence.drafts.assign(drafts.begin(), drafts.end());
  for (const kernels::SampleResult& sample : samples) {
    if (!deliver(active, sample)) {
      return;
    }
  }
}

bool Engine::deliver(Active& active, const kernels::SampleResult& sample) {
  const Generation& generation = active.generation;
  TokenEvent event{.sample = sample};
  if (active.generated() == 0) {
    event.reused = *active.sequence.reused;
    totals_.count_prompt(generation.prompt.size(), event.reused);
    if (generation.score_alternatives) {
      event.prompt_scores = std::make_shared<PromptScores>(std::exchange(active.prompt_scores, {}));
      active.sequence.is_scored = false;
    }
  }
  active.steering.add_output(sample.chosen.token);
  ++totals_.generated_tokens;
  active.sequence.tokens.push_back(sample.chosen.token);
  if (generation.sampling.penalises()) {
    kernels::add_token(active.seen_tokens.data(), sample.chosen.token);
  }

  if (!is_finite(sample) ||
      (event.prompt_scores && !std::ranges::all_of(*event.prompt_scores, is_finite))) {
    event.finish = Finish::error;
    event.error = "the model's logits are not finite; its weights may be damaged";
  } else if (std::cmp_greater(active.generated(), generation.min_tokens) &&
             std::ranges::count(generation.stop_tokens, sample.chosen.token) > 0) {
    event.finish = Finish::stop;
  } else if (generation.hands_over ||
             std::cmp_greater_equal(active.generated(), generation.max_tokens)) {
    event.finish = Finish::length;
  }
  if (generation.hands_over) {
    event.prefill_seconds = active.handover->other_seconds();
  }
  generation.on_event(event);
  if (event.finish != Finish::none) {
    ++totals_.finished;
    remove(active.sequence.id);
  }
  return event.finish == Finish::none;
}

Statistics Engine::statistics() const {
  Statistics statistics = totals_;
  for (const Scheduler& scheduler : schedulers_) {
    statistics.running += scheduler.running();
    statistics.waiting += scheduler.waiting();
    statistics.used_pages += executor_.limits().pages - scheduler.free_pages();
    statistics.preemptions += scheduler.preemptions();
    statistics.used_host_bytes += scheduler.used_host_bytes();
  }
  return statistics;
}

}  // namespace infersweep::scheduler
