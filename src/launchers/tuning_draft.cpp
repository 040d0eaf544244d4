#include "launchers/tuning_draft.hpp"

#include <algorithm>
#include <ranges>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "launchers/conditions.hpp"
#include "launchers/value_shape.hpp"

namespace infersweep::launchers {
namespace {

/// A template, and the points whose value it gives.
struct Candidate {
  std::string text;
  PointSet fits;
};

bool counts_requests(const Key& key) {
  return key.section == Section::load && is_among(key.path.front(), {"num-prompts", "num-warmups"});
}

/// A load's options take no expressions, but a count may be a multiple of the concurrency.
std::optional<std::string> as_load_option(const std::string& text) {
  if (text == "${conc}") {
    return "1x";
  }
  const std::string factor = replace_all(replace_all(text, " * conc}", ""), "${", "");
  return parse_integer(factor) ? std::optional(factor + (factor == text ? "" : "x")) : std::nullopt;
}

/// Finds few templates that between them give one key's value at every point.
class KeyFitter {
 public:
  /// `values` has null for each point without the key. `real` leaves out the probes.
  KeyFitter(const Key& key, std::span<const Point> points, std::vector<const std::string*> values,
            PointSet real)
      : key_(key), points_(points), values_(std::move(values)), real_(std::move(real)) {
    for (const std::string* value : values_) {
      shapes_.emplace_back(value == nullptr ? "" : *value, key.section == Section::yaml);
    }
  }

  std::vector<Candidate> fit() {
    PointSet left = where([&](std::size_t index) { return values_[index] != nullptr; }) & real_;
    const bool takes_formulas =
        counts_requests(key_) || key_.section == Section::flags || key_.section == Section::yaml ||
        key_.section == Section::environment || key_.section == Section::files;
    for (auto first = left.find_first(); first != PointSet::npos; first = left.find_next(first)) {
      add_constant(first, takes_formulas && key_.section != Section::load);
      if (takes_formulas && !shapes_[first].numbers().empty()) {
        add_formulas_around(first);
      }
    }
    std::vector<Candidate> chosen;
    for (; left.any(); left -= chosen.back().fits) {
      chosen.push_back(std::ranges::max(candidates_, {}, [&](const Candidate& each) {
        const PointSet probes = where([&](std::size_t index) {
          return !real_[index] && left[points_[index].origin] && each.fits[points_[index].origin];
        });
        return std::tuple((each.fits & left).count(), (each.fits & probes).count(),
                          -std::ssize(each.text));
      }));
    }
    return chosen;
  }

 private:
  template <class Test>
  [[nodiscard]] PointSet where(const Test& test) const {
    PointSet found(points_.size());
    for (std::size_t index = 0; index < points_.size(); ++index) {
      found[index] = test(index);
    }
    return found;
  }

  void add_constant(std::size_t first, bool may_shorten) {
    const auto constants = to_vector(shapes_[first].numbers(),
                                     [](std::int64_t number) { return Formula{.offset = number}; });
    candidates_.push_back({may_shorten ? shapes_[first].template_with(constants) : *values_[first],
                           where([&](std::size_t index) {
                             return values_[index] != nullptr && *values_[index] == *values_[first];
                           })});
  }

  /// A script may have one formula for all its points, or one for each branch.
  void add_formulas_around(std::size_t first) {
    const PointSet alike = where([&](std::size_t index) {
      return values_[index] != nullptr && shapes_[index].is_like(shapes_[first]);
    });
    for (const Words& facts :
         {Words(), Words{"dp-attn"}, Words{"kv-offload-backend"}, Words{"lengths"}, Words{"tp"},
          Words{"dp-attn", "ep", "tp", "lengths", "kv-offload-backend"}}) {
      const PointSet branch = alike & where([&](std::size_t index) {
                                const Point& point =
                                    points_[real_[index] ? index : points_[index].origin];
                                return std::ranges::all_of(facts, [&](const std::string& fact) {
                                  return point.text(fact) == points_[first].text(fact);
                                });
                              });
      if (tried_.insert(branch).second) {
        add_formulas_for(branch, shapes_[first]);
      }
    }
  }

