#include "worker/readiness.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/log_signs.hpp"
#include "http/http_client.hpp"
#include "load/probe.hpp"
#include "platform/clock.hpp"
#include "platform/connection.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "runners/failure.hpp"

namespace infersweep::sweep {
namespace {

constexpr double first_pause_seconds = 0.01;
constexpr double longest_pause_seconds = 0.5;

// How many seconds an obstacle may last, by what it can mean.

/// The engine is still loading.
constexpr double while_loading = std::numeric_limits<double>::infinity();

/// A healthy front end may still be adding the model. Dynamo's takes three seconds.
constexpr double while_settling = 15;

struct Obstacle {
  std::string text;
  double patience = while_loading;
};

using Finding = std::optional<Obstacle>;

bool asks_to_wait(int status) {
  return status == 408 || status == 425 || status == 429 || (status >= 502 && status <= 504);
}

/// Returns a text such as " with the component prefill and the endpoint generate", or "".
std::string describe_filter(const plan::ProbeCount& count) {
  const auto tests = to_vector(count.where, [](const auto& test) {
    return fmt::format("the {} {}", test.first, join(test.second, " or "));
  });
  return tests.empty() ? "" : " with " + join(tests, " and ");
}

class Readiness {
 public:
  Readiness(LiveServer& server, runners::Deployment& deployment, const Expectation& expectation,
            const std::function<void(std::string_view)>& on_wait)
      : server_(server),
        deployment_(deployment),
        expected_(expectation),
        on_wait_(on_wait),
        is_launched_(server.service().url.empty()),
        deadline_(monotonic_seconds() + expectation.seconds) {}

  std::string wait() {
    double since = monotonic_seconds();
    for (double pause = first_pause_seconds; true;
         pause = std::min(pause * 1.5, longest_pause_seconds)) {
      const Finding finding = find_obstacle();
      if (!finding) {
        server_.check_alive();  // If ours lost the port and died, the answers were somebody else's.
        return name_;
      }
      since = finding->patience == obstacle_.patience ? since : monotonic_seconds();
      obstacle_ = *finding;
      server_.check_alive(pause);
      if (monotonic_seconds() - since >= obstacle_.patience) {
        fail("the server will not become ready: {}", obstacle_.text);
      }
      keep_waiting();
    }
  }

 private:
  /// A route may appear only with the model, and a router may be slow to take on healthy workers.
  [[nodiscard]] double while_joining() const { return expected_.stuck_seconds; }

  void check_logs() {
    const double now = monotonic_seconds();
    for (const runners::StartedProcess& process : deployment_.processes()) {
      errors_.read(process.command.output, now);
    }
    if (now - errors_.last_growth() < expected_.stuck_seconds) {
      return;
    }
    if (const std::string error = errors_.last_error(); !error.empty()) {
      fail(
          "the server will not become ready: it has logged nothing for {} (--stuck-timeout) "
          "after this error: {}",
          format_duration(expected_.stuck_seconds), error);
    }
  }

  void keep_waiting() {
    throw_if_interrupted();
    server_.check_alive();
    if (monotonic_seconds() > deadline_) {
      fail("the server was not ready after {}: {}", format_duration(expected_.seconds),
           obstacle_.text);
    }
    check_logs();
    on_wait_(last_line(read_log_tail(server_.log(), log_tail_bytes)));
  }

  HttpReply get(const std::string& url) {
    return http_call({.url = url,
                      .bearer_token = server_.front().api_key,
                      .headers = server_.front().headers,
                      .timeout_seconds = expected_.seconds + 1,
                      .on_wait = [this] { keep_waiting(); }});
  }

  Finding find_obstacle() {
    try {
      for (const auto step : {&Readiness::start_processes, &Readiness::check_health,
                              &Readiness::find_model, &Readiness::send_probe}) {
        if (Finding finding = (this->*step)()) {
          return finding;
        }
      }
      return std::nullopt;
    } catch (const NetworkError& error) {
      return Obstacle{error.what()};
    }
  }

  Finding ask_for_health(const std::string& who, const std::string& root,
                         const plan::Probe& probe) {
    const HttpReply health = get(root + probe.path);
    const std::string text = fmt::format("{} gave HTTP {} at {}", who, health.status, probe.path);
    if (health.status == 401 || health.status == 403) {
      return Obstacle{text + ", so it wants a key", 0};
    }
    if (!health.ok()) {
      const bool is_loading = health.status >= 500 || asks_to_wait(health.status);
      return Obstacle{text, is_loading ? busy_patience() : while_joining()};
    }
    for (const plan::ProbeCount& wanted : probe.counts) {
      if (const int count = count_in(health.body, wanted); count < wanted.least) {
        return Obstacle{fmt::format("{} counts {} of {} at {}{}", who, count, wanted.least,
                                    probe.path, describe_filter(wanted)),
                        busy_patience()};
      }
    }
    return std::nullopt;
  }

  Finding run_probe(const plan::PlannedProcess& process, const plan::Endpoint& endpoint) {
    if (process.probe.kind == plan::Probe::Kind::tcp) {
      try {
        const Connection connection(fmt::format("{}:{}", endpoint.host, endpoint.port), 1);
      } catch (const Error& error) {
        return Obstacle{fmt::format("{}: {}", process.name, error.what())};
      }
    } else if (process.probe.kind != plan::Probe::Kind::none) {
      try {
        return ask_for_health(process.name, endpoint.url(), process.probe);
      } catch (const NetworkError& error) {
        return Obstacle{error.what()};
      }
    }
    return std::nullopt;
  }

