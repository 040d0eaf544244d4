#include "peers/router.hpp"

#include <algorithm>
#include <utility>

#include "core/strings.hpp"

namespace infersweep::peers {

using scheduler::Finish;

Router::Router(const std::vector<std::string>& prefill_addresses,
               const std::vector<std::string>& decode_addresses, PeerSettings settings) {
  const auto connect = [&](const std::string& address, const char* role) {
    RoutedWorker worker{std::make_unique<RemoteEngine>(address, role, settings)};
    const Hello hello = worker.engine->hello();
    if (std::exchange(settings.cache_kind, hello.cache_kind).empty()) {
      limits_ = {.vocabulary = hello.limits.vocabulary, .max_length = hello.limits.max_length};
    }
    limits_.max_length = std::min(limits_.max_length, hello.limits.max_length);
    return worker;
  };
  for (const std::string& address : prefill_addresses) {
    prefill_.push_back(connect(address, "prefill"));
  }
  for (const std::string& address : decode_addresses) {
    decode_.push_back(connect(address, "decode"));
  }
}

Router::RoutedWorker& Router::choose(std::vector<RoutedWorker>& workers) {
  RoutedWorker& best = *std::ranges::min_element(workers, {}, [](const RoutedWorker& worker) {
    return std::tuple(!worker.engine->failure().empty(), worker.load, worker.last_turn);
  });
  best.last_turn = ++turns_;
  return best;
}

std::uint64_t Router::submit(scheduler::Generation generation) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t id = turns_;
  Route& route = routes_[id] = {&choose(prefill_), generation.prompt.size(), &choose(decode_)};
  route.prefill->load += route.prompt_tokens;
  ++route.decode->load;
  generation.prefiller = route.prefill->engine->address();
  generation.on_event =
      [this, id, on_event = std::move(generation.on_event)](const scheduler::TokenEvent& event) {
        note(id, event.finish);
        on_event(event);
      };
  route.remote_id = route.decode->engine->submit(std::move(generation));
  return id;
}

void Router::leave_prefill(Route& route) {
  if (route.prefill != nullptr) {
    std::exchange(route.prefill, nullptr)->load -= route.prompt_tokens;
  }
}

void Router::note(std::uint64_t id, Finish finish) {
  const std::scoped_lock lock(mutex_);
  const auto found = routes_.find(id);
  if (found == routes_.end()) {
    return;
  }
  Route& route = found->second;
  if (finish != Finish::error) {
    totals_.prompt_tokens += route.prefill != nullptr ? route.prompt_tokens : 0;
    ++totals_.generated_tokens;
  }
  leave_prefill(route);
  if (finish != Finish::none) {
    ++totals_.finished;
    --route.decode->load;
    routes_.erase(found);
  }
}

void Router::abort(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  if (auto entry = routes_.extract(id)) {
    Route& route = entry.mapped();
    ++totals_.aborted;
    leave_prefill(route);
    --route.decode->load;
    route.decode->engine->abort(route.remote_id);
  }
}

scheduler::Statistics Router::statistics() const {
  const std::scoped_lock lock(mutex_);
  scheduler::Statistics statistics = totals_;
  statistics.running = static_cast<int>(routes_.size());
  return statistics;
}

std::string Router::failure() const {
  const auto works = [](const RoutedWorker& worker) { return worker.engine->failure().empty(); };
  for (const std::vector<RoutedWorker>* role : {&decode_, &prefill_}) {
    if (std::ranges::none_of(*role, works)) {
      return role->back().engine->failure();
    }
  }
  return "";
}

std::string Router::trouble() const {
  std::vector<std::string> failures;
  for (const std::vector<RoutedWorker>* role : {&decode_, &prefill_}) {
    for (const RoutedWorker& worker : *role) {
      if (std::string cause = worker.engine->failure(); !cause.empty()) {
        failures.push_back(std::move(cause));
      }
    }
  }
  return join(failures, "; ");
}

}  // namespace infersweep::peers