  /// A number may equal `ep` at every point and yet not follow it. A probe of the concurrency
  /// proves nothing, since it often crosses a threshold.
  [[nodiscard]] bool is_disproved(const Formula& formula, const PointSet& branch,
                                  std::size_t slot) const {
    return (branch & where([&](std::size_t index) {
              const Point& probe = points_[index];
              return branch[index] && probe.is_probe && probe.varied != "conc" &&
                     formula.value_at(Sizes::of(probe)) != shapes_[index].numbers()[slot] &&
                     contains(formula.expression(), probe.varied);
            }))
        .any();
  }

  void add_formulas_for(const PointSet& branch, const ValueShape& shape) {
    std::vector<Formula> formulas;
    for (std::size_t slot = 0; slot < shape.numbers().size(); ++slot) {
      std::vector<Observation> observations;
      for (auto index = branch.find_first(); index != PointSet::npos;
           index = branch.find_next(index)) {
        observations.push_back(
            {Sizes::of(points_[index]), shapes_[index].numbers()[slot], !real_[index]});
      }
      const std::optional<Formula> formula = fit_formula(observations);
      if (!formula || is_disproved(*formula, branch, slot)) {
        return;
      }
      formulas.push_back(*formula);
    }
    const std::string text = shape.template_with(formulas);
    if (const auto written = counts_requests(key_) ? as_load_option(text) : text) {
      candidates_.push_back({*written, where([&](std::size_t index) {
                               const Sizes sizes = Sizes::of(points_[index]);
                               return values_[index] != nullptr &&
                                      *values_[index] == shape.value_with(to_vector(
                                                             formulas, [&](const Formula& formula) {
                                                               return formula.value_at(sizes);
                                                             }));
                             })});
    }
  }

  const Key& key_;
  std::span<const Point> points_;
  std::vector<const std::string*> values_;
  PointSet real_;
  std::vector<ValueShape> shapes_;
  std::set<PointSet> tried_;
  std::vector<Candidate> candidates_;
};

class Drafter {
 public:
  explicit Drafter(const Script& script)
      : points_(script.points), finder_(points_), real_(points_.size()), launched_(points_.size()) {
    for (std::size_t index = 0; index < points_.size(); ++index) {
      real_[index] = !points_[index].is_probe;
      launched_[index] = points_[index].launch.has_value();
    }
  }

  TuningDraft draft() {
    draft_.layers.push_back({engine_name});
    add_refusals();
    for (const Key& key : keys_in_order()) {
      const PointSet running = points_with({key.process, Section::command});
      if (key.section == Section::command && key.process != engine_name) {
        draft_.processes.emplace_back(key.process,
                                      condition(running, launched_ - running).expression);
      }
      // A job that verifies its drafts may be measured too, though the script only ran its eval.
      PointSet relevant = running;
      for (std::size_t index = 0; index < points_.size() && key.section == Section::load; ++index) {
        relevant[index] = relevant[index] && !points_[index].job.eval_only;
      }
      add_key(key, relevant);
    }
    // Beyond the points that were seen, a test of the concurrency alone gives way to any other.
    std::ranges::stable_sort(draft_.layers, {}, [](const DraftLayer& layer) {
      const bool is_of_concurrency =
          layer.when.starts_with("conc ") && !contains(layer.when, " and ");
      return std::pair(!layer.when.empty(), !is_of_concurrency);
    });
    return std::move(draft_);
  }

 private:
  [[nodiscard]] std::vector<Key> keys_in_order() const {
    std::vector<Key> keys;
    std::set<Key> known;
    for (const Point& point : points_) {
      for (const Setting& setting :
           point.launch && !point.is_probe ? point.launch->settings : std::vector<Setting>()) {
        if (known.insert(setting.key).second) {
          keys.push_back(setting.key);
        }
      }
    }
    return keys;
  }

  [[nodiscard]] PointSet points_with(const Key& key) const {
    PointSet found(points_.size());
    for (std::size_t index = 0; index < points_.size(); ++index) {
      const std::optional<Launch>& launch = points_[index].launch;
      found[index] = launch && launch->find(key) != nullptr;
    }
    return found;
  }

  const FoundCondition& condition(const PointSet& wanted, const PointSet& unwanted) {
    const auto [found, is_new] = conditions_.try_emplace({wanted, unwanted});
    if (is_new) {
      found->second = finder_.find(wanted, unwanted);
    }
    return found->second;
  }

