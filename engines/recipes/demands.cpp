#include "recipes/demands.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "matrix/acceptance_table.hpp"

namespace infersweep::recipes {

double forced_length_of(const Job& job, std::int64_t draft_tokens) {
  const Acceptance acceptance = job.acceptance.value_or(Acceptance());
  if (acceptance.kind == Acceptance::Kind::given) {
    if (acceptance.length > static_cast<double>(draft_tokens) + 1) {
      fail("'acceptance-length: {}' needs more than {}", acceptance.length,
           count_of(draft_tokens, "draft token"));
    }
    return acceptance.length;
  }
  const std::span<const double> figures = matrix::acceptance_lengths_of(job.setup.model_prefix);
  if (draft_tokens < 1 || draft_tokens > std::ssize(figures)) {
    fail("no acceptance length is known for '{}' with {}; set 'acceptance-length'",
         printable(job.setup.model_prefix), count_of(draft_tokens, "draft token"));
  }
  return figures[draft_tokens - 1];
}

void require_offload_size(const Job& job) {
  if (const auto& offload = job.topology.kv_offload; offload && offload->gigabytes <= 0) {
    fail("{}; or give the curve 'total-cpu-dram-gb'",
         offload->problem.empty()
             ? "its share of host memory is under 1 GB; raise 'dram-utilization'"
             : offload->problem);
  }
}

void require_settings_in_plan(const Job& job, const std::set<std::string>& used_variables) {
  const std::string& framework = job.setup.framework;
  if (job.scenario.is_agentic() && used_variables.contains("total-length")) {
    fail(
        "its {} launch uses 'total-length', which a trace does not have; leave that flag out "
        "with an override for 'when: agentic'",
        framework);
  }
  if (job.server_forces_acceptance() && !used_variables.contains("acceptance-length") &&
      !used_variables.contains("accepted-drafts")) {
    fail(
        "nothing in its {} launch forces the acceptance length; use ${{acceptance-length}} in "
        "it, or set 'acceptance-length: real'",
        framework);
  }
  if (job.server_forces_acceptance() && job.acceptance->kind == Acceptance::Kind::table &&
      !used_variables.contains("draft-tokens")) {
    fail(
        "the acceptance length goes by 'draft-tokens', and its {} launch drafts some other number; "
        "set that key instead of a flag, or give 'acceptance-length'",
        framework);
  }
  if (job.topology.kv_offload && !used_variables.contains("kv-offload-bytes")) {
    fail("nothing in its {} launch offloads KV to '{}', since nothing uses ${{kv-offload-bytes}}",
         framework, printable(job.topology.kv_offload->back_end));
  }
}

void require_mock_label(const Job& job, const plan::LaunchPlan& launch) {
  for (const plan::PlannedProcess& process : launch.processes) {
    if (!job.setup.mock &&
        std::ranges::count(plan::symbolic_words(process.argv), "dynamo.mocker") > 0) {
      fail("its {} process is Dynamo's mock worker, which measures no engine; set 'weights: mock'",
           process.name);
    }
  }
}

}  // namespace infersweep::recipes
