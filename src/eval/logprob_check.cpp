#include "eval/logprob_check.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <ranges>

#include <nlohmann/json.hpp>

#include "core/utf8.hpp"
#include "http/http_client.hpp"
#include "load/server.hpp"
#include "platform/files.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::eval {
namespace {

constexpr int format_version = 1;
constexpr int tokens_per_prompt = 12;
constexpr int alternatives = 5;  // The most that OpenAI's completions route gives.
constexpr double lowest_logprob = -1e30;

std::vector<std::string> own_prompts() {
  std::vector<std::string> prompts = {"The river rose all night, and by morning the lower field",
                                      "To boil an egg, first",
                                      "def is_prime(n):\n    if n < 2:\n",
                                      "Seven times eight is 56, and nine times six is",
                                      "SELECT name, count(*) FROM orders",
                                      "Le train de nuit part de la gare",
                                      "今天天气很好，我们",
                                      "Dear neighbour,\n\nI am writing about the fence",
                                      "A comet's tail points away from the Sun because",
                                      R"({"city": "Oslo", "country":)",
                                      "Monday, Tuesday, Wednesday,",
                                      "Q: Why does bread rise?\nA:"};
  // One prompt spans several pages of a KV cache, and asks for something from its start.
  std::string ledger;
  for (int box = 1; box <= 12; ++box) {
    ledger += fmt::format("Box {} holds {} pears. ", box, box * 37 % 90 + 10);
  }
  prompts.push_back(ledger + "So the pears in box 2 number");
  return prompts;
}

/// The route has lists side by side. llama.cpp answers in the chat route's form.
std::vector<Position> read_positions(const JsonField& logprobs) {
  std::vector<Position> positions;
  const auto value_of = [](const JsonField& field) {
    return field.number_or(lowest_logprob, -HUGE_VAL, 1);
  };
  for (const JsonField& step : logprobs["content"].items()) {
    Position& position = positions.emplace_back(Position{step["token"].string()});
    position.likeliest[position.chosen] = value_of(step["logprob"]);
    for (const JsonField& other : step["top_logprobs"].items()) {
      position.likeliest.emplace(other["token"].string(), value_of(other["logprob"]));
    }
  }
  for (std::size_t index = 0; index < logprobs["tokens"].size(); ++index) {
    Position& position = positions.emplace_back(Position{logprobs["tokens"].at(index).string()});
    position.likeliest[position.chosen] = value_of(logprobs["token_logprobs"].at(index));
    const JsonField others = logprobs["top_logprobs"].at(index);
    for (const std::string& token : others.keys()) {
      position.likeliest.emplace(token, value_of(others[token]));
    }
  }
  return positions;
}

Continuation continue_prompt(const load::Server& server, const std::string& prompt,
                             const LoadOptions& connection) {
  Json request = {{"model", server.model},
                  {"prompt", prompt},
                  {"max_tokens", tokens_per_prompt},
                  {"temperature", 0},
                  {"logprobs", alternatives}};
  if (!connection.extra_body.empty()) {
    request.merge_patch(from_text(connection.extra_body));
  }
  const Deadlines& deadlines = connection.deadlines;
  const HttpReply reply =
      http_call({.url = server.url,
                 .json_body = to_text(request),
                 .bearer_token = server.api_key,
                 .headers = server.headers,
                 .timeout_seconds = std::min({deadlines.first_token, deadlines.request,
                                              deadlines.total.value_or(deadlines.request)})});
  const std::string body = reply.ok() ? reply.body : without_values(reply.body, server.secrets());
  if (!reply.ok()) {
    fail("the server gave HTTP {}: {}", reply.status, printable(body, 400));
  }
  const JsonField choice = JsonField::parse(body, "the server's reply")["choices"].at(0);
  if (!choice["logprobs"].present() && !choice["text"].string_or("").empty()) {
    fail("the server gives no log-probabilities");
  }
  return {prompt, read_positions(choice["logprobs"])};
}

/// A token that is not listed is at most as likely as the last that is.
double logprob_in(const Position& position, const std::string& token) {
  const auto found = position.likeliest.find(token);
  return found != position.likeliest.end()
             ? found->second
             : std::ranges::min(position.likeliest | std::views::values);
}

double difference_between(const Position& stored, const Position& current) {
  const auto of = [&](const std::string& token) {
    return std::abs(logprob_in(stored, token) - logprob_in(current, token));
  };
  // Two flat distributions over different tokens have close values and nothing in common.
  const bool are_strangers =
      !stored.likeliest.contains(current.chosen) && !current.likeliest.contains(stored.chosen);
  return std::max({of(stored.chosen), of(current.chosen), are_strangers ? 1.0 : 0.0});
}

/// For the other server to stop here, its end token had to make up at least this much.
double lead_of(const Position& position) {
  double lead = position.likeliest.size() > 1 ? HUGE_VAL : 1;
  for (const auto& [token, logprob] : position.likeliest) {
    if (token != position.chosen) {
      lead = std::min(lead, std::abs(position.likeliest.at(position.chosen) - logprob));
    }
  }
  return lead;
}

}  // namespace

