#include "diagnosis/diagnosis.hpp"

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/log_signs.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

runners::Failure blame(runners::Failure failure, const Finding& finding, bool uses_gpus) {
  const std::string line = printable(trim(finding.line), 300);
  if (!contains(failure.reason, line)) {
    failure.reason += "; its log has: " + line;
  }
  Sign sign = *finding.sign;
  if (sign.cause == Cause::host_memory && uses_gpus) {
    sign = {"", Cause::site, "the host's memory ran out, not a GPU's"};
  }
  if (*sign.remedy != '\0') {
    failure.reason += std::string("; ") + sign.remedy;
  }
  // No model is loaded before the start-up, so such a failure keeps its class.
  if (sign.cause != Cause::other && failure.kind != Class::set_up) {
    const bool is_sites = sign.cause == Cause::site || sign.cause == Cause::busy_gpu;
    failure.kind = is_sites ? Class::allocation : Class::out_of_memory;
    failure.transient = sign.cause == Cause::busy_gpu;
  }
  return failure;
}

}  // namespace

runners::Failure diagnose(runners::Failure failure, std::string_view logs, bool uses_gpus) {
  if (failure.kind == Class::allocation || failure.kind == Class::validity ||
      failure.kind == Class::config || failure.transient) {
    return failure;
  }
  if (const std::optional<Finding> finding = find_cause(logs)) {
    return blame(std::move(failure), *finding, uses_gpus);
  }
  const std::string lower = to_lower(logs);
  failure.transient = failure.kind == Class::start_up &&
                      (contains(lower, "address already in use") || contains(lower, "eaddrinuse"));
  return failure;
}

runners::Failure diagnose_imposed(runners::Failure failure, Phase phase, bool uses_gpus) {
  const bool has_no_model = phase <= Phase::set_up && phase != Phase::model;
  if (failure.kind == Class::out_of_memory && (uses_gpus || has_no_model)) {
    failure.kind = Class::allocation;
    failure.reason += "; the job reached its limit on host memory, which the site's 'memory' sets";
  }
  return failure;
}

}  // namespace infersweep::sweep
