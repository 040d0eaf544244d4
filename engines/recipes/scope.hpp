#pragma once

#include <map>
#include <set>
#include <string>

#include "recipes/templates.hpp"

namespace infersweep::recipes {

/// The variables of one process of one job: those that are given, and those that layers define.
class Scope final : public Context {
 public:
  Scope(Variables given, bool is_trial) : given_(std::move(given)), is_trial_(is_trial) {}

  /// Replaces an earlier definition, also for those that refer to it. `definition` must outlive
  /// the scope. Nothing may have been looked up that depends on it.
  void define(const std::string& name, const Template& definition);

  Value look_up(const std::string& name) override;
  [[nodiscard]] bool is_trial() const override { return is_trial_; }

  [[nodiscard]] const std::set<std::string>& looked_up() const { return looked_up_; }

  [[nodiscard]] Scope fresh_copy() const;

  /// Hides them from the conditions for defining variables, which cannot depend on definitions.
  void hide_definitions(bool are_hidden) { hides_definitions_ = are_hidden; }

 private:
  [[noreturn]] void reject_unknown(const std::string& name) const;

  Variables given_;
  std::map<std::string, const Template*> definitions_;
  Variables worked_out_;
  std::set<std::string> in_progress_;
  std::set<std::string> looked_up_;
  bool is_trial_;
  bool hides_definitions_ = false;
};

}  // namespace infersweep::recipes