Baseline Baseline::load(const fs::path& file) {
  const JsonField root = JsonField::load(file);
  if (!root.is_object() || root["logprob_baseline"].text() != std::to_string(format_version)) {
    fail("{} is not a baseline of version {}; make one with --record", file.string(),
         format_version);
  }
  Baseline baseline{root["model"].string()};
  for (const JsonField& stored : root["continuations"].items()) {
    Continuation& continuation =
        baseline.continuations.emplace_back(Continuation{stored["prompt"].string()});
    for (const JsonField& step : stored["positions"].items()) {
      Position& position = continuation.positions.emplace_back(Position{step["chosen"].string()});
      std::vector<std::string> tokens = step["likeliest"].keys();
      tokens.push_back(position.chosen);
      for (const std::string& token : tokens) {
        position.likeliest[token] = step["likeliest"][token].number(-HUGE_VAL, 1);
      }
    }
  }
  if (baseline.continuations.empty()) {
    root["continuations"].reject("is empty");
  }
  return baseline;
}

void Baseline::save(const fs::path& file) const {
  Json list = Json::array();
  for (const Continuation& continuation : continuations) {
    Json positions = Json::array();
    for (const Position& position : continuation.positions) {
      positions.push_back({{"chosen", position.chosen}, {"likeliest", position.likeliest}});
    }
    list.push_back({{"prompt", continuation.prompt}, {"positions", positions}});
  }
  const Json root = {
      {"logprob_baseline", format_version}, {"model", model}, {"continuations", list}};
  make_folder(fs::absolute(file).parent_path());
  write_file(file, to_text(root, 1) + "\n");
}

Baseline ask_for_logprobs(const LoadOptions& connection, const Baseline* like) {
  const load::Server server = load::Server::from(connection);
  std::vector<std::string> prompts = own_prompts();
  if (like != nullptr) {
    prompts.clear();
    for (const Continuation& continuation : like->continuations) {
      prompts.push_back(continuation.prompt);
    }
  }
  // Batched steps run other kernels than single ones do, so the prompts go together.
  const auto at_once = static_cast<std::size_t>(connection.concurrency.value_or(1));
  Baseline current{server.model};
  for (std::size_t first = 0; first < prompts.size(); first += at_once) {
    std::vector<std::future<Continuation>> replies;
    for (std::size_t index = first; index < std::min(first + at_once, prompts.size()); ++index) {
      replies.push_back(
          std::async(std::launch::async, continue_prompt, server, prompts[index], connection));
    }
    for (std::future<Continuation>& reply : replies) {
      current.continuations.push_back(reply.get());
    }
  }
  return current;
}

bool Agreement::within(double tolerance) const {
  return positions > 0 && mean_difference <= tolerance && largest_difference <= 10 * tolerance;
}

Agreement compare_logprobs(const Baseline& baseline, const Baseline& current) {
  Agreement agreement;
  double sum = 0;
  for (std::size_t prompt = 0; prompt < baseline.continuations.size(); ++prompt) {
    const std::vector<Position>& stored = baseline.continuations[prompt].positions;
    const std::vector<Position>& now = current.continuations.at(prompt).positions;
    const std::size_t common = std::min(stored.size(), now.size());
    const std::vector<Position>& longer = stored.size() > now.size() ? stored : now;
    for (std::size_t index = 0; index < longer.size(); ++index) {
      const double difference =
          index < common ? difference_between(stored[index], now[index]) : lead_of(longer[index]);
      sum += difference;
      agreement.largest_difference = std::max(agreement.largest_difference, difference);
      ++agreement.positions;
      if (index == common || stored[index].chosen != now[index].chosen) {
        ++agreement.diverged;
        break;
      }
    }
  }
  agreement.mean_difference = sum / std::max(agreement.positions, 1);
  return agreement;
}

}  // namespace infersweep::eval
