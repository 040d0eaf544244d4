#include "ci/pairing.hpp"

#include <utility>

#include <fmt/core.h>

#include "results/point.hpp"

namespace infersweep::ci {
namespace {

using Likeness = std::string (*)(const Spot&);

std::string as_it_is(const Spot& spot) {
  return spot.id();
}

std::string without_settings(const Spot& spot) {
  return Spot{spot.config_key, spot.identity}.id();
}

std::string without_key(const Spot& spot) {
  return Spot{"", spot.identity, spot.settings}.id();
}

std::string without_variant(const Spot& spot) {
  results::Point point = results::read_point(spot.identity);
  point.variant.clear();
  return Spot{spot.config_key, results::identity_of(point), spot.settings}.id();
}

void pair_by(Likeness likeness, const std::vector<Point*>& points, std::vector<const Spot*>& free) {
  std::multimap<std::string, const Spot**> alike;
  for (const Spot*& spot : free) {
    alike.emplace(likeness(*spot), &spot);
  }
  for (Point* point : points) {
    if (!point->base.config_key.empty() || alike.empty()) {
      continue;
    }
    const std::string wanted = likeness(point->head);
    if (const auto found = alike.lower_bound(wanted);
        found != alike.end() && found->first == wanted) {
      point->base = *std::exchange(*found->second, nullptr);
      alike.erase(found);
    }
  }
  std::erase(free, nullptr);
}

}  // namespace

Pairing pair_launches(const std::vector<Launch>& head, const std::vector<Launch>& base) {
  Pairing pairing;
  std::vector<Point*> points;
  std::map<std::string, int> twins;
  for (const Launch& launch : head) {
    const auto [place, is_new] = pairing.points.try_emplace(
        launch.spot.id(),
        Point{.head = launch.spot, .name = launch.spot.config_key, .launch = launch.hash});
    if (is_new) {
      const int number = ++twins[without_settings(launch.spot)];
      place->second.name += number == 1 ? "" : fmt::format(" #{}", number);
      points.push_back(&place->second);
    }
  }
  std::vector<const Spot*> free;
  std::map<std::string, std::set<std::string>> hashes_of_config;
  for (const Launch& launch : base) {
    hashes_of_config[launch.spot.config_key].insert(launch.hash);
    if (pairing.base_launches.try_emplace(launch.spot.id(), launch.hash).second) {
      free.push_back(&launch.spot);
    }
  }
  for (const Likeness likeness : {as_it_is, without_settings, without_key, without_variant}) {
    pair_by(likeness, points, free);
  }
  for (const Point* point : points) {
    const auto earlier = hashes_of_config.find(point->head.config_key);
    const bool has_changed =
        point->base.config_key.empty()
            ? earlier != hashes_of_config.end() && !earlier->second.contains(point->launch)
            : pairing.base_launches.at(point->base.id()) != point->launch;
    if (has_changed) {
      pairing.changed_configs.insert(point->head.config_key);
    }
  }
  return pairing;
}

}  // namespace infersweep::ci
