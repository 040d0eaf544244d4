#include "sweep/live_server.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "load/reply_stream.hpp"
#include "load/request_body.hpp"
#include "load/server.hpp"
#include "runners/failure.hpp"
#include "sweep/diagnosis.hpp"

namespace infersweep::sweep {
namespace {

constexpr double first_pause_seconds = 0.01;
constexpr double longest_pause_seconds = 0.5;

bool lists_model(const std::string& body, const std::string& model) {
  const auto entries = JsonField::parse(body, "the server's list of models")["data"].items();
  return std::ranges::any_of(
      entries, [&](const JsonField& entry) { return entry["id"].string_or("") == model; });
}

}  // namespace

LiveServer::LiveServer(runners::Deployment& deployment, recipes::Service service, std::string model)
    : deployment_(deployment), service_(std::move(service)), model_(std::move(model)) {
  if (!service_.url.empty()) {
    const load::Server server = load::Server::from({.base_url = service_.url});
    url_ = server.root;
    api_key_ = server.api_key;
    return;
  }
  const auto front =
      std::ranges::find(deployment.processes(), service_.process, &runners::StartedProcess::name);
  url_ = front->endpoint.url();
  log_ = front->command.output;
}

std::map<std::string, std::string> LiveServer::worker_urls() const {
  std::map<std::string, std::string> urls;
  for (const runners::StartedProcess& process : deployment_.processes()) {
    if (std::ranges::count(service_.workers, process.name) > 0) {
      urls[process.name] = process.endpoint.url();
    }
  }
  if (!service_.url.empty()) {
    urls["server"] = url_;
  }
  return urls;
}

void LiveServer::wait_until_ready(double seconds,
                                  const std::function<void(std::string_view)>& on_wait) {
  const double deadline = monotonic_seconds() + seconds;
  std::string obstacle = "it did not answer";
  const auto keep_waiting = [&] {
    throw_if_interrupted();
    check_alive();
    if (monotonic_seconds() > deadline) {
      fail("the server was not ready after {}: {}", format_duration(seconds), obstacle);
    }
    on_wait(last_line(read_tail(log_, log_tail_bytes)));
  };
  for (double pause = first_pause_seconds; true;
       pause = std::min(pause * 1.5, longest_pause_seconds)) {
    obstacle = find_obstacle(
        {.bearer_token = api_key_, .timeout_seconds = seconds + 1, .on_wait = keep_waiting});
    if (obstacle.empty()) {
      check_alive();  // If ours lost the port and died, the answers were somebody else's.
      return;
    }
    check_alive(pause);
    keep_waiting();
  }
}

/// A router that starts before its workers may give up on them.
std::string LiveServer::find_unready_process(HttpCall call) {
  const std::vector<plan::PlannedProcess>& planned = deployment_.launch().plan.processes;
  for (std::size_t index = 0; index < planned.size() && !has_started_all_; ++index) {
    const plan::PlannedProcess& process = planned[index];
    if (!process.starts_last && !process.health_path.empty()) {
      call.url = deployment_.processes()[index].endpoint.url() + process.health_path;
      if (const HttpReply health = http_call(call); !health.ok()) {
        return fmt::format("{} gave HTTP {} at {}", process.name, health.status,
                           process.health_path);
      }
    }
  }
  if (!std::exchange(has_started_all_, true)) {
    deployment_.start(true);
  }
  return "";
}

std::string LiveServer::find_obstacle(HttpCall call) {
  try {
    if (std::string obstacle = find_unready_process(call); !obstacle.empty()) {
      return obstacle;
    }
    call.url = url_ + service_.health_path;
    if (const HttpReply health = http_call(call); health.status == 401) {
      fail("the server wants a key; set OPENAI_API_KEY for a 'url'");
    } else if (!health.ok()) {
      return fmt::format("{} gave HTTP {}", service_.health_path, health.status);
    }
    // Behind a proxy, any of them may have lost its port.
    for (const runners::StartedProcess& process : deployment_.processes()) {
      if (const std::string stranger = deployment_.stranger_for(process); !stranger.empty()) {
        throw runners::ClassedError(
            {runners::Failure::Class::start_up,
             fmt::format("{} has taken the port {}", stranger, process.endpoint.port), true});
      }
    }
    call.url = url_ + "/v1/models";
    const HttpReply models = http_call(call);
    if (!models.ok()) {
      return fmt::format("/v1/models gave HTTP {}", models.status);
    }
    if (!lists_model(models.body, model_)) {
      return fmt::format("it does not list the model '{}'", model_);
    }
    return try_one_token(std::move(call));
  } catch (const NetworkError& error) {
    return error.what();
  }
}

std::string LiveServer::try_one_token(HttpCall call) const {
  const load::Request request{.input_tokens = 1, .output_tokens = 1};
  const load::BodyWriter writer({.model = model_}, {.ignore_eos = true});
  call.url = url_ + "/v1/completions";
  call.json_body = writer.write(load::prompt_member(std::array{0}), 1);
  const HttpReply reply = http_call(call);

  load::ReplyContext context;
  load::ReplyStream stream(request, 0, context);
  stream.receive(reply.body, 0);
  const load::Record record = stream.finish(reply.status, "", 0);
  if (reply.status == 400 || reply.status == 401 || reply.status == 422) {
    fail("the server refuses our requests: {}", record.error);
  }
  return record.ok() ? "" : "it generates no token: " + record.error;
}

std::string LiveServer::describe() const {
  if (service_.describe_path.empty()) {
    return "{}";
  }
  // Routers and older engines lack the route.
  const std::map<std::string, std::string> workers = worker_urls();
  const bool is_worker = workers.empty() || workers.contains(service_.process);
  const load::Server server{.root = is_worker ? url_ : workers.begin()->second,
                            .api_key = api_key_};
  std::optional<JsonField> answer = server.ask(service_.describe_path);
  if (answer && (*answer)["role"].is_string()) {
    // A worker of ours tells only of itself, and its router of all.
    answer = load::Server{.root = url_, .api_key = api_key_}.ask(service_.describe_path);
  }
  Json description = Json::object();
  if (answer && service_.version_key.empty()) {
    description = parse_in_order(answer->text(), "the engine's description");
  }
  if (answer && !service_.version_key.empty() && (*answer)[service_.version_key].is_string()) {
    description["version"] = (*answer)[service_.version_key].string();
  }
  return to_text(description);
}

bool LiveServer::alive() {
  return !deployment_.find_ended(0);
}

void LiveServer::check_alive(double seconds) {
  const auto ended = deployment_.find_ended(seconds);
  if (!ended) {
    return;
  }
  // A process that exits says why. One that is killed cannot, and its last line would mislead.
  const std::string last_words = last_words_of(read_tail(ended->log, log_tail_bytes));
  const bool explains = ended->status.signal == 0 && !last_words.empty();
  fail("the {} process {}{}", ended->name, ended->status.describe(),
       explains ? ": " + last_words : "");
}

}  // namespace infersweep::sweep