  void add(const std::string& when, Setting setting) {
    auto layer = std::ranges::find_if(draft_.layers, [&](const DraftLayer& each) {
      return each.process == setting.key.process && each.when == when;
    });
    if (layer == draft_.layers.end()) {
      layer = draft_.layers.insert(layer, {setting.key.process, when});
    }
    layer->settings.push_back(std::move(setting));
  }

  void add_refusals() {
    std::map<std::string, PointSet> failures;
    for (std::size_t index = 0; index < points_.size(); ++index) {
      if (real_[index] && !launched_[index]) {
        failures.try_emplace(points_[index].failure, points_.size()).first->second.set(index);
      }
    }
    for (const auto& [reason, points] : failures) {
      add(condition(points, real_ - points).expression,
          {{engine_name, Section::refuse},
           as_template("the import could not follow its script: " + reason)});
    }
  }

  void add_key(const Key& key, const PointSet& relevant) {
    std::vector<const std::string*> values(points_.size());
    for (std::size_t index = 0; index < points_.size(); ++index) {
      const std::optional<Launch>& launch = points_[index].launch;
      values[index] = relevant[index] && launch ? launch->find(key) : nullptr;
    }
    const std::vector<Candidate> candidates = KeyFitter(key, points_, values, real_).fit();
    // Set-up commands add up, so none can be a default that another replaces.
    const bool has_default = (relevant & real_).is_subset_of(points_with(key)) &&
                             (key.section != Section::setup || candidates.size() == 1);
    Words best;
    double least = INFINITY;
    for (std::size_t usual = 0; usual < (has_default ? candidates.size() : 1); ++usual) {
      PointSet settled = has_default ? candidates[usual].fits : PointSet(points_.size());
      Words conditions;
      double cost = 0;
      for (const Candidate& candidate : candidates) {
        const PointSet wanted = candidate.fits - settled;
        const bool is_default = has_default && &candidate == &candidates[usual];
        const FoundCondition& found = condition(wanted, relevant - candidate.fits);
        conditions.push_back(is_default || wanted.intersects(real_) ? found.expression : "false");
        cost += found.cost;
        settled |= candidate.fits;
      }
      if (cost < least) {
        least = cost;
        best = std::move(conditions);
      }
    }
    for (std::size_t index = 0; index < candidates.size(); ++index) {
      const std::string& text = candidates[index].text;
      const bool is_usual_count = counts_requests(key) && best[index].empty() &&
                                  text == (key.path.front() == "num-prompts" ? "10x" : "2x") &&
                                  !points_.front().job.scenario.is_agentic();
      if (best[index] != "false" && !is_usual_count) {
        add(best[index], {key, text});
      }
    }
  }

  std::span<const Point> points_;
  ConditionFinder finder_;
  PointSet real_;
  PointSet launched_;
  std::map<std::pair<PointSet, PointSet>, FoundCondition> conditions_;
  TuningDraft draft_;
};

bool is_inheritable(const Setting& setting) {
  return setting.key.process == engine_name &&
         (setting.key.section == Section::environment || setting.key.section == Section::setup);
}

/// A router is started from the engine's shell, and so as a rule has all that the engine has.
void let_router_inherit(Script& script) {
  std::vector<std::pair<Launch*, Key>> repeats;
  for (Point& point : script.points) {
    if (!point.launch || point.launch->find({router_name, Section::command}) == nullptr) {
      continue;
    }
    for (const Setting& setting : point.launch->settings | std::views::filter(is_inheritable)) {
      const Key key{router_name, setting.key.section, setting.key.path};
      const std::string* value = point.launch->find(key);
      if (value == nullptr || *value != setting.value) {
        return;
      }
      repeats.emplace_back(&*point.launch, key);
    }
  }
  for (const auto& [launch, key] : repeats) {
    launch->erase(key);
  }
  for (Point& point : script.points) {
    if (!repeats.empty() && point.launch &&
        point.launch->find({router_name, Section::command}) != nullptr) {
      point.launch->set({router_name, Section::inherits}, "");
    }
  }
}

}  // namespace

TuningDraft draft_tuning(Script script) {
  let_router_inherit(script);
  return Drafter(script).draft();
}

}  // namespace infersweep::launchers
