#include "planning/launched_labels.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "matrix/acceptance_table.hpp"

namespace infersweep::sweep {
namespace {

/// Returns the number that follows a flag or a JSON key in the text, or 0.
double number_after(std::string_view text, std::string_view name) {
  const std::size_t start = text.find(name);
  if (start == std::string_view::npos) {
    return 0;
  }
  text.remove_prefix(start + name.size());
  text.remove_prefix(std::min(text.find_first_not_of("\"=: "), text.size()));
  return parse_number(text.substr(0, text.find_first_not_of("0123456789."))).value_or(0);
}

/// It holds the flags and the YAML keys of an engine as one text, in which each is written " name
/// value ".
class EngineSettings {
 public:
  explicit EngineSettings(const plan::PlannedProcess& engine) {
    std::string text = join(plan::symbolic_words(engine.argv), " ");
    for (const auto& [name, contents] : engine.files) {
      text += name.ends_with(".yaml") || name.ends_with(".yml") ? " " + contents.symbolic() : "";
    }
    text = replace_all(replace_all(replace_all(text, "_", "-"), "=", " "), "\n", " ");
    text_ = replace_all(replace_all(replace_all(text, ": ", " "), " --", " "), " -", " ") + " ";
  }

  [[nodiscard]] bool has_any(std::initializer_list<std::string_view> parts) const {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text_, part); });
  }

  /// Returns the largest number under any of the names, or 1.
  [[nodiscard]] long size_of(std::initializer_list<const char*> names) const {
    double size = 1;
    for (const char* name : names) {
      size = std::max(size, number_after(text_, fmt::format(" {} ", name)));
    }
    return std::lround(std::min(size, 1e6));
  }

 private:
  std::string text_;
};

}  // namespace

std::optional<double> forced_length_in(const std::vector<std::string>& argv,
                                       const std::map<std::string, std::string>& environment) {
  std::string text = join(argv, " ");
  for (const auto& [name, value] : environment) {
    text += fmt::format(" {}={}", name, value);
  }
  // TensorRT-LLM's variable and ATOM's rate count only the drafts, and not the target's own token.
  const double drafts = number_after(text, "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS=") +
                        number_after(text, "--spec-decode-acceptance-rate") *
                            number_after(text, "--num-speculative-tokens");
  const double length =
      std::max({drafts > 0 ? drafts + 1 : 0, number_after(text, "SGLANG_SIMULATE_ACC_LEN="),
                number_after(text, "synthetic_acceptance_length"),
                number_after(text, "--spec-decode-acceptance-length")});
  // A script rounds its rate, and the figure must still be the table's.
  return length > 0 ? std::optional(std::round(length * 1e4) / 1e4) : std::nullopt;
}

std::optional<Acceptance> acceptance_label_of(const Job& job, std::optional<double> forced_length) {
  if (!forced_length) {
    return std::nullopt;
  }
  const bool is_usual =
      job.scenario.is_agentic() &&
      std::ranges::count(matrix::acceptance_lengths_of(job.setup.model_prefix), *forced_length) > 0;
  return Acceptance{is_usual ? Acceptance::Kind::table : Acceptance::Kind::given, *forced_length};
}

bool loads_synthetic_weights(const plan::PlannedProcess& engine) {
  return EngineSettings(engine).has_any({" load-format dummy ", " load-dummy "});
}

std::string contradiction_in(const plan::LaunchPlan& launch, const plan::PlannedProcess& engine,
                             const Job& job) {
  const EngineSettings settings(engine);
  const Topology& row = job.topology;
  const long tp = settings.size_of({"tp", "tp-size", "tensor-parallel-size"});
  const long dp = settings.size_of({"dp", "dp-size", "data-parallel-size"});
  // vLLM's DP ranks always have GPUs of their own. The others share those of TP under DP
  // attention.
  const bool shares_gpus =
      settings.has_any({" enable-dp-attention ", " enable-attention-dp true "});
  for (const auto& [name, of_row, launched] :
       {std::tuple("tp", row.tp, shares_gpus ? tp : tp * dp),
        std::tuple("pp", row.pp, settings.size_of({"pp", "pp-size", "pipeline-parallel-size"})),
        std::tuple("dcp-size", row.dcp_size,
                   settings.size_of({"dcp", "dcp-size", "decode-context-parallel-size"})),
        std::tuple("pcp-size", row.pcp_size,
                   settings.size_of({"pcp", "pcp-size", "prefill-context-parallel-size"}))}) {
    if (of_row != launched) {
      return fmt::format("the row says {} {}, and the engine is launched for {}", name, of_row,
                         launched);
    }
  }
  const bool has_dp_attention = shares_gpus || (job.setup.framework == "vllm" && dp > 1);
  const bool speculates =
      settings.has_any({" speculative-", " num-speculative-tokens ", " method mtp "});
  const bool offloads =
      settings.has_any({" enable-hierarchical-cache ", " enable-lmcache ", " kv-transfer-config",
                        " kv-offloading-size ", " host-cache-size "});
  const bool has_router =
      std::ranges::count(launch.processes, "router", &plan::PlannedProcess::name) > 0;
  // With an all-to-all back end, SGLang spreads its experts over all ranks by itself.
  const bool spreads_experts =
      settings.size_of({"ep", "ep-size", "expert-parallel-size", "moe-expert-parallel-size"}) > 1 ||
      settings.has_any({" enable-expert-parallel "}) ||
      (row.ep > 1 && settings.has_any({" moe-a2a-backend "}));
  const bool may_depart = !job.setup.variant.empty();
  // Rows from before InferenceX named routers may have one all the same.
  for (const auto& [feature, of_row, launched] :
       {std::tuple("DP attention", may_depart ? has_dp_attention : row.dp_attention,
                   has_dp_attention),
        std::tuple("expert parallelism", may_depart ? spreads_experts : row.ep > 1,
                   spreads_experts),
        std::tuple("speculation", may_depart ? speculates : row.spec_decoding != "none",
                   speculates),
        std::tuple("KV offloading", row.kv_offload.has_value(), offloads),
        std::tuple("a router", row.router || has_router, has_router)}) {
    if (of_row != launched) {
      return fmt::format("the row is {} {}, and the launch is {} it", of_row ? "with" : "without",
                         feature, launched ? "with" : "without");
    }
  }
  return "";
}

}  // namespace infersweep::sweep
