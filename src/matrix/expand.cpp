#include "matrix/expand.hpp"

#include <algorithm>
#include <set>

#include <fnmatch.h>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"

namespace infersweep::matrix {
namespace {

template <class Value>
bool passes(const std::vector<Value>& filter, const Value& value) {
  return filter.empty() || std::ranges::find(filter, value) != filter.end();
}

bool key_matches(const std::string& pattern, const std::string& key) {
  if (pattern.find_first_of("*?") == std::string::npos) {
    return pattern == key;
  }
  return fnmatch(pattern.c_str(), key.c_str(), FNM_NOESCAPE) == 0;
}

[[noreturn]] void fail_unmatched(const std::string& pattern, const std::vector<Config>& configs) {
  std::vector<std::string> keys;
  keys.reserve(configs.size());
  for (const Config& config : configs) {
    keys.push_back(config.setup.config_key);
  }
  const std::string advice = suggestion(pattern, keys);
  fail("no config key matches '{}'{}", printable(pattern),
       advice.empty() ? "; the keys are " + printable(join(keys, ", "), 400) : advice);
}

/// Pattern by pattern, and in the files' order within one.
std::vector<const Config*> select_configs(const std::vector<Config>& configs,
                                          const std::vector<std::string>& patterns) {
  std::vector<const Config*> selected;
  std::set<const Config*> seen;
  for (const std::string& pattern : patterns.empty() ? std::vector<std::string>{"*"} : patterns) {
    bool matched = false;
    for (const Config& config : configs) {
      if (!key_matches(pattern, config.setup.config_key)) {
        continue;
      }
      matched = true;
      if (seen.insert(&config).second) {
        selected.push_back(&config);
      }
    }
    if (!matched) {
      fail_unmatched(pattern, configs);
    }
  }
  return selected;
}

void add_curve(const Setup& setup, const Curve& curve, const Filters& filters, Matrix& matrix) {
  const bool is_agentic = curve.kind == Curve::Kind::agentic;
  if (!is_agentic && !passes(filters.length_tags, curve.lengths.tag())) {
    return;
  }
  for (const int concurrency : curve.concurrencies) {
    if (!passes(filters.concurrencies, concurrency)) {
      continue;
    }
    if (curve.kind != Curve::Kind::single_node) {
      matrix.skipped.push_back(fmt::format("{}: {}: this version cannot run {} points",
                                           curve.location, setup.config_key,
                                           is_agentic ? "agentic" : "multi-node"));
      return;
    }
    if (matrix.jobs.size() == max_jobs) {
      fail("{}: the matrix passes its limit of {} jobs here", curve.location, max_jobs);
    }
    matrix.jobs.push_back({setup, curve.topology, curve.lengths, concurrency});
  }
}

[[noreturn]] void fail_empty(const std::vector<const Config*>& selected) {
  std::set<std::string> offers;
  for (const Config* config : selected) {
    for (const Curve& curve : config->curves) {
      std::string offer = curve.kind == Curve::Kind::agentic ? "agentic" : curve.lengths.tag();
      offer += " at conc";
      for (const int concurrency : curve.concurrencies) {
        offer += fmt::format(" {}", concurrency);
      }
      offers.insert(offer);
    }
  }
  fail("the filters leave no job; the selected configs have {}",
       printable(join({offers.begin(), offers.end()}, "; "), 400));
}

}  // namespace

Matrix expand(const std::vector<Config>& configs, const Filters& filters) {
  const std::vector<const Config*> selected = select_configs(configs, filters.config_keys);
  Matrix matrix;
  for (const Config* config : selected) {
    for (const Curve& curve : config->curves) {
      add_curve(config->setup, curve, filters, matrix);
    }
  }
  if (matrix.jobs.empty() && matrix.skipped.empty()) {
    fail_empty(selected);
  }
  return matrix;
}

}  // namespace infersweep::matrix
