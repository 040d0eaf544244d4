#include "inferencex/eval_row.hpp"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "json/fields.hpp"
#include "samples/aliases.hpp"

namespace infersweep::results {
namespace {

std::optional<double> share(const Fields& row, std::string_view key) {
  // lm-eval writes "N/A" for an error that it cannot estimate.
  if (const auto* field = row.find(key); field != nullptr && field->string == "N/A") {
    return std::nullopt;
  }
  const std::optional<double> value = row.amount(key);
  if (value > 1.0) {
    row.expected(key, "a number from 0 to 1");
  }
  return value;
}

/// InferenceX writes 0 for a count that it does not know.
std::optional<int> count(const Fields& row, std::string_view key) {
  const int number = row.whole_or(key, 0, 0);
  return number > 0 ? std::optional(number) : std::nullopt;
}

Eval read_eval(const Fields& row, std::string_view task_key, std::string_view json) {
  static_cast<void>(row.boolean_or("is_multinode", false));
  for (const char* key : {"tp", "ep", "prefill_tp", "prefill_ep", "prefill_num_workers",
                          "decode_tp", "decode_ep", "decode_num_workers"}) {
    count(row, key);  // They stay in the row, and are read from there later.
  }
  return {.model = canonical_model_prefix(read_model_prefix(row)),
          .hardware = canonical_hardware(row.name("hw")),
          .framework = canonical_framework(row.name("framework")),
          .precision = canonical_precision(row.name("precision")),
          .spec_decoding = to_lower(row.text_or("spec_decoding", "none")),
          .concurrency = count(row, "conc"),
          .task = std::string(row.name(task_key)),
          .score = share(row, row.has("score") ? "score" : "em_strict"),
          .score_error = share(row, row.has("score_se") ? "score_se" : "em_strict_se"),
          .flexible_score = share(row, "em_flexible"),
          .problems = count(row, "n_eff"),
          .status = std::string(row.text_or("eval_status", "")),
          .row = std::string(json)};
}

}  // namespace

Eval read_eval_row(std::string_view json) {
  return read_eval(Fields(json), "task", json);
}

std::optional<Eval> eval_in_row(std::string_view result_row) {
  // Few rows have one, so most are not parsed. Only an escape could hide the key.
  if (!contains(result_row, "\"eval_task\"") && !contains(result_row, "\\u")) {
    return std::nullopt;
  }
  const Fields row(result_row);
  if (!row.has("eval_task")) {
    return std::nullopt;
  }
  Eval eval = read_eval(row, "eval_task", result_row);
  if (!eval.score_error && eval.score && eval.problems > 1) {
    eval.score_error = std::sqrt(*eval.score * (1 - *eval.score) / (*eval.problems - 1));
  }
  return eval;
}

std::string layout_of(const Eval& eval) {
  const Fields row(eval.row);
  const auto sizes = [&](const std::string& role) {
    const int ep = row.whole_or(role + "ep", 1, 0);
    return fmt::format("tp{}{}", row.whole_or(role + "tp", 1, 0),
                       ep > 1 ? fmt::format(" ep{}", ep) : "");
  };
  if (row.has("prefill_tp") && row.boolean_or("is_multinode", true)) {
    return fmt::format("P {} + D {}", sizes("prefill_"), sizes("decode_"));
  }
  return row.has("tp") ? sizes("") : "-";
}

Json eval_labels_of(const Sample& sample) {
  constexpr std::string_view keys =
      "is_multinode framework precision spec_decoding tp ep prefill_tp prefill_ep "
      "prefill_dp_attention prefill_num_workers decode_tp decode_ep decode_dp_attention "
      "decode_num_workers conc model infmax_model_prefix hw isl osl";
  const Json row = labels_of(sample);
  Json labels;
  for (const std::string_view key : split(keys, ' ')) {
    if (const auto found = row.find(std::string(key)); found != row.end()) {
      labels[found.key()] = *found;
    }
  }
  labels["dp_attention"] = sample.point.topology.dp_attention;
  return labels;
}

}  // namespace infersweep::results
