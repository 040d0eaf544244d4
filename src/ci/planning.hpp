#pragma once

#include <string>

#include "ci/plan.hpp"
#include "ci/settings.hpp"
#include "ci/trigger.hpp"

namespace infersweep::ci {

/// Plans the changelog's new entries in the working tree, or else just `config_key`. It leaves the
/// baseline in `folder`. Throws, with the file and line, for a mistake in any input.
Plan make_plan(const Settings& settings, const Trigger& trigger, const std::string& config_key,
               const WorkFolder& folder);

}  // namespace infersweep::ci
