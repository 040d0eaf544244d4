#pragma once

#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "matrix/changelog_rows.hpp"

namespace infersweep::ci {

/// Why a sweep runs.
struct Trigger {
  enum class Kind { pull_request, push, by_hand };

  Kind kind = Kind::by_hand;
  std::string base_ref;
  std::string branch;  ///< That a push went to.
  std::vector<std::string> labels;
  bool is_draft = false;

  /// For a fork's commit that is not approved, the label that would approve it.
  std::string lacking_approval;
};

/// What the trigger's labels ask for.
struct Mode {
  matrix::ChangelogOptions options;
  bool trims = false;  ///< Each curve keeps only its ends.
  bool canary = false;
  bool fail_fast = false;
  std::string why_not;  ///< If nothing is to be measured yet.
};

/// The payload of the workflow's event. Nothing outside GitHub Actions.
std::optional<JsonField> github_event();

Trigger trigger_of(const JsonField& event);

bool is_our_label(const std::string& label);

/// Throws if the labels contradict each other.
Mode mode_of(const Trigger& trigger);

}  // namespace infersweep::ci
