#include "worker/live_server.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/log_signs.hpp"
#include "http/http_client.hpp"
#include "job/job.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {

bool stands_for(const std::string& listed, const std::string& name) {
  const std::string short_name = short_name_of(name);
  const std::string in_hub_cache = "/models--" + replace_all(name, "/", "--") + "/";
  // Two publishers' models of one name are two models.
  const auto is_hub_id = [](const std::string& text) {
    return std::ranges::count(text, '/') == 1 && !text.starts_with('/') && !text.starts_with('.');
  };
  if (is_hub_id(listed) && is_hub_id(name)) {
    return to_lower(listed) == to_lower(name);
  }
  return !short_name.empty() &&
         (is_among(short_name_of(listed), {short_name, short_name + ".gguf"}) ||
          contains(listed, in_hub_cache));
}

}  // namespace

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

ServerDescription LiveServer::describe() const {
  const std::map<std::string, load::Server> workers = this->workers();
  const bool is_worker = workers.empty() || workers.contains(service_.process);
  return describe_by_recipe(front_, is_worker ? front_ : workers.begin()->second, service_);
}

bool LiveServer::check_health(double seconds) const {
  HttpReply reply;
  try {
    reply = front_.call(service_.health_path, seconds);
  } catch (const NetworkError&) {
    return false;
  }
  // SGLang's 503 has no body, and may only mean a long step. A gateway's may mean that it is busy.
  if (const std::string message = complaint_in(reply.body);
      reply.status == 503 && service_.health_path != "/v1/models" && !message.empty()) {
    fail("the server says at {}: {}", service_.health_path, printable(message, 400));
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

HealthWatch::HealthWatch(const LiveServer& server, double silence_seconds)
    : server_(server), silence_seconds_(silence_seconds) {}

void HealthWatch::observe(double progress) {
  // After a pause of our own, the time alone says nothing.
  constexpr int least_unanswered_checks = 3;
  const double interval = silence_seconds_ / 12;
  if (std::exchange(progress_, progress) == progress) {
    if (monotonic_seconds() < next_check_) {
      return;
    }
    if (!server_.check_health(interval)) {
      if (++unanswered_checks_ >= least_unanswered_checks &&
          monotonic_seconds() - last_sign_of_life_ >= silence_seconds_) {
        fail("the server is frozen: for {} it has sent no token, and has not answered at {}",
             format_duration(silence_seconds_), server_.service().health_path);
      }
      return;
    }
  }
  unanswered_checks_ = 0;
  last_sign_of_life_ = monotonic_seconds();
  next_check_ = last_sign_of_life_ + interval;
}

std::optional<std::string> find_listed(const std::vector<load::ListedModel>& list,
                                       const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(list, name, &load::ListedModel::id) > 0) {
      return name;
    }
  }
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(list, [&](const load::ListedModel& listed) {
      return stands_for(listed.id, name) || stands_for(listed.root, name);
    });
    if (found != list.end()) {
      return found->id;
    }
  }
  return std::nullopt;
}

}  // namespace infersweep::sweep
