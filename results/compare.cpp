#include "results/compare.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "base/json.hpp"
#include "base/statistics.hpp"

namespace infersweep::results {
namespace {

using Samples = std::vector<const Sample*>;

struct Pair {
  Samples base;
  Samples head;
};

void add_shared_identities(std::span<const Sample> run, std::set<std::string>& shared) {
  std::map<std::string, std::string> first_keys;
  for (const Sample& sample : run) {
    if (first_keys.emplace(sample.identity, sample.config_key).first->second != sample.config_key) {
      shared.insert(sample.identity);
    }
  }
}

std::vector<Pair> pair_samples(std::span<const Sample> base, std::span<const Sample> head) {
  std::set<std::string> shared;
  add_shared_identities(base, shared);
  add_shared_identities(head, shared);

  std::vector<Pair> pairs;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  const auto pair_of = [&](const Sample& sample) -> Pair& {
    const std::string key = shared.contains(sample.identity) ? sample.config_key : "";
    const auto [position, is_new] =
        positions.emplace(std::pair(sample.identity, key), pairs.size());
    return is_new ? pairs.emplace_back() : pairs[position->second];
  };
  for (const Sample& sample : head) {
    pair_of(sample).head.push_back(&sample);
  }
  for (const Sample& sample : base) {
    pair_of(sample).base.push_back(&sample);
  }
  return pairs;
}

bool is_valid(const Sample* sample) {
  return sample->status == Status::ok;
}

Side summarise(const Samples& samples) {
  Side side;
  std::map<std::string, std::vector<double>> values;
  for (const Sample* sample : samples) {
    if (side.reason.empty()) {
      side.reason = sample->reason;
    }
    if (!is_valid(sample)) {
      ++side.other_samples;
      continue;
    }
    ++side.valid_samples;
    const JsonField row = JsonField::parse(sample->aggregate, "a stored row");
    for (const std::string& metric : compared_metrics()) {
      if (row[metric].present()) {
        values[metric].push_back(row[metric].number(0, std::numeric_limits<double>::max()));
      }
    }
  }
  for (auto& [metric, series] : values) {
    std::ranges::sort(series);
    side.metrics[metric] = percentile(series, 50);
  }
  return side;
}

/// The facts about a launch that bear on its figures, by dotted name.
std::map<std::string, std::string> facts_of(const Sample& sample) {
  const JsonField provenance = JsonField::parse(sample.provenance, "stored provenance");
  std::map<std::string, std::string> facts;
  const auto add = [&](const std::string& name, const JsonField& value) {
    facts[name] = value.is_string() ? value.string() : value.text();
  };
  add("image", JsonField::parse(sample.aggregate, "a stored row")["image"]);
  add("infersweep", provenance["infersweep"]);
  add("model_revision", provenance["model_revision"]);
  for (const std::string group : {"machine", "engine", "load"}) {
    for (const std::string& key : provenance[group].keys()) {
      add(std::string(group).append(".").append(key), provenance[group][key]);
    }
  }
  return facts;
}

std::vector<Difference> find_differences(const Sample& base, const Sample& head) {
  const std::map<std::string, std::string> base_facts = facts_of(base);
  std::vector<Difference> differences;
  for (const auto& [name, value] : facts_of(head)) {
    if (base_facts.contains(name) && base_facts.at(name) != value) {
      differences.push_back({name, base_facts.at(name), value});
    }
  }
  return differences;
}

Comparison compare_pair(const Pair& pair) {
  const Sample& any = pair.head.empty() ? *pair.base.front() : *pair.head.front();
  Comparison result{.identity = any.identity,
                    .config_key = any.config_key,
                    .base = summarise(pair.base),
                    .head = summarise(pair.head)};
  if (pair.head.empty()) {
    result.verdict = Verdict::missing;
  } else if (result.head.valid_samples == 0) {
    result.verdict = Verdict::failed;
  } else if (result.base.valid_samples == 0) {
    result.verdict = Verdict::added;
  } else {
    result.differences = find_differences(**std::ranges::find_if(pair.base, is_valid),
                                          **std::ranges::find_if(pair.head, is_valid));
  }
  return result;
}

}  // namespace

const char* name_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::added:
      return "new";
    case Verdict::missing:
      return "missing";
    case Verdict::failed:
      return "failed";
    case Verdict::inconclusive:
      break;
  }
  return "inconclusive";
}

const std::vector<std::string>& compared_metrics() {
  static const std::vector<std::string> metrics = {
      "tput_per_gpu", "output_tput_per_gpu", "median_ttft",   "p90_ttft",
      "p99_ttft",     "p99.9_ttft",          "median_intvty", "p90_intvty",
      "p99_intvty",   "p99.9_intvty",        "median_e2el",   "p90_e2el",
      "p99_e2el",     "p99.9_e2el"};
  return metrics;
}

std::vector<Comparison> compare(std::span<const Sample> base, std::span<const Sample> head) {
  std::vector<Comparison> comparisons;
  for (const Pair& pair : pair_samples(base, head)) {
    comparisons.push_back(compare_pair(pair));
  }
  return comparisons;
}

}  // namespace infersweep::results
