// When a server counts as ready, and what is read from its metrics.

#include <atomic>

#include "../runners/rig.hpp"
#include "diagnosis/log_signs.hpp"
#include "load/prometheus.hpp"
#include "outcome/telemetry.hpp"
#include "support/scripted_server.hpp"
#include "worker/live_server.hpp"

namespace infersweep::testing::engines_readiness_test {
namespace {

using Script = ScriptedServer::Script;

/// It is healthy, and lists that model; with none, it has no list. `generate` answers each POST.
Script gateway(const std::string& listed, const Script& generate) {
  return [=](const Exchange& exchange) {
    const std::string& path = exchange.request.path;
    if (path.ends_with("completions")) {
      generate(exchange);
    } else if (path == "/v1/models" && !listed.empty()) {
      exchange.reply(200, fmt::format(R"({{"data":[{{"id":"{}"}}]}})", listed));
    } else {
      exchange.reply(path == "/health" ? 200 : 404, "{}");
    }
  };
}

Entry entry_at(const ScriptedServer& server, const std::string& load = "") {
  return {.model = "maker/Model",
          .framework = "external",
          .more = fmt::format("url: '{}', load: {{{}}},", server.url(), load)};
}

TEST_CASE("readiness asks by the route, and with the prompts, fields and headers, of the load") {
  using Test = std::function<bool(const ReceivedRequest&)>;
  const Test is_chat = [](const auto& request) { return contains(request.path, "chat"); };
  const Test is_text = [](const auto& request) { return request.json()["prompt"].is_string(); };
  const Test has_header = [](const auto& request) { return request.headers.contains("x-pool"); };
  const Test has_field = [](const auto& request) { return request.json()["tier"].present(); };
  const std::map<std::string, Test> cases = {{"backend: openai-chat", is_chat},
                                             {"prompt-form: text", is_text},
                                             {"prompt-form: auto", is_text},
                                             {"header: x-pool=blue", has_header},
                                             {R"(extra-body: '{"tier": 1}')", has_field}};
  for (const auto& each : cases) {
    INFO(each.first);
    const ScriptedServer server(gateway("", [&](const Exchange& exchange) {
      each.second(exchange.request) ? exchange.stream_completion() : exchange.reply(422, "no");
    }));
    Rig().sweep_to(0, {entry_at(server, each.first)});
  }
}

TEST_CASE("a sweep and its SLO say why a point has no TPOT") {
  const ScriptedServer server(gateway("", [](const Exchange& exchange) {
    const int tokens = exchange.request.max_tokens();
    exchange.start_stream();
    exchange.send_text(std::string(4 * static_cast<std::size_t>(tokens), 'a'));
    exchange.finish_stream(exchange.request.prompt().size(), tokens);
  }));
  const Rig rig;
  check_contains(rig.sweep_to(0, {entry_at(server)}, {"--name", "whole"}).output, "held text back");
  check_contains(rig.infersweep({"recipe", "whole", "--slo", "median_intvty>=1"}).errors,
                 "no sample has median_intvty; one of them says: the server or a proxy held");
}

TEST_CASE("a server whose first token shows as nothing becomes ready") {
  const ScriptedServer server(gateway("", [](const Exchange& exchange) {
    exchange.stream_completion(exchange.request.max_tokens() == 1 ? 0
                                                                  : exchange.request.max_tokens());
  }));
  Rig().sweep_to(0, {entry_at(server)});
}

TEST_CASE("an answer that cannot change ends the wait, and one that can does not", "[waits]") {
  const int status = GENERATE(400, 401, 403, 405, 422, 404, 429, 500, 503);
  INFO(status);
  const bool is_final = status < 429 && status != 404;
  std::atomic<int> asked = 0;
  const ScriptedServer server(gateway(Entry().model, [&](const Exchange& exchange) {
    ++asked <= 6 || is_final ? exchange.reply(status, "not now") : exchange.stream_completion();
  }));
  const Rig rig;
  rig.script_engine(forward_to(server.url()));
  rig.sweep_to(is_final ? 1 : 0, {scripted()});
  if (is_final) {
    check_contains(rig.column("reason"),
                   fmt::format("will not become ready: it generates no token: HTTP {}", status));
  }
}

TEST_CASE("a healthy server that keeps failing is given up long before the start-up timeout",
          "[waits]") {
  const ScriptedServer server(
      gateway("", [](const Exchange& exchange) { exchange.reply(404, "no such route"); }));
  const Rig rig;
  rig.script_engine(forward_to(server.url()));
  rig.sweep_to(1, {scripted()});
  check_contains(rig.column("reason"), "will not become ready");
  check_contains(rig.column("reason"), "backend: openai-chat");
}

TEST_CASE("an engine that hangs after an error is given up, and the error gives the class") {
  const auto [error, kind] = GENERATE(table<std::string, std::string>(
      {{"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "out-of-memory"},
       {"ValueError: unknown quantization", "start-up"}}));
  const Rig rig;
  rig.script_engine(fmt::format("echo '{}'; exec sleep 1000", error));
  rig.sweep_to(1, {scripted()}, {"--stuck-timeout", "0.3"});
  check_contains(rig.column("reason"), "after this error: " + error);
  CHECK(rig.column("failure_class") == kind);
}

TEST_CASE("an engine that is silent without an error keeps its whole start-up timeout") {
  const Rig rig;
  rig.script_engine("echo 'WARNING ImportError: no deep_ep'; sleep 1");
  rig.sweep_to(0, {scripted()}, {"--stuck-timeout", "0.1"});
}

TEST_CASE("an error counts only among a log's last lines, and idle talk is no progress") {
  const TempFolder folder;
  sweep::ErrorWatch watch;
  std::map<std::string, std::string> logs;
  const auto add = [&](const std::string& name, const std::string& text, double now) {
    watch.read(folder.write(name, logs[name] += text), now);
  };
  add("decode", "ERROR: pip's dependency resolver found a conflict\n", 1);
  CHECK(watch.last_error().empty());
  add("decode", "RuntimeError: NCCL failed\nshutting down\n", 2);
  add("decode", join(std::vector<std::string>(20, "frame #1: c10::Error\n"), ""), 2);
  add("decode", "INFO: \"GET /health HTTP/1.1\" 503\nWaiting for 1 core engine\n", 3);
  CHECK(watch.last_error() == "RuntimeError: NCCL failed");
  CHECK(watch.last_growth() == 2);
  add("prefill", "loading\n", 4);
  CHECK(watch.last_error() == "RuntimeError: NCCL failed");
  CHECK(watch.last_growth() == 4);
  add("decode", join(std::vector<std::string>(10, "Loading shards"), "\r"), 5);
  CHECK(watch.last_error().empty());
}

TEST_CASE("an engine that kills itself after an error is reported with that error") {
  const Rig rig;
  rig.script_engine("echo 'RuntimeError: sizes differ'; echo 'Received sigquit'; kill -9 $$");
  rig.sweep_to(1, {scripted()});
  check_contains(rig.column("reason"), "RuntimeError: sizes differ");
}

TEST_CASE("the colours of an engine's log stay out of its reason and its stored log") {
  const Rig rig;
  rig.script_engine(R"(printf '\033[31mERROR\033[0m no workers\033[0m\n'; exit 1)");
  rig.sweep_to(1, {scripted()});
  check_contains(rig.column("reason"), "ERROR no workers");
  check_contains(rig.column("log_tail"), "ERROR no workers\n");
}

TEST_CASE("a missing health route or a list of other models is given up as stuck") {
  const bool is_healthy = GENERATE(false, true);
  const ScriptedServer server([&](const Exchange& exchange) {
    exchange.reply(is_healthy ? 200 : 404, R"({"data":[{"id":"one"},{"id":"two"}]})");
  });
  const Rig rig;
  rig.script_engine(forward_to(server.url()));
  rig.sweep_to(1, {scripted()}, {"--stuck-timeout", "0.3"});
  check_contains(rig.column("reason"), "will not become ready");
  check_contains(rig.column("reason"), is_healthy ? "but one, two" : "HTTP 404 at /health");
}

TEST_CASE("a running server is asked by its own name for the model, but never for another model") {
  const auto [listed, load, code] = GENERATE(table<std::string, std::string, int>(
      {{"/weights/model/", "", 0}, {"alias", "", 1}, {"alias", "served-model-name: alias", 0}}));
  const ScriptedServer server(gateway(listed, [name = listed](const Exchange& exchange) {
    exchange.request.json()["model"].string() == name ? exchange.stream_completion()
                                                      : exchange.reply(404, "no such model");
  }));
  const Rig rig;
  rig.sweep_to(code, {entry_at(server, load)});
  if (code != 0) {
    check_contains(rig.column("reason"), "'served-model-name'");
  }
}

TEST_CASE("a model is found under its folder, its file or its place in the hub's cache") {
  const auto finds = [](const char* id, const char* root = "") {
    return sweep::find_listed({{"other"}, {id, root}}, {"maker/Model", "/data/weights"}) == id;
  };
  for (const char* id : {"maker/Model", "Model", "weights", "/mnt/weights", "Model.gguf",
                         "/hub/models--maker--Model/snapshots/0a1b"}) {
    CHECK(finds(id));
  }
  CHECK(finds("alias", "maker/Model"));
  for (const char* id : {"rival/Model", "maker/Model-FP8", "/hub/models--maker--Model-2/x", ""}) {
    CHECK_FALSE(finds(id));
  }
}

TEST_CASE("ranks that share a batch count once, and data-parallel ranks add up") {
  const load::SeriesTotal total = load::total_of(R"(
r{dp_rank="0",model="a \"tp_rank\"=\"1\", }",pp_rank="0",tp_rank="0"} 3
r{dp_rank="0",model="a \"tp_rank\"=\"1\", }",pp_rank="1",tp_rank="1"} 3
r{dp_rank="1",moe_ep_rank="2",priority="",tp_rank="2"} 5
r{dp_rank="1",moe_ep_rank="2",priority="7",tp_rank="2"} 4
r{dp_rank="1",moe_ep_rank="3",priority="",tp_rank="3"} 0
r{engine="1"} 1
r{engine="2"} 1
)",
                                                 "r");
  CHECK(total.sum == 10);
  CHECK(total.count == 4);
}

TEST_CASE("gauges that never showed a running request are left out") {
  const auto figures_with = [](double running) {
    const sweep::WorkerLog log{.readings = {{1, {{"running", 0}, {"waiting", 0}, {"kv-use", 0}}},
                                            {2, {{"running", running}, {"kv-use", 0.5}}}}};
    return log.figures(0, 2);
  };
  CHECK(figures_with(0).empty());
  CHECK(figures_with(4) ==
        sweep::Figures{{"engine_running", 2}, {"engine_waiting", 0}, {"engine_kv_use", 0.5}});
}

TEST_CASE("bench finds cache hits in the metrics, but does not blame it for other clients' hits") {
  // Each of our requests comes with one from another client, if there is one, and that one hits.
  const bool is_shared = GENERATE(false, true);
  const char* report = GENERATE("", R"(,"prompt_tokens_details":{"cached_tokens":0})");
  std::atomic<std::size_t> tokens = 0;
  const ScriptedServer server([&](const Exchange& exchange) {
    if (exchange.request.path.ends_with("completions")) {
      tokens += exchange.request.prompt().size();
      exchange.start_stream();
      exchange.send_text();
      exchange.finish_stream(exchange.request.prompt().size(), 1, report);
    } else if (exchange.request.path == "/engine/metrics") {
      exchange.reply(200,
                     fmt::format("vllm:prefix_cache_hits_total {}\nvllm:prompt_tokens_total {}",
                                 500 + tokens, 500 + (tokens * (is_shared ? 2 : 1))));
    } else {
      exchange.reply(404, "");
    }
  });
  const Finished bench = Rig().infersweep(
      {"bench", "--base-url", server.url() + "/engine", "--model", "m", "--random-input-len", "20",
       "--random-output-len", "1", "--num-prompts", "4", "--format", "json"});
  CHECK(bench.json()["valid"].text() == (is_shared ? "true" : "false"));
  check_contains(bench.output, is_shared ? "other clients" : "80 of 80 prompt tokens were cached");
}

}  // namespace
}  // namespace infersweep::testing::engines_readiness_test
