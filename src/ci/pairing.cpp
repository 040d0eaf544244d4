#include "ci/pairing.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "samples/point.hpp"

namespace infersweep::ci {
namespace {

// Partners for the points that take the place of another topology, precision or framework.

std::string launch_id_of(const JobKey& job_key) {
  return with_workload(job_key, {}).id();
}

/// One of the base's points that the head has dropped.
struct Source {
  const JobKey* job_key;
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
        (is_renamed || source.job_key->config_key == point.head.config_key)) {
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

/// Gives each of the head's `points` that has no partner the launch of one of the base's `dropped`
/// points on the same hardware: one of its own config, or else, if its config is new, one of the
/// same model whose config is gone. Those that are then measured as they are leave `dropped`.
///
/// The partner gets the same concurrency for each GPU, rounded up. Copies of the base's launch
/// would serve the head's load on the head's GPUs just so, and so a loss is then no trade along the
/// frontier.
void pair_replacements(const std::vector<PointPair*>& points, std::vector<const JobKey*>& dropped,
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
  auto sources = to_vector(dropped, [&](const JobKey* job_key) {
    return Source{job_key, results::canonical(job_key->point),
                  !head_keys.contains(job_key->config_key),
                  kept_launches.contains(launch_id_of(*job_key))};
  });

  // Among the points that round up to one partner, the highest is nearest to its load.
  std::ranges::stable_sort(unpaired, std::greater(), &std::pair<int, PointPair*>::first);
  for (const auto& [concurrency, point] : unpaired) {
    const results::Point head = point->head.point;
    for (Source* source :
         sources_for(*point, !base_keys.contains(point->head.config_key), sources)) {
      results::Point workload = head;
      workload.concurrency = source->concurrency_beside(head);
      if (JobKey base = with_workload(*source->job_key, workload); taken.insert(base.id()).second) {
        point->base = std::move(base);
        point->base_source = *source->job_key;
        source->is_spent = source->is_launch_kept;
        break;
      }
    }
  }
  std::erase_if(dropped, [&](const JobKey* job_key) { return taken.contains(job_key->id()); });
}

using Likeness = std::string (*)(const JobKey&);

std::string as_it_is(const JobKey& job_key) {
  return job_key.id();
}

std::string without_settings(const JobKey& job_key) {
  return JobKey{job_key.config_key, job_key.point}.id();
}

std::string without_key(const JobKey& job_key) {
  return JobKey{"", job_key.point, job_key.settings}.id();
}

std::string without_variant(const JobKey& job_key) {
  results::Point point = job_key.point;
  point.variant.clear();
  return JobKey{job_key.config_key, point, job_key.settings}.id();
}

std::string without_model_names(const JobKey& job_key) {
  results::Point point = job_key.point;
  point.model = point.model_prefix = "any";
  return JobKey{job_key.config_key, point, job_key.settings}.id();
}

constexpr std::array likenesses = {as_it_is, without_settings, without_key, without_variant,
                                   without_model_names};

void pair_by(Likeness likeness, const std::vector<PointPair*>& points,
             std::vector<const JobKey*>& free) {
  std::multimap<std::string, const JobKey**> alike;
  for (const JobKey*& job_key : free) {
    alike.emplace(likeness(*job_key), &job_key);
  }
  for (PointPair* point : points) {
    if (!point->base.config_key.empty() || alike.empty()) {
      continue;
    }
    const std::string wanted = likeness(point->head);
    if (const auto found = alike.lower_bound(wanted);
        found != alike.end() && found->first == wanted) {
      point->base = point->base_source = *std::exchange(*found->second, nullptr);
      alike.erase(found);
    }
  }
  std::erase(free, nullptr);
}

/// Pairs the points that are left with the launches of the base's points that the head has dropped.
/// `taken` has the ids of the base's side so far.
void pair_across_workloads(Likeness likeness, const std::vector<PointPair*>& points,
                           const std::vector<const JobKey*>& dropped,
                           std::set<std::string>& taken) {
  const auto launch_of = [&](const JobKey& job_key) {
    return likeness(with_workload(job_key, {}));
  };
  std::map<std::string, std::vector<const JobKey*>> alike;
  for (const JobKey* job_key : dropped) {
    alike[launch_of(*job_key)].push_back(job_key);
  }
  for (PointPair* point : points) {
    const auto found =
        point->base.config_key.empty() ? alike.find(launch_of(point->head)) : alike.end();
    if (found == alike.end()) {
      continue;
    }
    const results::Point wanted = point->head.point;
    const JobKey* nearest = std::ranges::max(found->second, {}, [&](const JobKey* job_key) {
      const results::Point other = job_key->point;
      return std::pair(other.workload.scenario.tag() == wanted.workload.scenario.tag(),
                       other.concurrency);
    });
    if (JobKey base = with_workload(*nearest, wanted); taken.insert(base.id()).second) {
      point->base = std::move(base);
      point->base_source = *nearest;
    }
  }
}

void note_changed_loads(const std::vector<Launch>& head, const std::vector<Launch>& base,
                        Pairing& pairing) {
  std::map<std::string, std::string> base_loads;
  for (const Launch& launch : base) {
    base_loads.try_emplace(launch.job_key.id(), launch.load);
  }
  for (const Launch& launch : head) {
    const PointPair& point = pairing.points.at(launch.job_key.id());
    if (!point.base.config_key.empty() &&
        (point.has_new_workload() || base_loads.at(point.base.id()) != launch.load)) {
      pairing.changed_loads.insert(launch.job_key.id());
    }
  }
}

}  // namespace

Pairing pair_launches(const std::vector<Launch>& head, const std::vector<Launch>& base) {
  Pairing pairing;
  std::vector<PointPair*> points;
  std::map<std::string, int> twins;
  for (const Launch& launch : head) {
    const auto [place, is_new] =
        pairing.points.try_emplace(launch.job_key.id(), PointPair{.head = launch.job_key,
                                                                  .name = launch.job_key.config_key,
                                                                  .launch_hash = launch.hash});
    if (is_new) {
      const int number = ++twins[without_settings(launch.job_key)];
      place->second.name += number == 1 ? "" : fmt::format(" #{}", number);
      points.push_back(&place->second);
    }
  }
  std::vector<const JobKey*> free;
  std::map<std::string, std::set<std::string>> hashes_of_config;
  for (const Launch& launch : base) {
    hashes_of_config[launch.job_key.config_key].insert(launch.hash);
    if (pairing.base_launches.try_emplace(launch.job_key.id(), launch.hash).second) {
      free.push_back(&launch.job_key);
    }
  }
  for (const Likeness likeness : likenesses) {
    pair_by(likeness, points, free);
  }
  for (const PointPair* point : points) {
    const auto earlier = hashes_of_config.find(point->head.config_key);
    const bool has_changed =
        point->base.config_key.empty()
            ? earlier != hashes_of_config.end() && !earlier->second.contains(point->launch_hash)
            : pairing.base_launches.at(point->base.id()) != point->launch_hash;
    if (has_changed) {
      pairing.changed_configs.insert(point->head.config_key);
    }
  }
  const auto base_keys =
      to_set(base, [](const Launch& launch) { return launch.job_key.config_key; });
  auto taken = to_set(pairing.base_launches, [](const auto& launch) { return launch.first; });
  for (const Likeness likeness : likenesses) {
    pair_across_workloads(likeness, points, free, taken);
  }
  pair_replacements(points, free, base_keys);
  for (const JobKey* job_key : free) {
    pairing.dropped.push_back(*job_key);
  }
  note_changed_loads(head, base, pairing);
  return pairing;
}

}  // namespace infersweep::ci