  /// Starts each process once those that it comes after are ready, since a router that starts
  /// before its workers may give up on them.
  Finding start_processes() {
    if (!deployment_.fit_flags()) {
      // A set-up may take any time, and a help takes seconds.
      return deployment_.read_setups() ? Obstacle{"its help command has not ended", while_joining()}
                                       : Obstacle{"it has not started"};
    }
    const std::vector<plan::PlannedProcess>& planned = deployment_.launch().plan.processes;
    const auto is_ready = [&](const std::string& name) { return ready_.contains(name); };
    Finding first;
    for (std::size_t index = 0; index < planned.size(); ++index) {
      const plan::PlannedProcess& process = planned[index];
      if (is_ready(process.name) || !std::ranges::all_of(process.after, is_ready)) {
        continue;
      }
      if (started_.insert(process.name).second && !process.after.empty()) {
        deployment_.start_waiting(index);
      }
      if (const Finding finding = run_probe(process, deployment_.processes()[index].endpoint)) {
        first = first ? first : finding;
      } else {
        ready_.insert(process.name);
      }
    }
    return first || ready_.size() == planned.size() ? first : Obstacle{"it has not started"};
  }

  /// This is for a server that says it is busy. Once a router has started, its workers are known to
  /// be up, unless some have no probe, as Dynamo's do not.
  [[nodiscard]] double busy_patience() const {
    const auto& planned = deployment_.launch().plan.processes;
    const auto is_unwatched = [](const plan::PlannedProcess& process) {
      return process.probe.kind == plan::Probe::Kind::none && process.gpus != 0;
    };
    const bool has_router =
        std::ranges::any_of(planned, [](const auto& process) { return !process.after.empty(); });
    return started_.size() == planned.size() && has_router &&
                   std::ranges::none_of(planned, is_unwatched)
               ? while_joining()
               : while_loading;
  }

  /// A server that was running already may be any gateway, with no route but the load's.
  Finding check_health() {
    if (!is_launched_) {
      return std::nullopt;
    }
    Finding finding = ask_for_health("it", server_.url(), {.path = server_.service().health_path});
    if (finding && finding->patience > 0) {
      return finding;
    }
    // Behind a proxy, any of them may have lost its port.
    for (const runners::StartedProcess& process : deployment_.processes()) {
      if (const std::string foreign = deployment_.foreign_listener_for(process); !foreign.empty()) {
        throw runners::ClassedError(
            {runners::Failure::Class::start_up,
             fmt::format("{} has taken the port {}", foreign, process.endpoint.port), true});
      }
    }
    return finding;
  }

  /// Settles `name_`. Where the list lacks names, or the user has given the name, the probe
  /// decides.
  Finding find_model() {
    name_ = server_.front().model;
    const auto list = load::read_model_list(get(server_.url() + "/v1/models"));
    list_is_empty_ = list && list->empty();
    if (!list || list_is_empty_ || std::ranges::count(*list, "", &load::ListedModel::id) > 0 ||
        !expected_.load.served_model_name.empty()) {
      return std::nullopt;
    }
    if (const auto listed = find_listed(*list, {name_, expected_.model_path})) {
      name_ = *listed;
      return std::nullopt;
    }
    // A server of our own has the model that we gave it. Another may have any, and most engines
    // answer whatever name a request bears.
    if (is_launched_ && list->size() == 1) {
      name_ = list->front().id;
      return std::nullopt;
    }
    const auto ids = to_vector(*list, &load::ListedModel::id);
    return Obstacle{fmt::format("it does not list the model '{}', but {}; if one of those is that "
                                "model, give its name as 'served-model-name' in the entry's 'load'",
                                name_, printable(join(ids, ", "), 300)),
                    is_launched_ ? while_joining() : 0};
  }

  Finding send_probe() {
    LoadOptions options = expected_.load;
    options.base_url = server_.url();
    options.api_key = server_.front().api_key;
    options.served_model_name = name_;
    const load::Record record = load::probe(options, expected_.model, [this] { keep_waiting(); });
    if (record.ok()) {
      return std::nullopt;
    }
    std::string text = "it generates no token: " + record.error;
    if (name_ != server_.front().model) {
      text += fmt::format(" (it does not list the model by its name, so it was asked for '{}')",
                          printable(name_, 200));
    }
    if (asks_to_wait(record.status) || (list_is_empty_ && record.status == 404)) {
      return Obstacle{text, busy_patience()};
    }
    if (record.status == 401 && !is_launched_) {
      return Obstacle{text + "; set OPENAI_API_KEY for a 'url'", 0};
    }
    const bool is_refused = record.status >= 400 && record.status < 500;
    if (is_refused && !server_.front().chat) {
      text += "; if it has only the chat route, set 'backend: openai-chat' in the entry's 'load'";
    }
    return Obstacle{text, is_refused && record.status != 404 ? 0 : while_settling};
  }

  LiveServer& server_;
  runners::Deployment& deployment_;
  const Expectation& expected_;
  const std::function<void(std::string_view)>& on_wait_;
  bool is_launched_;
  double deadline_;
  Obstacle obstacle_{"it did not answer"};
  ErrorWatch errors_;
  std::set<std::string> started_;
  std::set<std::string> ready_;
  bool list_is_empty_ = false;
  std::string name_;
};

}  // namespace

std::string wait_until_ready(LiveServer& server, runners::Deployment& deployment,
                             const Expectation& expectation,
                             const std::function<void(std::string_view)>& on_wait) {
  return Readiness(server, deployment, expectation, on_wait).wait();
}

}  // namespace infersweep::sweep
