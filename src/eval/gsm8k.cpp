#include "eval/gsm8k.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "eval/python_random.hpp"
#include "eval/thresholds.hpp"
#include "load/refusals.hpp"
#include "load/request_body.hpp"
#include "load/validity.hpp"
#include "platform/interrupt.hpp"

namespace infersweep::eval {
namespace {

constexpr std::uint32_t few_shot_seed = 1234;  // lm-eval's.

// Reasoning models need thousands of tokens. Five examples and a question take under 2,048.
constexpr int most_tokens = 16384;
constexpr int tokens_if_context_unknown = 4096;
constexpr int prompt_room = 2048;

std::string asked(const Problem& problem) {
  return fmt::format(
      "Question: {}\nEnd your response with the answer on the last line, formatted as: #### "
      "[number]\nAnswer:",
      problem.question);
}

std::vector<const Problem*> draw_examples(const Gsm8kData& data, std::size_t index,
                                          std::size_t shots, PythonRandom& random) {
  const bool from_test = data.examples.empty();
  const std::vector<Problem>& pool = from_test ? data.test : data.examples;
  const std::size_t draws = shots + (from_test && shots > 0 ? 1 : 0);
  if (pool.size() < draws) {
    fail("{} shots need {} problems to draw from, but there are only {}", shots, draws,
         pool.size());
  }
  std::vector<const Problem*> examples;
  for (const std::size_t drawn : random.sample(pool.size(), draws)) {
    if (examples.size() < shots && !(from_test && drawn == index)) {
      examples.push_back(&pool[drawn]);
    }
  }
  return examples;
}

std::string prompt_for(const Problem& problem, const std::vector<const Problem*>& examples,
                       bool chat) {
  load::Messages turns;
  std::string text;
  for (const Problem* example : examples) {
    turns.insert(turns.end(), {{"user", asked(*example)}, {"assistant", example->solution}});
    text += fmt::format("{} {}\n\n", asked(*example), example->solution);
  }
  turns.push_back({"user", asked(problem)});
  return chat ? load::prompt_member(turns) : load::prompt_member(text + asked(problem));
}

int default_max_tokens(const load::Server& server) {
  const std::optional<std::int64_t> context = server.listed_model().context_tokens;
  if (!context) {
    return tokens_if_context_unknown;
  }
  return static_cast<int>(
      std::clamp<std::int64_t>(std::max(*context - prompt_room, *context / 8), 1, most_tokens));
}

load::BodyWriter writer_for(const load::Server& server, const LoadOptions& connection,
                            bool uses_max_completion_tokens) {
  Json extra = {{"stop", Json::array({"</s>", "<|im_end|>"})}};
  if (!server.chat) {
    extra["stop"].push_back("Question:");  // Or the model would set itself the next one.
  }
  if (!connection.extra_body.empty()) {
    extra.update(from_text(connection.extra_body));
  }
  return {server,
          {.lora_modules = connection.lora_modules,
           .extra_body = to_text(extra),
           .uses_max_completion_tokens = uses_max_completion_tokens}};
}

Answer answer_of(const Problem& problem, const load::Record& record) {
  // Some servers put all of a reply under reasoning, when the model never closes its thoughts.
  Answer answer{.problem = problem,
                .reply = record.answer.empty() ? record.reasoning : record.answer,
                .finish_reason = record.finish_reason,
                .error = record.error};
  const std::string marked = record.ok() ? answer.reply : "";
  answer.strict = mark_strictly(marked, problem.solution);
  answer.flexible = mark_flexibly(marked, problem.solution);
  return answer;
}

}  // namespace

double Gsm8kOptions::threshold_for(const std::string& model_prefix) const {
  return threshold ? *threshold : find_threshold(thresholds, model_prefix, gsm8k_task);
}

Score Gsm8kResult::score(Mark Answer::* filter) const {
  const auto count = static_cast<double>(answers.size());
  const auto correct = std::ranges::count_if(
      answers, [&](const Answer& answer) { return (answer.*filter).correct; });
  Score score{static_cast<double>(correct) / count};
  if (answers.size() > 1) {
    score.standard_error = std::sqrt(score.value * (1 - score.value) / (count - 1));
  }
  return score;
}

bool Gsm8kResult::passed() const {
  return score(&Answer::strict).value >= threshold && score(&Answer::flexible).value >= threshold &&
         std::ranges::count(answers, "", &Answer::error) > 0;
}

std::string Gsm8kResult::summary() const {
  const auto cut_off = std::ranges::count(answers, "length", &Answer::finish_reason);
  return fmt::format(
      "GSM8K: {:.4f} strict and {:.4f} flexible on {}, against a threshold of {:g}{}{}",
      score(&Answer::strict).value, score(&Answer::flexible).value,
      count_of(answers.size(), "problem"), threshold,
      cut_off == 0 ? "" : fmt::format("; {} ran out at {} tokens", cut_off, max_tokens),
      failures.empty() ? "" : "; " + failures);
}

Gsm8kResult run_gsm8k(const Gsm8kData& data, const Gsm8kOptions& options, double threshold,
                      const LoadOptions& connection, const load::OnProgress& on_progress) {
  const load::Server server = load::Server::from(connection);
  const auto count = std::min<std::size_t>(data.test.size(), options.limit.value_or(INT32_MAX));
  PythonRandom random(few_shot_seed);
  std::vector<std::string> prompts;
  prompts.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    prompts.push_back(prompt_for(data.test[index],
                                 draw_examples(data, index, options.shots, random), server.chat));
  }
  Gsm8kResult result{
      .problems_in_all = data.test.size(),
      .data_source = data.source,
      .model = server.model,
      .chat = server.chat,
      .shots = options.shots,
      .concurrency = connection.concurrency.value_or(1),
      .max_tokens = options.max_tokens ? *options.max_tokens : default_max_tokens(server),
      .threshold = threshold};
  load::BodyWriter writer = writer_for(server, connection, connection.uses_max_completion_tokens);
  load::RequestBatch batch{
      .requests = std::vector(count, load::Request{.output_tokens = result.max_tokens}),
      .body_of =
          [&](std::size_t index) { return writer.write(prompts[index], result.max_tokens, index); },
      .keep = load::Keep::answers,
      .stops_if = server.chat ? load::refuses_max_tokens : nullptr};
  const int streams = std::min(result.concurrency, static_cast<int>(count));
  load::Client client(server, connection.deadlines, streams);
  load::Measurement measurement = client.send(batch, on_progress);
  if (server.chat && !interrupted() &&
      std::ranges::all_of(measurement.records, load::refuses_max_tokens)) {
    writer = writer_for(server, connection, true);
    batch.stops_if = nullptr;
    measurement = client.send(batch, on_progress);
  }
  throw_if_interrupted();

  result.start_unix = measurement.start_unix;
  result.seconds = measurement.seconds;
  result.failures = load::describe_failures(measurement);
  measurement.records.resize(count, {.error = "it was not sent: " + measurement.cut_short});
  for (std::size_t index = 0; index < count; ++index) {
    result.answers.push_back(answer_of(data.test[index], measurement.records[index]));
  }
  return result;
}

}  // namespace infersweep::eval
