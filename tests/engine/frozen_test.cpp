// Ranks and workers that are stopped with SIGSTOP.

#include <algorithm>
#include <csignal>
#include <future>

#include "crypto/job_token.hpp"
#include "platform/clock.hpp"
#include "platform/network.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/socket.hpp"

namespace infersweep::testing::engine_frozen_test {
namespace {

const Environment with_token = {{job_token_variable, "a secret of this test"}};
const Arguments impatient = {"--heartbeat-timeout", "1.5"};
const Arguments small = joined(impatient, {"--max-num-seqs", "2", "--threads", "1"});
const Arguments two_ranks = joined(small, {"--tensor-parallel-size", "2"});
const std::string brief = R"({"prompt":[1],"max_tokens":1})";

std::future<HttpReply> start_long_request(const EngineServer& server) {
  return std::async(std::launch::async, [&server] {
    return server.call("/v1/completions", R"({"prompt":[1],"max_tokens":9000,"ignore_eos":true})");
  });
}

void wait_for_tokens(const EngineServer& server) {
  wait_until("it generates", [&] { return server.metric("generation_tokens_total") > 0; });
}

void check_diagnosis(EngineServer& server, const std::string& diagnosis) {
  wait_until("/health fails", [&] { return server.call("/health").status == 503; });
  check_contains(
      JsonField::parse(server.call("/health").body, "/health")["error"]["message"].string(),
      diagnosis);
  wait_until("the log says so", [&] { return contains(server.program().errors(), diagnosis); });
}

std::string frozen_worker(const char* role, const EngineServer& worker) {
  return fmt::format("the {} worker at 127.0.0.1:{} is frozen", role, worker.port());
}

EngineServer router_of(const EngineServer& prefill, const EngineServer& decode,
                       const Arguments& more = {}) {
  return {EngineServer::Command{joined({"infersweep-engine", "route", "--port", "0", "--prefill",
                                        prefill.url(), "--decode", decode.url()},
                                       joined(impatient, more))},
          with_token};
}

TEST_CASE("a frozen rank is named, idle or under load, and its requests fail") {
  const bool is_loaded = GENERATE(false, true);
  const LivelyModel model("tiny-gpt-oss");
  EngineServer server(model.folder(), two_ranks);
  std::future<HttpReply> reply;
  if (is_loaded) {
    reply = start_long_request(server);
    wait_for_tokens(server);
  }
  const int rank = ranks_of(model.folder()).at(1);
  kill(rank, SIGSTOP);
  check_diagnosis(server, fmt::format("(process {} on ", rank));
  check_contains((is_loaded ? reply.get() : server.call("/v1/completions", brief)).body,
                 "is frozen");
  wait_until("no rank is left", [&] { return ranks_of(model.folder()).empty(); });
  CHECK(server.call("/health").status == 503);
  server.program().process().signal(SIGTERM);
  const Finished ended = server.program().finish();
  CHECK(ended.code == 1);
  CHECK_FALSE(contains(ended.errors, "abort is already in progress"));
}

TEST_CASE("a freeze on a second node is named on both") {
  const bool freezes_rank = GENERATE(true, false);
  const LivelyModel model("tiny-gpt-oss");
  const PortLease lease;
  const Arguments flags = joined(
      two_ranks, {"--nnodes", "2", "--dist-init-addr", fmt::format("127.0.0.1:{}", lease.port())});
  Program follower(
      joined({"infersweep-engine", "serve", "--model", model.folder(), "--node-rank", "1"}, flags),
      {}, with_token);
  EngineServer server(model.folder(), flags, with_token);
  const int frozen = freezes_rank ? ranks_of(model.folder()).at(1) : follower.process().id();
  kill(frozen, SIGSTOP);
  check_diagnosis(server, fmt::format("{} (process {} on ", freezes_rank ? "" : "node 1", frozen));
  follower.process().signal(SIGCONT);
  check_contains(follower.finish().errors, "is frozen");
}

TEST_CASE("a pause of the whole job is no freeze") {
  const LivelyModel model("tiny-gpt-oss");
  EngineServer prefill(model.folder(), joined(two_ranks, {"--role", "prefill"}), with_token);
  EngineServer decode(model.folder(), joined(small, {"--role", "decode"}), with_token);
  EngineServer router = router_of(prefill, decode);
  const std::vector<Output> before = answers_of(router, {5});
  std::vector<int> processes = ranks_of(model.folder());
  for (EngineServer* server : {&prefill, &decode, &router}) {
    processes.push_back(server->program().process().id());
  }
  // Those who answer stop first and wake last, so a question is open throughout the pause.
  for (const int process : processes) {
    kill(process, SIGSTOP);
    sleep_seconds(0.1);
  }
  sleep_seconds(2);
  std::ranges::reverse(processes);
  for (const int process : processes) {
    kill(process, SIGCONT);
  }
  CHECK((answers_of(router, {5}) == before));
  for (const EngineServer* server : {&prefill, &decode, &router}) {
    CHECK(server->call("/health").status == 200);
  }
}

TEST_CASE("a load that outlasts the timeout is no freeze") {
  // The ranks wait for a draft model's config, which a hub that says nothing never gives them.
  const LivelyModel model("tiny-qwen3");
  const Socket hub = Socket::listen_on(0);
  Program server(joined({"infersweep-engine", "serve", "--port", "0", "--model", model.folder(),
                         "--speculative-method", "draft_model", "--draft-model", "slow/model"},
                        two_ranks),
                 {},
                 {{"HF_ENDPOINT", fmt::format("http://127.0.0.1:{}", hub.port())},
                  {"HF_HOME", model.folder()},
                  {"HF_HUB_OFFLINE", "0"},
                  {"no_proxy", "127.0.0.1"}});
  wait_until("the ranks run", [&] { return ranks_of(model.folder()).size() == 2; });
  CHECK_FALSE(server.process().wait(3));
  CHECK_FALSE(contains(server.errors(), "frozen"));

  kill(ranks_of(model.folder()).at(1), SIGSTOP);
  const Finished ended = server.finish();
  CHECK(ended.code == 1);
  check_contains(ended.errors, "is frozen");
}

TEST_CASE("a router names a frozen decode worker, and serves through another") {
  const LivelyModel model("tiny-gpt-oss");
  const EngineServer prefill(model.folder(), joined(small, {"--role", "prefill"}), with_token);
  EngineServer decode(model.folder(), joined(small, {"--role", "decode"}), with_token);
  const EngineServer spare(model.folder(), joined(small, {"--role", "decode"}), with_token);
  EngineServer router = router_of(prefill, decode, {"--decode", spare.url()});
  std::future<HttpReply> reply = start_long_request(router);
  wait_for_tokens(decode);
  decode.program().process().signal(SIGSTOP);
  check_diagnosis(router, frozen_worker("decode", decode));
  check_contains(reply.get().body, frozen_worker("decode", decode));
  CHECK(router.call("/v1/completions", brief).ok());

  const Finished late = run_to_end(joined({"infersweep-engine", "route", "--port", "0", "--prefill",
                                           prefill.url(), "--decode", decode.url()},
                                          impatient),
                                   {}, with_token);
  check_contains(late.errors, decode.url() + "/version is frozen");
  decode.program().process().signal(SIGKILL);
}

TEST_CASE("a frozen prefill worker is named by the router and by the decode worker") {
  EngineServer prefill(fixture("tiny-llama"), joined(small, {"--role", "prefill"}), with_token);
  EngineServer decode(fixture("tiny-llama"), joined(small, {"--role", "decode"}), with_token);
  EngineServer router = router_of(prefill, decode);
  answers_of(router, {5});
  prefill.program().process().signal(SIGSTOP);
  // Its other threads go on until the one that takes the signal has been scheduled.
  wait_until("the worker has stopped", [&] {
    return contains(read_text(fmt::format("/proc/{}/stat", prefill.program().process().id())),
                    ") T");
  });
  check_contains(router.call("/v1/completions", brief).body, frozen_worker("prefill", prefill));
  check_diagnosis(router, frozen_worker("prefill", prefill));
  check_diagnosis(decode, frozen_worker("prefill", prefill));

  prefill.program().process().signal(SIGCONT);
  CHECK(router_of(prefill, decode).call("/v1/completions", brief).ok());
  CHECK(decode.call("/health").status == 200);
}

TEST_CASE("a router shows that a worker's rank is frozen") {
  const LivelyModel model("tiny-gpt-oss");
  const EngineServer prefill(model.folder(), joined(small, {"--role", "prefill"}), with_token);
  const EngineServer decode(model.folder(), joined(two_ranks, {"--role", "decode"}), with_token);
  EngineServer router = router_of(prefill, decode);
  kill(ranks_of(model.folder()).at(0), SIGSTOP);
  check_diagnosis(router, fmt::format("{} reports that the engine failed: rank ", decode.port()));
}

}  // namespace
}  // namespace infersweep::testing::engine_frozen_test
