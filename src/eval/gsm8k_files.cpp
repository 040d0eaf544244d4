#include "eval/gsm8k_files.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/version.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::eval {
namespace {

constexpr std::array<std::pair<const char*, Mark Answer::*>, 2> filters = {
    {{"strict-match", &Answer::strict}, {"flexible-extract", &Answer::flexible}}};

std::string sample_lines(const Gsm8kResult& result) {
  std::string lines;
  for (const auto& [name, filter] : filters) {
    for (std::size_t index = 0; index < result.answers.size(); ++index) {
      const Answer& answer = result.answers[index];
      const auto& [question, solution] = answer.problem;
      lines += to_text({{"doc_id", index},
                        {"doc", {{"question", question}, {"answer", solution}}},
                        {"target", solution},
                        {"resps", Json::array({Json::array({answer.reply})})},
                        {"filtered_resps", Json::array({(answer.*filter).extracted})},
                        {"filter", name},
                        {"metrics", Json::array({"exact_match"})},
                        {"exact_match", (answer.*filter).correct ? 1.0 : 0.0},
                        {"finish_reason", answer.finish_reason},
                        {"error", answer.error}});
      lines += '\n';
    }
  }
  return lines;
}

}  // namespace

Json to_lm_eval_results(const Gsm8kResult& result) {
  Json scores = {{"alias", gsm8k_task}};
  Json filter_list = Json::array();
  for (const auto& [name, filter] : filters) {
    const Score score = result.score(filter);
    scores[fmt::format("exact_match,{}", name)] = score.value;
    scores[fmt::format("exact_match_stderr,{}", name)] =
        score.standard_error ? Json(*score.standard_error) : Json("N/A");
    filter_list.push_back({{"name", name}});
  }
  const Json task = {{"task", gsm8k_task},
                     {"dataset_path", result.data_source},
                     {"num_fewshot", result.shots},
                     {"metric_list", Json::array({{{"metric", "exact_match"}}})},
                     {"filter_list", filter_list},
                     {"generation_kwargs", {{"temperature", 0}, {"max_tokens", result.max_tokens}}},
                     {"metadata", {{"model", result.model}}}};
  const auto by_task = [](const Json& value) { return Json{{gsm8k_task, value}}; };
  const auto answered = std::ranges::count(result.answers, "", &Answer::error);
  return {{"results", by_task(scores)},
          {"configs", by_task(task)},
          {"n-shot", by_task(result.shots)},
          {"higher_is_better", by_task({{"exact_match", true}})},
          {"n-samples",
           by_task({{"original", result.problems_in_all}, {"effective", result.answers.size()}})},
          {"config",
           {{"model", result.chat ? "local-chat-completions" : "local-completions"},
            {"model_args", {{"model", result.model}, {"num_concurrent", result.concurrency}}}}},
          {"date", result.start_unix},
          // Collectors know a results file by this key.
          {"lm_eval_version", fmt::format("infersweep {}", version())},
          {"model_name", result.model},
          {"total_evaluation_time_seconds", fmt::format("{}", result.seconds)},
          {"gate",
           {{"threshold", result.threshold},
            {"passed", result.passed()},
            {"failed_requests", std::ssize(result.answers) - answered}}}};
}

fs::path write_lm_eval_files(const Gsm8kResult& result, const fs::path& folder) {
  const std::string time =
      fmt::format("{}.{:06}", format_utc(result.start_unix, "%Y-%m-%dT%H-%M-%S"),
                  static_cast<int>(std::fmod(result.start_unix, 1) * 1e6));
  make_folder(folder);
  write_file(folder / fmt::format("samples_{}_{}.jsonl", gsm8k_task, time), sample_lines(result));
  fs::path file = folder / fmt::format("results_{}.json", time);
  write_file(file, to_text(to_lm_eval_results(result), 2) + "\n");
  return file;
}

std::optional<ReportedScore> read_lm_eval_score(const fs::path& file) {
  const JsonField result = JsonField::load(file);
  const JsonField strict = result["results"][gsm8k_task]["exact_match,strict-match"];
  if (!strict.present()) {
    return std::nullopt;
  }
  return ReportedScore{strict.number(0, 1),
                       result["n-samples"][gsm8k_task]["effective"].int32_or(0, 0, 1 << 30)};
}

}  // namespace infersweep::eval
