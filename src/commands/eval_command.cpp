#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "commands/flag_checks.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "eval/gsm8k_files.hpp"
#include "eval/logprob_check.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "terminal/diagnostics.hpp"
#include "terminal/status_line.hpp"

namespace infersweep::cli {
namespace {

constexpr int default_concurrency = 32;

int report(const EvalFlags& flags, const Json& result, const std::string& summary, bool passed) {
  fmt::print("{}\n",
             flags.format == "json"
                 ? to_text(result, 2)
                 : printable(summary, 2000) + (passed ? "\nVerdict: passed" : "\nVerdict: FAILED"));
  return passed ? 0 : exit_failure;
}

int check_gsm8k(const EvalFlags& flags) {
  const LoadOptions connection = read_load_flags(
      flags.load, {.backend = flags.load.contains("endpoint") ? "openai" : "openai-chat",
                   .concurrency = default_concurrency});
  const double threshold =
      flags.gsm8k.threshold_for(flags.model_prefix.empty() ? connection.model : flags.model_prefix);
  const eval::Gsm8kData data = eval::load_gsm8k(flags.gsm8k.data, flags.gsm8k.examples);
  check_writable(flags.folder / "results.json");

  StatusLine status;
  const eval::Gsm8kResult result = eval::run_gsm8k(data, flags.gsm8k, threshold, connection,
                                                   [&](const load::Progress& progress) {
                                                     status.show("eval " + progress.describe());
                                                     return true;
                                                   });
  status.print("Saved " + eval::write_lm_eval_files(result, flags.folder).string());
  return report(flags, eval::to_lm_eval_results(result), result.summary(), result.passed());
}

int check_logprobs(const EvalFlags& flags) {
  const LoadOptions connection = read_load_flags(flags.load, {.concurrency = default_concurrency});
  if (connection.is_chat()) {
    fail<UsageError>("log-probabilities are checked on the completions route");
  }
  if (flags.record) {
    check_writable(flags.baseline);
    const eval::Baseline baseline = eval::ask_for_logprobs(connection, nullptr);
    if (eval::compare_logprobs(baseline, baseline).positions == 0) {
      fail("the server gave no log-probabilities");
    }
    baseline.save(flags.baseline);
    print_diagnostic("Saved {}\n", flags.baseline.string());
    return 0;
  }
  const eval::Baseline baseline = eval::Baseline::load(flags.baseline);
  const eval::Agreement agreement =
      eval::compare_logprobs(baseline, eval::ask_for_logprobs(connection, &baseline));
  const bool passed = agreement.within(flags.tolerance);
  return report(
      flags,
      {{"baseline_model", baseline.model},
       {"positions", agreement.positions},
       {"diverged", agreement.diverged},
       {"mean_difference", agreement.mean_difference},
       {"largest_difference", agreement.largest_difference},
       {"tolerance", flags.tolerance},
       {"passed", passed}},
      fmt::format("Log-probabilities differ from those of {} by {:.4f} on average and "
                  "{:.4f} at most, over {}; the limits are {:g} and {:g}",
                  baseline.model, agreement.mean_difference, agreement.largest_difference,
                  count_of(agreement.positions, "token"), flags.tolerance, 10 * flags.tolerance),
      passed);
}

}  // namespace

int evaluate(const EvalFlags& flags) {
  catch_interrupts();
  return flags.baseline.empty() ? check_gsm8k(flags) : check_logprobs(flags);
}

}  // namespace infersweep::cli
