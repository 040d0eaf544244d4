#include "peers/router.hpp"

#include <algorithm>
#include <utility>

#include "core/strings.hpp"
#include "scheduler/placement.hpp"

namespace infersweep::peers {
namespace {

using scheduler::Finish;
using scheduler::Statistics;

/// After this long, a worker's previous statistics stand in for its answer.
constexpr std::chrono::milliseconds statistics_patience{250};

std::int64_t cached_tokens_at_most(const executor::Limits& limits) {
  // A peer chooses these numbers, and a double cannot overflow.
  constexpr double most = 1e15;
  const double pages = (static_cast<double>(limits.pages) + limits.host_pages) * limits.groups;
  return limits.caches_prefixes != 0
             ? static_cast<std::int64_t>(std::min(pages * limits.page_tokens, most))
             : 0;
}

/// Leaves out requests and their tokens, which a prefill and a decode worker both count.
void add_work(const Statistics& worker, bool is_alive, Statistics& totals) {
  for (const auto counter :
       {&Statistics::steps, &Statistics::preemptions, &Statistics::verifications,
        &Statistics::accepted_drafts, &Statistics::expert_lookups, &Statistics::expert_hits,
        &Statistics::handovers, &Statistics::handover_bytes}) {
    totals.*counter += worker.*counter;
  }
  totals.handover_seconds += worker.handover_seconds;
  if (is_alive) {
    totals.waiting += worker.waiting;
    totals.pages += worker.pages;
    totals.used_pages += worker.used_pages;
    totals.cache_tokens += worker.cache_tokens;
    totals.host_bytes += worker.host_bytes;
    totals.used_host_bytes += worker.used_host_bytes;
  }
}

}  // namespace

Router::Router(const WorkerAddresses& addresses, PeerSettings settings) {
  const auto connect = [&](const std::vector<std::string>& list, const char* role,
                           std::vector<RoutedWorker>& workers) {
    for (const std::string& address : list) {
      auto engine = std::make_unique<RemoteEngine>(address, role, settings);
      const Hello hello = engine->hello();
      const executor::Limits& own = hello.limits;
      if (std::exchange(settings.cache_kind, hello.cache_kind).empty()) {
        limits_ = {.vocabulary = own.vocabulary,
                   .max_length = own.max_length,
                   .page_tokens = own.page_tokens};
      }
      limits_.max_length = std::min(limits_.max_length, own.max_length);
      limits_.caches_prefixes |= own.caches_prefixes;
      workers.push_back({std::move(engine), PrefixIndex(cached_tokens_at_most(own)),
                         std::int64_t{own.groups} * own.max_sequences});
    }
  };
  connect(addresses.prefill, "prefill", prefill_);
  connect(addresses.decode, "decode", generating_);
  connect(addresses.aggregated, "aggregated", generating_);
}

Router::RoutedWorker& Router::choose(std::vector<RoutedWorker>& workers,
                                     std::span<const PrefixMark> marks, std::size_t prompt_tokens) {
  std::vector<scheduler::Candidate> candidates;
  candidates.reserve(workers.size());
  for (const RoutedWorker& worker : workers) {
    candidates.push_back({.cached_tokens = worker.prefixes.match(marks),
                          .queued_tokens = worker.queued_tokens,
                          .sequences = worker.sequences,
                          .is_full = worker.sequences >= worker.max_sequences,
                          .has_failed = !worker.engine->failure().empty(),
                          .last_turn = worker.last_turn});
  }
  RoutedWorker& best = workers[place(candidates, prompt_tokens)];
  best.last_turn = ++turns_;
  return best;
}

std::uint64_t Router::submit(scheduler::Generation generation) {
  const std::size_t tokens = generation.prompt.size();
  const std::vector<PrefixMark> marks = limits_.caches_prefixes != 0
                                            ? mark_prefixes(generation.prompt, limits_.page_tokens)
                                            : std::vector<PrefixMark>();
  const std::scoped_lock lock(mutex_);
  const std::uint64_t id = turns_;
  RoutedWorker& worker = choose(generating_, marks, tokens);
  RoutedWorker& prompt_worker = prefill_.empty() ? worker : choose(prefill_, marks, tokens);
  // A worker always computes a prompt's last token.
  const std::int64_t uncached = std::max<std::int64_t>(
      std::ssize(generation.prompt) - prompt_worker.prefixes.match(marks), 1);
  Route& route = routes_[id] = {&worker, &prompt_worker, tokens, uncached};
  prompt_worker.queued_tokens += uncached;
  ++worker.sequences;
  worker.prefixes.add(marks);
  if (&prompt_worker != &worker) {
    prompt_worker.prefixes.add(marks);
    generation.prefiller = prompt_worker.engine->address();
  }
  generation.on_event =
      [this, id, on_event = std::move(generation.on_event)](const scheduler::TokenEvent& event) {
        note(id, event);
        on_event(event);
      };
  route.remote_id = worker.engine->submit(std::move(generation));
  return id;
}

void Router::leave_prompt(Route& route) {
  if (route.prompt_worker != nullptr) {
    std::exchange(route.prompt_worker, nullptr)->queued_tokens -= route.uncached_tokens;
  }
}

void Router::note(std::uint64_t id, const scheduler::TokenEvent& event) {
  const std::scoped_lock lock(mutex_);
  const auto found = routes_.find(id);
  if (found == routes_.end()) {
    return;
  }
  Route& route = found->second;
  if (event.finish != Finish::error) {
    if (route.prompt_worker != nullptr) {
      totals_.count_prompt(route.prompt_tokens, event.reused);
    }
    ++totals_.generated_tokens;
  }
  leave_prompt(route);
  if (event.finish != Finish::none) {
    ++totals_.finished;
    --route.worker->sequences;
    routes_.erase(found);
  }
}

void Router::abort(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  if (auto entry = routes_.extract(id)) {
    Route& route = entry.mapped();
    ++totals_.aborted;
    leave_prompt(route);
    --route.worker->sequences;
    route.worker->engine->abort(route.remote_id);
  }
}

Statistics Router::statistics() const {
  std::vector<const RemoteEngine*> asked;
  for (const std::vector<RoutedWorker>* role : {&generating_, &prefill_}) {
    for (const RoutedWorker& worker : *role) {
      if (worker.engine->request_statistics()) {
        asked.push_back(worker.engine.get());
      }
    }
  }
  const auto deadline = std::chrono::steady_clock::now() + statistics_patience;
  for (const RemoteEngine* engine : asked) {
    engine->await_statistics(deadline);
  }

  const std::scoped_lock lock(mutex_);
  Statistics statistics = totals_;
  for (const std::vector<RoutedWorker>* role : {&generating_, &prefill_}) {
    for (const RoutedWorker& worker : *role) {
      add_work(worker.engine->statistics(), worker.engine->failure().empty(), statistics);
    }
  }
  statistics.running = std::max<std::int64_t>(std::ssize(routes_) - statistics.waiting, 0);
  return statistics;
}

std::string Router::failure() const {
  const auto works = [](const RoutedWorker& worker) { return worker.engine->failure().empty(); };
  for (const std::vector<RoutedWorker>* role : {&generating_, &prefill_}) {
    if (!role->empty() && std::ranges::none_of(*role, works)) {
      return role->back().engine->failure();
    }
  }
  return "";
}

std::string Router::trouble() const {
  std::vector<std::string> failures;
  for (const std::vector<RoutedWorker>* role : {&generating_, &prefill_}) {
    for (const RoutedWorker& worker : *role) {
      if (std::string cause = worker.engine->failure(); !cause.empty()) {
        failures.push_back(std::move(cause));
      }
    }
  }
  return join(failures, "; ");
}

}  // namespace infersweep::peers
