#include "ci/sharding.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"

namespace infersweep::ci {
namespace {

/// A launch, or the launches of a shard.
struct Load {
  std::vector<const Candidate*> points;
  double cost = 0;
};

/// The launches of one bucket and label.
struct Pool {
  std::vector<Load> launches;
  std::map<std::uint64_t, std::size_t> places;
  std::size_t shards = 1;
  std::size_t most_shards = max_shards;

  void add(const Candidate& candidate) {
    const std::size_t place =
        places.try_emplace(candidate.launch_hash, launches.size()).first->second;
    launches.resize(std::max(launches.size(), place + 1));
    launches[place].points.push_back(&candidate);
    launches[place].cost += candidate.cost;
  }

  /// How much a further shard would help.
  [[nodiscard]] double crowding() const {
    return shards == most_shards
               ? 0
               : static_cast<double>(launches.size()) / static_cast<double>(shards);
  }

  /// The dearest first, each to the shard that has least.
  [[nodiscard]] std::vector<Load> dealt_out() const {
    if (shards == launches.size()) {
      return launches;
    }
    std::vector<Load> sorted = launches;
    std::ranges::stable_sort(sorted, std::greater(), &Load::cost);
    std::vector<Load> loads(shards);
    for (const Load& launch : sorted) {
      Load& least = *std::ranges::min_element(
          loads, {}, [](const Load& load) { return std::pair(load.cost, load.points.size()); });
      least.points.insert(least.points.end(), launch.points.begin(), launch.points.end());
      least.cost += launch.cost;
    }
    return loads;
  }
};

/// Finds the labels that have too many launches for their runners, and moves each one's launches
/// into a single bucket, since shards of two buckets would wait for each other. The canary runs
/// before them, and the evals run afterwards. Returns those labels.
std::set<std::string> merge_crowded_labels(std::vector<Candidate>& candidates) {
  std::map<std::string, std::set<std::pair<std::string, std::uint64_t>>> launches;
  for (const Candidate& candidate : candidates) {
    launches[candidate.label].emplace(candidate.bucket, candidate.launch_hash);
  }
  std::set<std::string> crowded;
  std::map<std::pair<std::string, bool>, std::string> first_buckets;
  for (Candidate& candidate : candidates) {
    if (candidate.runners > 0 && candidate.bucket != "canary" &&
        launches.at(candidate.label).size() > max_queued_launches * candidate.runners) {
      crowded.insert(candidate.label);
      const std::pair stage(candidate.label, candidate.bucket.ends_with("eval"));
      candidate.bucket = first_buckets.try_emplace(stage, candidate.bucket).first->second;
    }
  }
  return crowded;
}

Shard shard_of(const Load& load, std::size_t number) {
  constexpr std::size_t longest_title = 90;
  const Candidate& first = *load.points.front();
  const std::size_t others = load.points.size() - 1;
  Shard shard{.id = fmt::format("{}-{:03}", first.bucket, number),
              .bucket = first.bucket,
              .title = printable(first.title, longest_title) +
                       (others == 0 ? "" : fmt::format(" and {} more", others)),
              .label = first.label};
  for (const Candidate* candidate : load.points) {
    shard.points.push_back(candidate->point);
  }
  return shard;
}

}  // namespace

std::vector<Shard> make_shards(std::vector<Candidate> candidates) {
  const std::set<std::string> crowded = merge_crowded_labels(candidates);
  std::map<std::pair<std::ptrdiff_t, std::string>, Pool> pools;
  for (const Candidate& candidate : candidates) {
    Pool& pool =
        pools[{std::ranges::find(buckets, candidate.bucket) - buckets.begin(), candidate.label}];
    pool.add(candidate);
    pool.most_shards = crowded.contains(candidate.label) ? candidate.runners : max_shards;
  }
  if (pools.size() > max_shards) {
    fail(
        "the sweep has {} pairs of a bucket and a runner label, and at most {} fit into a workflow",
        pools.size(), max_shards);
  }
  for (std::size_t count = pools.size(); count > 0 && count < max_shards; ++count) {
    Pool& fullest = std::ranges::max_element(pools, {}, [](const auto& named) {
                      return named.second.crowding();
                    })->second;
    fullest.shards = std::min({fullest.shards + 1, fullest.launches.size(), fullest.most_shards});
  }
  std::vector<Shard> shards;
  for (const auto& named : pools) {
    for (const Load& load : named.second.dealt_out()) {
      shards.push_back(shard_of(load, shards.size() + 1));
    }
  }
  return shards;
}

std::string matrix_of(const std::vector<Shard>& shards, const std::string& bucket) {
  Json items = Json::array();
  for (const Shard& shard : shards) {
    if (shard.bucket == bucket) {
      const Json runs_on = shard.hosted_on.empty() ? Json::array({"self-hosted", shard.label})
                                                   : Json::array({shard.hosted_on});
      items.push_back({{"id", shard.id}, {"title", shard.title}, {"runs-on", to_text(runs_on)}});
    }
  }
  return to_text(items);
}

}  // namespace infersweep::ci
