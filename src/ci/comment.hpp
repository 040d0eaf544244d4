#pragma once

#include <string>

#include "json/json.hpp"

namespace infersweep::ci {

struct GitHub {
  std::string repository_url;  ///< It is the address within GitHub's API.
  std::string token;

  /// Throws if a variable is not set.
  static GitHub from_environment();
};

/// Writes or edits our one comment on the pull request of a pull_request or workflow_run event.
/// Returns false if there is none whose head is still that commit.
bool post_comment(const GitHub& github, const JsonField& event, const std::string& markdown);

}  // namespace infersweep::ci
