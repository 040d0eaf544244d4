#include "matrix/evals.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "matrix/row_json.hpp"

namespace infersweep::matrix {
namespace {

/// An eval at a lower concurrency would take too long.
constexpr int least_concurrency = 16;

using Group = std::vector<Row*>;

bool may_be_evaluated(const Row& row) {
  return row.curve->scenario.is_agentic() || row.curve->scenario.tag() == "8k1k";
}

/// Sorted.
std::vector<int> eligible_concurrencies(const Row& row) {
  std::vector<int> values = row.concurrencies;
  std::erase_if(values, [](int value) { return value < least_concurrency; });
  std::ranges::sort(values);
  return values;
}

void sort_distinct(std::vector<int>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

/// Gathers rows into groups. The rows of one curve and runner need their key made only once.
class Groups {
 public:
  using KeyOf = std::string (*)(const Row&);

  explicit Groups(KeyOf key_of) : key_of_(key_of) {}

  void add(Row& row) {
    Group*& group = of_curve_[{row.curve, row.runner}];
    if (group == nullptr) {
      group = &by_key_[key_of_(row)];
    }
    group->push_back(&row);
  }

  [[nodiscard]] const std::map<std::string, Group>& by_key() const { return by_key_; }

 private:
  KeyOf key_of_;
  std::map<std::string, Group> by_key_;
  std::map<std::pair<const Curve*, std::string_view>, Group*> of_curve_;
};

/// No field holds a line break.
std::string eval_group_of(const Row& row) {
  const Config& config = *row.config;
  const Curve& curve = *row.curve;
  if (config.multinode && config.dialect == Dialect::august) {
    return topology_key(row);
  }
  std::string key = fmt::format("{}\n{}\n{}\n{}\n{}", config.multinode, config.setup.model,
                                row.runner, config.setup.framework, config.setup.precision);
  if (!curve.scenario.is_agentic()) {
    key += fmt::format("\n{} {} {} {}", curve.topology.spec_decoding, curve.topology.dp_attention,
                       curve.prefill.topology.dp_attention, curve.decode.topology.dp_attention);
  }
  return key;
}

void mark_highest_and_median(const Group& group) {
  std::vector<int> values;
  for (const Row* row : group) {
    if (row->concurrencies.front() >= least_concurrency) {
      values.push_back(row->concurrencies.front());
    }
  }
  if (values.empty()) {
    return;
  }
  sort_distinct(values);
  for (Row* row : group) {
    const int value = row->concurrencies.front();
    row->run_eval = value == values.back() || value == values[values.size() / 2];
  }
}

void mark_highest(const Group& group) {
  Row& row = **std::ranges::max_element(
      group, {}, [](const Row* each) { return std::ranges::max(each->concurrencies); });
  if (!row.config->multinode) {
    row.run_eval = true;
  } else if (const std::vector<int> values = eligible_concurrencies(row); !values.empty()) {
    row.run_eval = true;
    row.eval_concurrency =
        row.config->dialect == Dialect::april ? values[values.size() / 2] : values.back();
  }
}

void mark_some(std::vector<Row>& rows, bool agentic_too) {
  Groups groups(eval_group_of);
  for (Row& row : rows) {
    row.run_eval = false;
    if (may_be_evaluated(row) && (agentic_too || !row.curve->scenario.is_agentic())) {
      groups.add(row);
    }
  }
  for (const auto& [key, group] : groups.by_key()) {
    if (group.front()->config->multinode || group.front()->curve->scenario.is_agentic()) {
      mark_highest(group);
    } else {
      mark_highest_and_median(group);
    }
  }
}

void fold_into_first(const Group& group) {
  std::vector<int> values;
  for (Row* row : group) {
    values.insert(values.end(), row->concurrencies.begin(), row->concurrencies.end());
    row->run_eval = row == group.front();
  }
  sort_distinct(values);
  Row& first = *group.front();
  first.evals_all_concurrencies = !first.curve->scenario.is_agentic();
  first.eval_concurrency =
      first.curve->scenario.is_agentic() ? std::optional(values.back()) : std::nullopt;
  first.concurrencies = std::move(values);
}

void mark_all(std::vector<Row>& rows) {
  Groups groups(topology_key);
  for (Row& row : rows) {
    row.run_eval = may_be_evaluated(row);
    if (*row.run_eval && row.config->multinode) {
      groups.add(row);
    }
  }
  for (const auto& [key, group] : groups.by_key()) {
    fold_into_first(group);
  }
}

}  // namespace

void select_evals(std::vector<Row>& rows, Evals evals) {
  if (evals == Evals::all_only) {
    mark_all(rows);
  } else if (evals != Evals::none) {
    mark_some(rows, /*agentic_too=*/evals == Evals::some_only);
  }
  if (evals == Evals::some_only || evals == Evals::all_only) {
    std::erase_if(rows, [](const Row& row) { return !*row.run_eval; });
    for (Row& row : rows) {
      row.eval_only = true;
    }
  }
}

}  // namespace infersweep::matrix
