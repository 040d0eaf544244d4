#pragma once

#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "matrix/changelog_rows.hpp"

namespace infersweep::ci {

struct Trigger {
  enum class Kind { pull_request, push, by_hand };

  Kind kind = Kind::by_hand;
  std::string base_ref;
  std::string branch;  ///< A push went to this branch.
  std::vector<std::string> labels;
  bool is_draft = false;

  /// If a fork's commit is not approved, this is the label that would approve it.
  std::string lacking_approval;
};

struct Mode {
  matrix::ChangelogOptions options;
  bool trims = false;  ///< Each curve keeps only its ends.
  bool canary = false;
  bool fail_fast = false;
  std::string why_not;  ///< It says why nothing is to be measured yet, if that is so.
};

/// Returns the payload of the workflow's event, or nothing outside GitHub Actions.
std::optional<JsonField> github_event();

Trigger trigger_of(const JsonField& event);

bool is_our_label(const std::string& label);

/// Throws if the labels contradict each other.
Mode mode_of(const Trigger& trigger);

}  // namespace infersweep::ci
