#include "scheduler/engine.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace infersweep::scheduler {

void check_generation(const Generation& generation, const model::Model& model) {
  if (generation.prompt.empty()) {
    fail("the prompt is empty");
  }
  const int limit = model.capacity().max_length;
  if (std::ssize(generation.prompt) + generation.max_tokens > limit) {
    fail(
        "this model's maximum context length is {} tokens, but the request has {} prompt tokens "
        "and asks for {} more",
        limit, generation.prompt.size(), generation.max_tokens);
  }
  for (const std::int32_t token : generation.prompt) {
    if (token < 0 || token >= model.config().vocabulary) {
      fail("the prompt holds token {}, but the vocabulary has ids 0 to {}", token,
           model.config().vocabulary - 1);
    }
  }
}

Engine::Engine(model::Model& model)
    : model_(model),
      scheduler_({.max_sequences = model.capacity().max_sequences,
                  .max_step_tokens = model.capacity().max_step_tokens,
                  .page_tokens = model.capacity().page_tokens,
                  .pages = model.capacity().pages}) {}

void Engine::add(std::uint64_t id, Generation generation) {
  Active& active = active_[id];
  active.sequence = {.id = id, .tokens = generation.prompt};
  active.generation = std::move(generation);
  scheduler_.add(active.sequence);
}

void Engine::abort(std::uint64_t id) {
  totals_.aborted += remove(id) ? 1 : 0;
}

void Engine::fail_all(const std::string& error) {
  while (!active_.empty()) {
    const auto& [id, active] = *active_.begin();
    active.generation.on_event({.finish = Finish::error, .error = error});
    remove(id);
  }
}

bool Engine::remove(std::uint64_t id) {
  const auto found = active_.find(id);
  if (found == active_.end()) {
    return false;
  }
  scheduler_.remove(found->second.sequence);
  active_.erase(found);
  return true;
}

void Engine::step(const std::function<void()>& on_scheduled) {
  const std::span<const Slice> slices = scheduler_.schedule();
  if (slices.empty()) {
    return;
  }
  if (on_scheduled) {
    on_scheduled();
  }
  items_.clear();
  for (const Slice& slice : slices) {
    const Sequence& sequence = *slice.sequence;
    items_.push_back({.tokens = std::span(sequence.tokens).subspan(sequence.cached, slice.count),
                      .first_position = sequence.cached,
                      .pages = sequence.pages,
                      .state_slot = sequence.state_slot});
    if (slice.reaches_end()) {
      const Active& active = active_.at(sequence.id);
      auto& request = items_.back().sample.emplace(active.generation.sampling);
      request.uniform = unit_interval(random_bits(active.generation.seed, active.generated()));
    }
  }

  auto result = model_.step(items_).begin();
  ++totals_.steps;
  for (const Slice& slice : slices) {
    const bool sampled = slice.reaches_end();
    slice.sequence->cached += slice.count;
    if (sampled) {
      deliver(active_.at(slice.sequence->id), *result++);
    }
  }
}

void Engine::deliver(Active& active, const kernels::SampleResult& sample) {
  const Generation& generation = active.generation;
  totals_.prompt_tokens += active.generated() == 0 ? generation.prompt.size() : 0;
  ++totals_.generated_tokens;
  active.sequence.tokens.push_back(sample.chosen.token);

  TokenEvent event{.sample = sample};
  if (!std::isfinite(sample.chosen.logprob)) {
    event.finish = Finish::error;
    event.error = "the model's logits are not finite; its weights may be damaged";
  } else if (std::ranges::count(generation.stop_tokens, sample.chosen.token) > 0) {
    event.finish = Finish::stop;
  } else if (std::cmp_greater_equal(active.generated(), generation.max_tokens)) {
    event.finish = Finish::length;
  }
  generation.on_event(event);
  if (event.finish != Finish::none) {
    ++totals_.finished;
    remove(active.sequence.id);
  }
}

Statistics Engine::statistics() const {
  Statistics statistics = totals_;
  statistics.running = scheduler_.running();
  statistics.waiting = scheduler_.waiting();
  statistics.used_pages = model_.capacity().pages - scheduler_.free_pages();
  statistics.preemptions = scheduler_.preemptions();
  return statistics;
}

}  // namespace infersweep::scheduler
