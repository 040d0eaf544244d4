#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "kernels/problems.hpp"

namespace infersweep::kernels::gpu {

/// What every op's plans begin with.
struct Candidate {
  std::string name;
  bool uses_library = false;
};

template <class Plan>
std::vector<std::string> names_of(const std::vector<Plan>& plans) {
  std::vector<std::string> names(plans.size());
  std::ranges::transform(plans, names.begin(), &Candidate::name);
  return names;
}

/// Picks among an op's plans, and keeps the reasons why something slower than usual runs.
class Chooser {
 public:
  /// Lets libraries run by default. Otherwise a library runs only where it was chosen by name.
  void trust_libraries() { trusts_libraries_ = true; }
  [[nodiscard]] bool trusts_libraries() const { return trusts_libraries_; }

  void set(KernelChoices choices) { choices_ = std::move(choices); }
  [[nodiscard]] const KernelChoices& choices() const { return choices_; }

  /// `plans` start with the default, and at least one uses no library.
  template <class Plan>
  Plan pick(const Problem& problem, const std::vector<Plan>& plans) {
    if (const std::string* name =
            choices_.empty() ? nullptr : chosen_for(problem, names_of(plans))) {
      return *std::ranges::find(plans, *name, &Candidate::name);
    }
    return trusts_libraries_ ? plans.front() : own(plans);
  }

  /// Returns what runs instead when a library has no kernel for a shape.
  template <class Plan>
  Plan instead_of_library(const Problem& problem, const std::vector<Plan>& plans) {
    note("our own kernel runs where the library has none, for " + name_of(problem));
    return own(plans);
  }

  [[nodiscard]] const std::set<std::string>& fallbacks() const { return fallbacks_; }

 private:
  template <class Plan>
  static Plan own(const std::vector<Plan>& plans) {
    return *std::ranges::find(plans, false, &Candidate::uses_library);
  }

  /// Returns null if none of the candidates was chosen.
  const std::string* chosen_for(const Problem& problem, const std::vector<std::string>& candidates);
  void note(const std::string& fallback) { fallbacks_.insert(fallback); }

  bool trusts_libraries_ = false;
  KernelChoices choices_;
  std::set<std::string> fallbacks_;
};

}  // namespace infersweep::kernels::gpu
