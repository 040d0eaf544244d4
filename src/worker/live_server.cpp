#include "worker/live_server.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/error_watch.hpp"
#include "http/http_client.hpp"
#include "json/json.hpp"
#include "platform/files.hpp"
#include "platform/log_file.hpp"
#include "runners/failure.hpp"

namespace infersweep::sweep {

LiveServer::LiveServer(runners::Deployment& deployment, recipes::Service service, LoadOptions load)
    : deployment_(deployment), service_(std::move(service)) {
  load.base_url = service_.url;
  if (service_.url.empty()) {
    const auto front =
        std::ranges::find(deployment.processes(), service_.process, &runners::StartedProcess::name);
    load.base_url = front->endpoint.url();
    log_ = front->command.output;
  }
  load.api_key = service_.url.empty() ? deployment.launch().api_key : load::users_api_key();
  front_ = load::Server::from(load);
}

std::map<std::string, load::Server> LiveServer::workers() const {
  std::map<std::string, load::Server> workers;
  for (const runners::StartedProcess& process : deployment_.processes()) {
    if (std::ranges::count(service_.workers, process.name) > 0) {
      workers[process.name] = {
          .root = process.endpoint.url(), .api_key = front_.api_key, .headers = front_.headers};
    }
  }
  if (!service_.url.empty()) {
    workers["server"] = front_;
  }
  return workers;
}

std::string LiveServer::describe() const {
  if (service_.describe_path.empty()) {
    return "{}";
  }
  // Routers and older engines lack the route.
  const std::map<std::string, load::Server> workers = this->workers();
  const bool is_worker = workers.empty() || workers.contains(service_.process);
  std::optional<JsonField> answer =
      (is_worker ? front_ : workers.begin()->second).ask(service_.describe_path);
  if (answer && (*answer)["role"].is_string()) {
    // A worker of ours tells only of itself, and its router of all.
    answer = front_.ask(service_.describe_path);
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

bool LiveServer::check_health(double seconds) const {
  HttpReply reply;
  try {
    reply = http_call({.url = front_.root + service_.health_path,
                       .bearer_token = front_.api_key,
                       .headers = front_.headers,
                       .timeout_seconds = seconds});
  } catch (const NetworkError&) {
    return false;
  }
  // SGLang's 503 has no body, and may only mean a long step. A gateway's may mean that it is busy.
  const Json body = Json::parse(reply.body, nullptr, false);
  if (const Json::json_pointer message("/error/message");
      reply.status == 503 && service_.health_path != "/v1/models" && body.contains(message) &&
      body.at(message).is_string()) {
    fail("the server says at {}: {}", service_.health_path,
         printable(body.at(message).get<std::string>(), 400));
  }
  return true;
}

bool LiveServer::alive() {
  return !deployment_.find_ended(0);
}

void LiveServer::check_alive(double seconds) {
  const auto ended = deployment_.find_ended(seconds);
  if (!ended) {
    return;
  }
  // A process that exits says why. The last line of one that is killed would mislead, but SGLang
  // kills itself after a worker's error.
  std::string cause = last_words_of(read_log_tail(ended->log, log_tail_bytes));
  if (ended->status.signal != 0) {
    ErrorWatch errors;
    errors.read(ended->log, 0);
    cause = errors.last_error();
  }
  fail("the {} process {}{}", ended->name, ended->status.describe(),
       cause.empty() ? "" : ": " + cause);
}

}  // namespace infersweep::sweep
