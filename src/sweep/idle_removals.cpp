#include "sweep/idle_removals.hpp"

#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "matrix/expand.hpp"

namespace infersweep::sweep {
namespace {

/// Gathers what the jobs of each config remove, and what they have.
class Survey {
 public:
  Survey(const recipes::RecipeBook& recipes, const runners::Site& site)
      : recipes_(recipes), site_(site) {}

  /// A removal is its location and the name of its setting.
  using Removal = std::pair<std::string, std::string>;

  void add(const std::vector<matrix::Job>& jobs) {
    for (const matrix::Job& job : jobs) {
      try {
        if (!job.setup.overrides.empty()) {
          recipes::Removals found = plan_job(job, recipes_, site_).removals;
          recipes::Removals& all = by_config_[job.setup.config_key];
          for (const auto& [setting, location] : found.wanted) {
            removers_[{location, setting}].insert(job.setup.config_key);
          }
          all.present.merge(found.present);
        }
      } catch (const Error&) {
        continue;  // A job that has no plan is reported in its own right.
      }
    }
  }

  [[nodiscard]] std::set<Removal> idle() const {
    std::set<Removal> removals;
    for (const auto& [removal, configs] : removers_) {
      if (std::ranges::none_of(configs, [&](const std::string& config) {
            return by_config_.at(config).present.contains(removal.second);
          })) {
        removals.insert(removal);
      }
    }
    return removals;
  }

  [[nodiscard]] std::string advice_on(const Removal& removal) const {
    const auto quoted_part = [](const std::string& setting) {
      return std::string(split(setting, '\'').at(1));
    };
    std::vector<std::string> names;
    std::ranges::transform(by_config_.at(*removers_.at(removal).begin()).present,
                           std::back_inserter(names), quoted_part);
    return suggestion(quoted_part(removal.second), names);
  }

 private:
  const recipes::RecipeBook& recipes_;
  const runners::Site& site_;
  std::map<std::string, recipes::Removals> by_config_;
  std::map<Removal, std::set<std::string>> removers_;  ///< The values are config keys.
};

}  // namespace

void refuse_idle_removals(const std::vector<matrix::Job>& jobs, const matrix::Inputs& inputs,
                          const recipes::RecipeBook& recipes, const runners::Site& site) {
  Survey survey(recipes, site);
  survey.add(jobs);
  const std::set<Survey::Removal> suspects = survey.idle();
  if (suspects.empty()) {
    return;
  }
  survey.add(matrix::to_jobs(matrix::select_rows(inputs.configs, inputs.runners, {})).jobs);
  matrix::Problems problems;
  for (const Survey::Removal& removal : survey.idle()) {
    if (suspects.contains(removal)) {
      problems.add_located(
          fmt::format("{}: removing {} does nothing, since none of the entry's jobs has it{}",
                      removal.first, printable(removal.second, 300), survey.advice_on(removal)));
    }
  }
  problems.throw_if_any();
}

}  // namespace infersweep::sweep
