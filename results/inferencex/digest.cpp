#include "inferencex/digest.hpp"

#include <algorithm>
#include <bit>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "inferencex/agentic_row.hpp"
#include "inferencex/identity.hpp"
#include "json/fields.hpp"

namespace infersweep::results {
namespace {

std::uint64_t hash_of(std::initializer_list<std::string_view> texts,
                      std::initializer_list<double> numbers) {
  std::uint64_t hash = 0;
  for (const std::string_view text : texts) {
    hash = random_bits(hash, stable_hash(text));
  }
  for (const double number : numbers) {
    hash = random_bits(hash, std::bit_cast<std::uint64_t>(number));
  }
  return hash;
}

/// Labels are in the key. Power is left out, since only the later era's row of a measurement has
/// it.
bool is_measured(std::string_view key) {
  constexpr std::array<std::string_view, 6> labels = {"conc", "isl", "osl", "tp", "pp", "ep"};
  constexpr std::array<std::string_view, 5> label_starts = {"prefill_", "decode_", "num_", "joules",
                                                            "power"};
  return std::ranges::find(labels, key) == labels.end() &&
         std::ranges::none_of(label_starts, [&](auto start) { return key.starts_with(start); }) &&
         !key.ends_with("cp_size") && !key.ends_with("_w") && !key.ends_with("_j");
}

}  // namespace

std::uint64_t digest_of_values(std::string_view result_row) {
  const Fields row(result_row);
  std::uint64_t hash = 0;
  if (row.has("request_metrics") && is_agentic(row)) {
    // An export repeats the nested figures under flat keys, and is still the same measurement.
    const Metrics nested = metrics_in_aggregate(row);
    for (const auto& [key, value] : nested.values) {
      hash += hash_of({key}, {value});
    }
    return hash;
  }
  for (const Fields::Field& field : row.all()) {
    if (field.kind == Fields::Kind::number && is_measured(field.key)) {
      hash += hash_of({field.key}, {field.number});  // A sum, so that their order does not matter.
    }
  }
  return hash;
}

std::int64_t digest_of(const Sample& sample, std::uint64_t values) {
  // Without a time, only its reason tells one failure from another.
  const std::string& occasion = sample.started_at.empty() ? sample.reason : sample.started_at;
  return static_cast<std::int64_t>(
      values +
      hash_of({sample.key, sample.launch_hash, sample.config_key, sample.job_id, occasion,
               name_of(sample.status), sample.phase},
              {static_cast<double>(sample.repetition), static_cast<double>(sample.attempt)}));
}

std::int64_t digest_of(const Eval& eval) {
  const Fields row(eval.row);
  const auto size = [&](const char* key, const char* single_node_key) -> double {
    return row.whole_or(key, row.whole_or(single_node_key, 1, 0), 0);
  };
  return static_cast<std::int64_t>(hash_of(
      {eval.model, eval.hardware, eval.framework, eval.precision, eval.spec_decoding, eval.task},
      {size("prefill_tp", "tp"), size("prefill_ep", "ep"), size("decode_tp", "tp"),
       size("decode_ep", "ep"), 1.0 * row.whole_or("prefill_num_workers", 1, 0),
       1.0 * row.whole_or("decode_num_workers", 1, 0), 1.0 * eval.concurrency.value_or(0),
       eval.score.value_or(-1), eval.flexible_score.value_or(-1),
       1.0 * eval.problems.value_or(0)}));
}

bool may_be_one_eval(std::string_view row, std::string_view other_row) {
  const Fields one(row);
  const Fields other(other_row);
  const auto label = [](const Fields& fields, const char* key) {
    const Fields::Field* field = fields.find(key);
    const std::string text =
        field == nullptr ? "" : to_lower(replace_all(fields.json_of(*field), "\"", ""));
    return text == "0" ? "" : text;
  };
  constexpr std::array keys = {
      "model", "isl", "osl", "dp_attention", "prefill_dp_attention", "decode_dp_attention"};
  return std::ranges::all_of(keys, [&](const char* key) {
    const std::string first = label(one, key);
    const std::string second = label(other, key);
    return first.empty() || second.empty() || first == second;
  });
}

}  // namespace infersweep::results
