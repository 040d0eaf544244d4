#include "analysis/point_filter.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::analysis {
namespace {

bool accepts(const PointFilter& filter, const results::Sample& sample) {
  const auto allows = [](const auto& wanted, const auto& value) {
    return wanted.empty() || std::ranges::find(wanted, value) != wanted.end();
  };
  const auto matches_key = [&](const std::string& pattern) {
    return pattern == sample.config_key || matches_wildcards(pattern, sample.config_key);
  };
  const results::Point point = canonical(sample.point);
  return allows(filter.ids, results::short_id_of(sample.key)) &&
         allows(filter.length_tags, point.workload.scenario.tag()) &&
         allows(filter.concurrencies, point.concurrency) &&
         allows(filter.variants, point.variant) &&
         (filter.config_keys.empty() || std::ranges::any_of(filter.config_keys, matches_key));
}

}  // namespace

std::vector<results::Sample> filtered(std::vector<results::Sample> samples,
                                      const PointFilter& filter) {
  constexpr std::size_t most_named = 20;
  const auto is_accepted = [&](const results::Sample& sample) { return accepts(filter, sample); };
  if (samples.empty()) {
    fail("there are no samples to choose from");
  }
  if (std::ranges::none_of(samples, is_accepted)) {
    std::set<std::string> offers;
    for (std::size_t index = 0; index < samples.size() && offers.size() < most_named; ++index) {
      const results::Sample& sample = samples[index];
      offers.insert(printable(fmt::format("  {}  {}  {}", results::short_id_of(sample.key),
                                          describe_point(sample.point), sample.config_key)));
    }
    fail("the filters leave no point; among the points there are\n{}",
         join({offers.begin(), offers.end()}, "\n"));
  }
  std::erase_if(samples, std::not_fn(is_accepted));
  return samples;
}

}  // namespace infersweep::analysis
