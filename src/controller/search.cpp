#include "controller/search.hpp"

namespace infersweep::sweep {

Search::Search(const results::Slo& slo, Fleet& fleet, StoredRun& stored)
    : slo_(slo), fleet_(fleet), stored_(stored) {}

std::string Search::label(results::Sample& sample) const {
  std::string breach = sample.valid() ? slo_.breach_in(sample) : "";
  sample.conditions.slo = slo_.text();
  sample.conditions.meets_slo = sample.valid() && breach.empty();
  return breach;
}

WorkItem* Search::after(const WorkItem& item, bool meets) {
  Bracket bracket = item.task.bracket;
  const std::optional<int> concurrency = bracket.note(item.task.job->concurrency, meets);
  if (!concurrency) {
    return nullptr;
  }
  WorkItem& next = fleet_.add_point(item.task, *concurrency);
  next.task.bracket = bracket;
  const StoredRun::Match match = stored_.match(next);
  if (match.state == StoredRun::State::ok || match.state == StoredRun::State::out_of_memory) {
    return after(next, match.meets_slo);
  }
  stored_.plan(next);
  return &next;
}

bool Search::is_overload(const runners::Failure& failure) {
  using Kind = runners::Failure::Class;
  return !failure.transient && (failure.kind == Kind::out_of_memory || failure.kind == Kind::load ||
                                failure.kind == Kind::validity);
}

}  // namespace infersweep::sweep
