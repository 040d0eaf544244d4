#include <nlohmann/json.hpp>

#include "core/utf8.hpp"
#include "engine_cli/serving.hpp"
#include "http/http_client.hpp"
#include "http/url.hpp"
#include "peers/router.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"
#include "server/api.hpp"
#include "server/http_server.hpp"

namespace infersweep::engine_cli {
namespace {

constexpr double workers_start_seconds = 1800;

/// A worker as its HTTP port shows it.
struct WorkerAddress {
  std::string url;
  std::string peer_address;
  JsonField facts;
};

/// Waits while a worker loads its model, during which it refuses connections. One that takes a call
/// and says nothing is frozen. It gets several calls, so that a pause of the whole job is forgiven.
JsonField ask(const std::string& url, const ServeFlags& flags, const std::string& body = "") {
  constexpr int most_silent_calls = 3;
  const double call_seconds = flags.heartbeat_seconds / most_silent_calls;
  int silent_calls = 0;
  StatusLine status;
  for (const double deadline = monotonic_seconds() + workers_start_seconds;; sleep_seconds(0.1)) {
    const double start = monotonic_seconds();
    try {
      const HttpReply reply = http_call({.url = url,
                                         .json_body = body,
                                         .bearer_token = flags.api_key,
                                         .timeout_seconds = call_seconds});
      if (!reply.ok()) {
        fail("{} gave HTTP {}: {}", url, reply.status, printable(reply.body, 200));
      }
      return JsonField::parse(reply.body, url);
    } catch (const NetworkError& error) {
      silent_calls = monotonic_seconds() - start > 0.9 * call_seconds ? silent_calls + 1 : 0;
      if (silent_calls == most_silent_calls) {
        fail("the worker behind {} is frozen or unreachable: it has not answered for {:g} s", url,
             flags.heartbeat_seconds);
      }
      if (monotonic_seconds() > deadline) {
        throw;
      }
      status.show(fmt::format("waiting for a worker: {}", error.what()));
    }
  }
}

/// `flag` is "prefill", "decode" or "worker".
std::vector<WorkerAddress> find_workers(const std::vector<std::string>& urls, std::string_view flag,
                                        const ServeFlags& flags) {
  const std::string_view role = flag == "worker" ? "server" : flag;
  std::vector<WorkerAddress> workers;
  for (std::string url : urls) {
    const std::optional<Url> parts = Url::parse(url);
    if (!parts) {
      fail<UsageError>("--{} '{}' is no URL", flag, printable(url));
    }
    url.erase(url.find_last_not_of('/') + 1);
    const JsonField facts = ask(url + "/version", flags);
    if (facts["role"].string_or("server") != role) {
      fail("{} is given as --{}, but was not started with --role {}", url, flag, role);
    }
    const JsonField port =
        (role == "server" ? ask(url + "/peer_port", flags, "{}") : facts)["peer_port"];
    workers.push_back({url, fmt::format("{}:{}", parts->host, port.int32(1, 65535)), facts});
  }
  return workers;
}

std::vector<std::string> addresses_of(const std::vector<WorkerAddress>& workers) {
  std::vector<std::string> addresses(workers.size());
  std::ranges::transform(workers, addresses.begin(), &WorkerAddress::peer_address);
  return addresses;
}

/// Returns the first generating worker's description, with any first prefill worker's within it.
/// Whatever changes the meaning of a result shows if any worker has it.
Json describe(const std::vector<WorkerAddress>& prefill,
              const std::vector<WorkerAddress>& generating) {
  const auto facts_of = [](const WorkerAddress& worker) {
    Json facts = parse_in_order(worker.facts.text(), worker.url);
    facts.erase("peer_port");
    facts.erase("role");
    return facts;
  };
  Json whole = facts_of(generating.front());
  for (const std::vector<WorkerAddress>* role : {&prefill, &generating}) {
    for (const WorkerAddress& worker : *role) {
      const Json facts = facts_of(worker);
      merge_hardware(whole, facts);
      for (const char* key :
           {"quantised_at_load", "synthetic_acceptance_length", "prefix_caching"}) {
        if (facts.value(key, Json(false)) != Json(false)) {
          whole[key] = facts[key];
        }
      }
    }
  }
  whole["role"] = "router";
  if (prefill.empty()) {
    whole["workers"] = generating.size();
  } else {
    whole.update({{"prefill_workers", prefill.size()},
                  {"decode_workers", generating.size()},
                  {"prefill", facts_of(prefill.front())}});
  }
  return whole;
}

}  // namespace

int route(const ServeFlags& flags, const RouteFlags& workers) {
  const bool is_aggregated = !workers.aggregated.empty();
  if (workers.prefill.empty() != is_aggregated || workers.decode.empty() != is_aggregated) {
    fail<UsageError>("a router needs either --worker, or both --prefill and --decode");
  }
  raise_open_file_limit();
  const std::string token = link::require_token("a router");
  server::HttpServer http(flags.host, flags.port, flags.http_limits);
  require_key_beyond_loopback(http, flags);
  const std::vector<WorkerAddress> prefill = find_workers(workers.prefill, "prefill", flags);
  const std::vector<WorkerAddress> generating =
      is_aggregated ? find_workers(workers.aggregated, "worker", flags)
                    : find_workers(workers.decode, "decode", flags);
  peers::WorkerAddresses addresses{.prefill = addresses_of(prefill)};
  (is_aggregated ? addresses.aggregated : addresses.decode) = addresses_of(generating);
  peers::Router router(addresses, {token, "", flags.heartbeat_seconds, log_failure});

  // Text becomes tokens here, as the workers themselves would make them.
  const JsonField facts = generating.front().facts;
  StatusLine status(progress_log_seconds);
  text::ModelSource source =
      open_source(facts["model"].string(), facts["revision"].string_or(""), status);
  server::TextInterface text =
      load_text(source, model::load_config(source), facts["weights"].string() == "synthetic",
                {facts["chat_format"].string(), facts["chat_template"].string_or(""),
                 facts["generation_config"].string()});
  const std::string name =
      ask(generating.front().url + "/v1/models", flags)["data"].at(0)["id"].string();

  const auto set_profiling = [&](bool is_on) {
    for (const std::vector<WorkerAddress>* role : {&prefill, &generating}) {
      for (const WorkerAddress& worker : *role) {
        const std::string url = worker.url + (is_on ? "/start_profile" : "/stop_profile");
        if (const HttpReply reply =
                http_call({.url = url, .json_body = "{}", .bearer_token = flags.api_key});
            !reply.ok()) {
          fail("{} gave HTTP {}: {}", url, reply.status, printable(reply.body, 200));
        }
      }
    }
  };
  server::Api api({name,
                   flags.api_key,
                   to_text(describe(prefill, generating)),
                   set_profiling,
                   flags.open_sequences,
                   [&] { return router.trouble(); },
                   http.is_on_loopback(),
                   nullptr,
                   {facts["reasoning_parser"].string(), facts["tool_call_parser"].string()}},
                  std::move(text), router, router.limits());
  http.run(api, [&] { status.print(fmt::format("serving {} at {}", name, http.url())); });
  return 0;
}

}  // namespace infersweep::engine_cli
