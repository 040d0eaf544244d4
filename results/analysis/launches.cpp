#include "analysis/launches.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "core/ranges.hpp"
#include "samples/facts.hpp"

namespace infersweep::analysis {
namespace {

using results::Sample;
using Rule = bool (*)(const Sample& base, const Sample& head);

bool share_fact(const Sample& base, const Sample& head, const char* name) {
  const std::string value = results::facts_of(base)[name];
  return base.config_key.empty() && !value.empty() && value == results::facts_of(head)[name];
}

/// The surest first.
constexpr std::array<Rule, 5> rules = {
    [](const Sample& base, const Sample& head) {
      return base.config_key == head.config_key && base.launch_hash == head.launch_hash;
    },
    [](const Sample& base, const Sample& head) {
      return base.config_key == head.config_key && !base.config_key.empty();
    },
    [](const Sample& base, const Sample& head) { return base.launch_hash == head.launch_hash; },
    [](const Sample& base, const Sample& head) {
      return share_fact(base, head, "recipe_fingerprint");
    },
    [](const Sample& base, const Sample& head) { return share_fact(base, head, "image"); }};

/// Null unless just one is left once the config keys of older runs are set aside.
const Repeats* sole_newest(std::vector<const Repeats*> candidates) {
  if (candidates.empty()) {
    return nullptr;
  }
  const std::string& newest = candidates.front()->typical().run;
  std::erase_if(candidates, [&](const Repeats* other) {
    return other->typical().run != newest && !other->typical().config_key.empty();
  });
  return candidates.size() == 1 ? candidates.front() : nullptr;
}

struct PointLaunches {
  std::vector<const Repeats*> base;
  std::vector<Pair*> head;
};

void pair_launches(const PointLaunches& point) {
  std::vector<const Repeats*> free = point.base;
  const bool has_choice = point.base.size() > 1 || point.head.size() > 1;
  for (const Rule rule : std::span(rules).first(has_choice ? rules.size() : 0)) {
    for (Pair* pair : point.head) {
      if (pair->base != nullptr) {
        continue;
      }
      std::vector<const Repeats*> candidates = free;
      std::erase_if(candidates, [&](const Repeats* base) {
        return !rule(base->typical(), pair->head->typical());
      });
      pair->base = sole_newest(candidates);
      std::erase(free, pair->base);
    }
  }
  for (Pair* pair : point.head) {
    // Beside another config key, a key that is left over is a new config, not a renamed one.
    const bool has_key = !pair->head->typical().config_key.empty();
    if (pair->base == nullptr && (point.head.size() == 1 || !has_key)) {
      pair->base = sole_newest(free.empty() ? point.base : free);
    }
  }
}

}  // namespace

const Sample& Repeats::typical() const {
  const auto valid = std::ranges::find_if(samples, &Sample::valid);
  return valid == samples.end() ? *samples.front() : **valid;
}

std::vector<Repeats> repeats_of(std::span<const Sample> samples) {
  using Config = std::array<std::string_view, 3>;
  const auto config_of = [](const Sample& sample) {
    return Config{sample.key, sample.config_key, sample.run};
  };
  // A job that failed early has only a part of its launch on record.
  std::map<Config, std::string_view> launch_of_config;
  for (const bool failed : {false, true}) {
    for (const Sample& sample : samples) {
      if (!sample.config_key.empty() && (sample.status == results::Status::failed) == failed) {
        launch_of_config.emplace(config_of(sample), sample.launch_hash);
      }
    }
  }
  std::vector<Repeats> all;
  std::map<std::pair<Config, std::string_view>, std::size_t> places;
  for (const Sample& sample : samples) {
    if (sample.valid() && !sample.metrics["tput_per_gpu"]) {
      continue;
    }
    const bool borrows = !sample.config_key.empty() && sample.status == results::Status::failed;
    const std::string_view launch =
        borrows ? launch_of_config.at(config_of(sample)) : std::string_view(sample.launch_hash);
    const auto [place, is_new] = places.emplace(std::pair(config_of(sample), launch), all.size());
    (is_new ? all.emplace_back() : all[place->second]).samples.push_back(&sample);
  }
  return all;
}

std::vector<Pair> pair_up(std::span<const Repeats> base, std::span<const Repeats> head) {
  auto pairs = to_vector(head, [](const Repeats& repeats) { return Pair{.head = &repeats}; });
  std::unordered_map<std::string_view, PointLaunches> points;
  for (Pair& pair : pairs) {
    points[pair.head->typical().key].head.push_back(&pair);
  }
  for (const Repeats& repeats : base) {
    points[repeats.typical().key].base.push_back(&repeats);
  }
  for (const auto& [key, point] : points) {
    pair_launches(point);
  }

  const auto paired = to_set(pairs, &Pair::base);
  for (const Repeats& repeats : base) {
    if (!paired.contains(&repeats)) {
      pairs.push_back({.base = &repeats});
    }
  }
  return pairs;
}

}  // namespace infersweep::analysis
