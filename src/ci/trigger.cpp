#include "ci/trigger.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/machine.hpp"

namespace infersweep::ci {
namespace {

struct SweepLabel {
  const char* name;
  bool trims;
  bool canary;
  bool fail_fast;
};

constexpr std::array sweep_labels = {
    SweepLabel{"sweep-enabled", true, false, false},
    SweepLabel{"full-sweep-enabled", false, true, false},
    SweepLabel{"non-canary-full-sweep-enabled", false, false, false},
    SweepLabel{"full-sweep-fail-fast", false, true, true},
    SweepLabel{"full-sweep-fail-fast-no-canary", false, false, true}};

Trigger trigger_of_pull_request(const JsonField& request) {
  Trigger trigger{.kind = Trigger::Kind::pull_request,
                  .base_ref = request["base"]["sha"].string(),
                  .is_draft = request["draft"].boolean_or(false)};
  for (const JsonField& label : request["labels"].items()) {
    trigger.labels.push_back(label["name"].string());
  }
  // A fork that has been deleted has no name.
  const bool is_own = request["head"]["repo"]["full_name"].string_or("") ==
                      request["base"]["repo"]["full_name"].string();
  const std::string approval = "approve:" + request["head"]["sha"].string();
  if (!is_own && std::ranges::count(trigger.labels, approval) == 0) {
    trigger.lacking_approval = approval;
  }
  return trigger;
}

}  // namespace

std::optional<JsonField> github_event() {
  const std::optional<std::string> file = environment_variable("GITHUB_EVENT_PATH");
  return file ? std::optional(JsonField::load(*file)) : std::nullopt;
}

Trigger trigger_of(const JsonField& event) {
  if (event["pull_request"].present()) {
    return trigger_of_pull_request(event["pull_request"]);
  }
  if (!event["before"].present()) {
    return {.base_ref = "HEAD"};
  }
  const std::string before = event["before"].string();
  const bool is_first_push = before.find_first_not_of('0') == std::string::npos;
  return {.kind = Trigger::Kind::push,
          .base_ref = is_first_push ? "HEAD" : before,
          .branch = replace_all(event["ref"].string(), "refs/heads/", "")};
}

bool is_our_label(const std::string& label) {
  return is_among(label, {"evals-only", "all-evals"}) ||
         std::ranges::count(sweep_labels, label, &SweepLabel::name) > 0;
}

Mode mode_of(const Trigger& trigger) {
  const auto has = [&](const char* label) { return std::ranges::count(trigger.labels, label) > 0; };
  Mode mode{.options = {.evals_only = has("evals-only"), .all_evals = has("all-evals")}};
  std::vector<std::string> found;
  for (const SweepLabel& label : sweep_labels) {
    if (has(label.name)) {
      found.emplace_back(label.name);
      mode.trims = label.trims;
      mode.canary = label.canary;
      mode.fail_fast = label.fail_fast;
    }
  }
  if (found.size() > 1) {
    fail("a pull request may have one sweep label, and this has {}", join(found, " and "));
  }
  if (trigger.is_draft) {
    mode.why_not = "the pull request is a draft";
  } else if (trigger.kind == Trigger::Kind::pull_request && found.empty()) {
    mode.why_not = "the pull request needs a label, such as sweep-enabled or full-sweep-enabled";
  }
  return mode;
}

}  // namespace infersweep::ci
