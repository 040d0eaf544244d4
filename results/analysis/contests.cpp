#include "analysis/contests.hpp"

#include "tables/point_columns.hpp"

namespace infersweep::analysis {
namespace {

std::string label_without_acceptance(Workload workload) {
  std::erase_if(workload.traits,
                [](const Trait& trait) { return trait.name == results::forced_acceptance_trait; });
  return workload.label();
}

}  // namespace

void Contests::add(const results::Point& point) {
  if (point.workload.scenario.is_agentic() && point.topology.spec_decoding != "none") {
    const Trait* forced = point.workload.find(results::forced_acceptance_trait);
    acceptances_[{results::model_label(point), label_without_acceptance(point.workload)}].insert(
        forced == nullptr ? "real" : forced->text());
  }
}

std::string Contests::workload_of(const results::Point& point) const {
  if (point.workload.find(results::forced_acceptance_trait) == nullptr) {
    return point.workload.label();
  }
  const std::string plain = label_without_acceptance(point.workload);
  const auto found = acceptances_.find({results::model_label(point), plain});
  return found != acceptances_.end() && found->second.size() == 1 ? plain : point.workload.label();
}

}  // namespace infersweep::analysis
