#include "ci/replacements.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "matrix/config_fields.hpp"

namespace infersweep::ci {
namespace {

std::string launch_id_of(const Spot& spot) {
  return with_workload(spot, {}).id();
}

/// One of the base's points that the head has dropped.
struct Source {
  const Spot* spot;
  results::Point labels;
  bool is_config_gone;

  /// The head still has other points of this launch, so only one point can have replaced this one.
  bool is_launch_kept;
  bool is_spent = false;

  [[nodiscard]] int concurrency_beside(const results::Point& head) const {
    const double scaled = std::ceil(head.concurrency * labels.gpus() / head.gpus());
    return static_cast<int>(std::min<double>(scaled, max_concurrency));
  }
};

/// Returns the sources that the point may have replaced, the most alike first.
std::vector<Source*> sources_for(const PointPair& point, bool is_config_new,
                                 std::vector<Source>& sources) {
  const results::Point head = results::canonical(point.head.point);
  std::vector<Source*> found;
  for (Source& source : sources) {
    const bool is_renamed =
        is_config_new && source.is_config_gone && source.labels.model_prefix == head.model_prefix;
    if (!source.is_spent && source.labels.hardware == head.hardware &&
        (is_renamed || source.spot->config_key == point.head.config_key)) {
      found.push_back(&source);
    }
  }
  std::ranges::stable_sort(found, std::greater(), [&](const Source* source) {
    const results::Point& base = source->labels;
    return std::tuple(base.workload.scenario.tag() == head.workload.scenario.tag(),
                      base.framework == head.framework, base.precision == head.precision,
                      base.topology.spec_decoding == head.topology.spec_decoding,
                      -std::abs(std::log(base.gpus() / head.gpus())),
                      -std::abs(base.concurrency - source->concurrency_beside(head)));
  });
  return found;
}

}  // namespace

void pair_replacements(const std::vector<PointPair*>& points, std::vector<const Spot*>& dropped,
                       const std::set<std::string>& base_keys) {
  if (dropped.empty()) {
    return;
  }
  std::set<std::string> head_keys;
  std::set<std::string> kept_launches;
  std::set<std::string> taken;  // These are the ids of the base's side.
  std::vector<std::pair<int, PointPair*>> unpaired;
  for (PointPair* point : points) {
    head_keys.insert(point->head.config_key);
    if (point->base.config_key.empty()) {
      unpaired.emplace_back(point->head.point.concurrency, point);
    } else {
      kept_launches.insert(launch_id_of(point->base));
      taken.insert(point->base.id());
    }
  }
  std::vector<Source> sources;
  sources.reserve(dropped.size());
  for (const Spot* spot : dropped) {
    sources.push_back({spot, results::canonical(spot->point), !head_keys.contains(spot->config_key),
                       kept_launches.contains(launch_id_of(*spot))});
  }

  // Of the points that round up to one partner, the highest is nearest to its load.
  std::ranges::stable_sort(unpaired, std::greater(), &std::pair<int, PointPair*>::first);
  for (const auto& [concurrency, point] : unpaired) {
    const results::Point head = point->head.point;
    for (Source* source :
         sources_for(*point, !base_keys.contains(point->head.config_key), sources)) {
      results::Point workload = head;
      workload.concurrency = source->concurrency_beside(head);
      if (Spot base = with_workload(*source->spot, workload); taken.insert(base.id()).second) {
        point->base = std::move(base);
        point->base_source = *source->spot;
        source->is_spent = source->is_launch_kept;
        break;
      }
    }
  }
  std::erase_if(dropped, [&](const Spot* spot) { return taken.contains(spot->id()); });
}

}  // namespace infersweep::ci
