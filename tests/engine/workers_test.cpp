// Real workers behind a real router.

#include <csignal>
#include <future>
#include <list>

#include <fmt/ranges.h>

#include "crypto/job_token.hpp"
#include "peers/protocol.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/speculation.hpp"

namespace infersweep::testing::engine_workers_test {
namespace {

const std::string token = "a secret of this test";
const Environment with_token = {{job_token_variable, token}};
const Arguments limits = {"--max-num-seqs", "4", "--max-num-batched-tokens", "96",
                          "--threads",      "1"};
const Arguments two_ranks = {"--tensor-parallel-size", "2"};
const Arguments four_ranks = {"--tensor-parallel-size", "4"};
const Arguments two_groups = {"--tensor-parallel-size", "2", "--enable-dp-attention"};
const std::string endless = R"({"prompt":[1],"max_tokens":9000,"ignore_eos":true})";

struct Workers {
  /// With a worker for each list of flags.
  Workers(const fs::path& model, const std::vector<Arguments>& prefills,
          const std::vector<Arguments>& decodes, const Arguments& common = {}) {
    const auto start = [&](std::list<EngineServer>& servers, const std::string& role,
                           const Arguments& flags) {
      const EngineServer& server = servers.emplace_back(
          model, joined(joined(limits, common), joined(flags, {"--role", role})), with_token);
      command.insert(command.end(), {"--" + role, server.url()});
    };
    for (const Arguments& flags : prefills) {
      start(prefill, "prefill", flags);
    }
    for (const Arguments& flags : decodes) {
      start(decode, "decode", flags);
    }
  }

  [[nodiscard]] EngineServer route() const {
    return EngineServer(EngineServer::Command{command}, with_token);
  }

  std::list<EngineServer> prefill;
  std::list<EngineServer> decode;
  Arguments command = {"infersweep-engine", "route", "--port", "0"};
};

TEST_CASE("a router follows the checkpoint's sampling defaults as its workers were told to") {
  const LivelyModel model("tiny-qwen3");
  const EngineServer alone(model.folder(), limits);
  const std::vector<int> lengths = {70, 1, 33};
  const auto plain = answers_of(alone, lengths, 20);
  const auto penalised = answers_of(alone, lengths, 20, 48, R"(,"repetition_penalty":2)");
  CHECK(plain != penalised);
  write_file(model.folder() / "generation_config.json", R"({"repetition_penalty":2})");
  for (const std::string choice : {"auto", "none"}) {
    const Workers workers(model.folder(), {{}}, {{}}, {"--generation-config", choice});
    check_alike(choice == "auto" ? penalised : plain, answers_of(workers.route(), lengths, 20));
  }
}

TEST_CASE("a router runs its workers' chat template, without their file") {
  const TempFolder folder;
  const fs::path file =
      folder.write("given.jinja", "{{ raise_exception('It is the given one.') }}");
  const Workers workers(fixture("tiny-qwen3"), {{}}, {{}}, {"--chat-template", file.string()});
  fs::remove(file);
  const std::string body = R"({"messages":[{"role":"user","content":"Hi"}]})";
  check_contains(workers.route().call("/v1/chat/completions", body).body, "It is the given one.");
}

TEST_CASE("each family gives one server's log-probabilities through 1P1D and 2P1D") {
  for (const char* name : {"tiny-qwen3", "tiny-qwen3-moe", "tiny-qwen3.5", "tiny-deepseek",
                           "tiny-glm", "tiny-gpt-oss"}) {
    INFO(name);
    const LivelyModel model(name);
    const std::vector<Output> alone = answers_of(EngineServer(model.folder(), limits));
    CHECK((answers_of(Workers(model.folder(), {{}}, {{}}).route()) == alone));

    // Each role has other ranks than the other, and than each other.
    const Workers mixed(model.folder(), {four_ranks, two_groups}, {two_ranks});
    check_alike(alone, answers_of(mixed.route()));
    for (const EngineServer& worker : mixed.prefill) {
      CHECK(worker.metric("requests_finished_total") > 0);
      CHECK(worker.metric("kv_cache_used_pages") == 0);
    }
    CHECK(mixed.decode.front().metric("handovers_total") == 6);
  }
}

TEST_CASE("windows, compressed entries and an indexer's keys are handed over between topologies") {
  for (const char* name :
       {"tiny-gemma3", "tiny-deepseek-v4", "tiny-minimax-m3", "tiny-glm-5.2", "tiny-kimi-k3"}) {
    INFO(name);
    const LivelyModel model(name);
    // These prompts go round a ring of pages, and end within a run of tokens.
    const auto answers = [](const EngineServer& server) {
      return answers_of(server, {301, 1, 250, 190, 35, 215});
    };
    const std::vector<Output> alone = answers(EngineServer(model.folder(), limits));
    CHECK((answers(Workers(model.folder(), {{}}, {{}}).route()) == alone));
    check_alike(alone, answers(Workers(model.folder(), {two_ranks}, {{}}).route()));
  }
}

TEST_CASE("a cache in FP8, or with a drafter's pages, is handed over") {
  const LivelyModel model("tiny-qwen3.5", 4);
  const LivelyModel draft("tiny-qwen3-moe", 4);
  const auto answers = [](const EngineServer& server) {
    return answers_of(server, {70, 1, 64, 130}, 12, 4);
  };
  for (const Arguments& flags :
       {Arguments{"--kv-cache-dtype", "fp8", "--enable-prefix-caching"},
        {"--speculative-method", "mtp"},
        {"--speculative-method", "draft_model", "--draft-model", draft.folder()}}) {
    INFO(flags.at(1));
    const EngineServer alone(model.folder(), joined(limits, flags));
    const Workers workers(model.folder(), {{}}, {two_groups, four_ranks}, flags);
    const EngineServer router = workers.route();
    check_alike(answers(alone), answers(router));
    check_alike(answers(alone), answers(router));
    for (const EngineServer& worker : workers.decode) {
      CHECK(worker.metric("handovers_total") == 4);
    }
  }
}

TEST_CASE("a reply counts the tokens that its prefill worker had cached") {
  const LivelyModel model("tiny-qwen3");
  const Workers workers(model.folder(), {{}}, {{}}, {"--enable-prefix-caching"});
  const EngineServer router = workers.route();
  const auto cached_tokens = [&](int copies) {
    const std::string body = fmt::format(R"({{"prompt":[{}],"n":{},"max_tokens":3}})",
                                         fmt::join(std::vector(130, 7), ","), copies);
    const JsonField reply = JsonField::parse(router.call("/v1/completions", body).body, "a reply");
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"].int32_or(0, 0, 1000);
  };
  CHECK(cached_tokens(1) == 0);
  CHECK(cached_tokens(1) == 128);
  CHECK(cached_tokens(2) == 128);
}

/// The sessions are odd in number, so taking turns would move each to the other worker.
void check_follows_sessions(const EngineServer& router, const std::list<EngineServer>& workers,
                            const fs::path& model) {
  const auto rounds = make_rounds({.seed = 5, .sessions = 3, .turns = 3, .first_tokens = 100});
  const Replayed replayed = replay(router, rounds);
  const Replayed alone =
      replay(EngineServer(model, joined(limits, {"--enable-prefix-caching"})), rounds);
  CHECK((replayed.outputs == alone.outputs));
  CHECK(replayed.cached_tokens == alone.cached_tokens);
  CHECK(router.metric("prompt_tokens_total") == replayed.prompt_tokens);
  CHECK(router.metric("cached_device_tokens_total") + router.metric("cached_host_tokens_total") ==
        replayed.cached_tokens);
  for (const char* name : {"prompt_tokens_total", "cached_host_tokens_total"}) {
    CHECK(workers.front().metric(name) > 0);
    CHECK(router.metric(name) == workers.front().metric(name) + workers.back().metric(name));
  }
  CHECK(workers.back().metric("prompt_tokens_total") > 0);
  CHECK(router.metric("host_cache_usage_ratio") > 0);
}

const Arguments tiers = {"--kv-offloading-size", "0.05", "--state-snapshots", "1"};

TEST_CASE("a router keeps a session with its prefill and decode workers, and sends a page once") {
  const LivelyModel model("tiny-qwen3.5");
  const Workers workers(model.folder(), {{}, {}}, {{}, {}}, tiers);
  const EngineServer router = workers.route();
  check_follows_sessions(router, workers.prefill, model.folder());

  const auto bytes_for = [&](int tokens) {
    const double before = router.metric("handover_bytes_total");
    replay(router, {{Prompt(tokens, 7)}}, 1);
    return router.metric("handover_bytes_total") - before;
  };
  const double one_page = bytes_for(10);
  CHECK(bytes_for(200) > one_page);
  CHECK(bytes_for(210) == one_page);
}

TEST_CASE("a router fronts ordinary servers, and keeps a session with the one that has it") {
  const LivelyModel model("tiny-qwen3.5");
  std::list<EngineServer> servers;
  Arguments command = {"infersweep-engine", "route", "--port", "0"};
  for (int count = 0; count < 2; ++count) {
    servers.emplace_back(model.folder(), joined(limits, tiers), with_token);
    command.insert(command.end(), {"--worker", servers.back().url()});
  }
  const EngineServer router(EngineServer::Command{command}, with_token);
  check_follows_sessions(router, servers, model.folder());
  CHECK(router.metric("kv_cache_tokens") == 2 * servers.front().metric("kv_cache_tokens"));
  CHECK(router.json("/version")["workers"].text() == "2");

  servers.front().program().process().signal(SIGKILL);
  wait_until("the router knows",
             [&] { return contains(router.call("/health").body, "the aggregated worker at"); });
  CHECK(answers_of(router).size() == 6);

  const EngineServer without_token(model.folder(), limits);
  const auto refusal = [&](const Arguments& flags, int code) {
    const Finished refused =
        run_to_end(joined({"infersweep-engine", "route", "--port", "0"}, flags), {}, with_token);
    CHECK(refused.code == code);
    return refused.errors;
  };
  const std::string& url = without_token.url();
  check_contains(refusal({"--worker", url}, 1),
                 "a server behind a router needs INFERSWEEP_JOB_TOKEN");
  for (const Arguments& flags :
       {Arguments{}, {"--prefill", url}, {"--worker", url, "--decode", url}}) {
    check_contains(refusal(flags, 2), "either --worker, or both --prefill and --decode");
  }
}

TEST_CASE("a router passes over a busy worker and a dead one, and fails what that one had") {
  const LivelyModel model("tiny-gpt-oss");
  Workers workers(model.folder(), {{}, {}}, {{}, {}});
  const EngineServer router = workers.route();
  auto reply =
      std::async(std::launch::async, [&] { return router.call("/v1/completions", endless); });
  EngineServer& busy = workers.decode.front();
  wait_until("it generates", [&] { return busy.metric("generation_tokens_total") > 0; });
  busy.program().process().signal(SIGSTOP);
  const std::vector<Output> before = answers_of(router, {5});
  answers_of(router, {5});
  CHECK(workers.decode.back().metric("handovers_total") == 2);

  busy.program().process().signal(SIGKILL);
  check_contains(reply.get().body, "the decode worker at 127.0.0.1:");
  workers.prefill.front().program().process().signal(SIGKILL);
  workers.prefill.front().program().finish();
  wait_until("the router knows of the first", [&] {
    return contains(router.call("/health").body, workers.prefill.front().url().substr(7));
  });
  CHECK((answers_of(router, {5, 5}).back() == before.front()));

  workers.prefill.back().program().process().signal(SIGKILL);
  wait_until("the router knows", [&] {
    return contains(router.call("/health").body, workers.prefill.back().url().substr(7));
  });
  CHECK(router.call("/health").status == 503);
  check_contains(router.call("/v1/completions", endless).body, "the prefill worker at");
}

TEST_CASE("a request that waits for a prefill worker fails when that dies, and frees its pages") {
  Workers workers(fixture("tiny-llama"), {{}}, {{}});
  const EngineServer router = workers.route();
  answers_of(router, {5});
  const EngineServer& decode = workers.decode.front();
  workers.prefill.front().program().process().signal(SIGSTOP);
  auto reply = std::async(std::launch::async,
                          [&] { return router.call("/v1/completions", R"({"prompt":[1]})"); });
  wait_until("it has pages", [&] { return decode.metric("kv_cache_used_pages") > 0; });
  workers.prefill.front().program().process().signal(SIGKILL);
  check_contains(reply.get().body, "was lost");
  wait_until("they are free", [&] { return decode.metric("kv_cache_used_pages") == 0; });
}

TEST_CASE("a router refuses workers that cannot work together") {
  const auto refusal = [](const Arguments& command, const Environment& environment) {
    const Finished router = run_to_end(command, {}, environment);
    CHECK(router.code == 1);
    return router.errors;
  };
  Workers workers(fixture("tiny-llama"), {{"--kv-cache-dtype", "fp8"}}, {{}});
  check_contains(refusal(workers.command, with_token), "in bf16 pages");
  check_contains(refusal(workers.command, {}), "needs INFERSWEEP_JOB_TOKEN");
  check_contains(refusal(workers.command, {{job_token_variable, "that of some other job"}}),
                 "it has another INFERSWEEP_JOB_TOKEN");
  std::swap(workers.command.at(4), workers.command.at(6));
  check_contains(refusal(workers.command, with_token), "was not started with --role prefill");

  const Workers strangers(fixture("tiny-llama"), {{"--load-format", "dummy", "--seed", "1"}},
                          {{"--load-format", "dummy", "--seed", "2"}});
  check_contains(refusal(strangers.command, with_token), "synthetic bf16 parameters (");
}

TEST_CASE("a worker's port closes on strangers and on bad lengths, and goes on serving") {
  const Workers workers(fixture("tiny-llama"), {{}}, {{}});
  const std::string address =
      "127.0.0.1:" + workers.prefill.front().json("/version")["peer_port"].text();
  const Connection silent(address, 5);
  const Connection stranger(address, 5);
  stranger.send(std::vector<std::byte>(4096, std::byte{'7'}));
  CHECK(stranger.is_closed(60));

  using link::Writer;
  const auto submission = [] { return Writer(peers::Kind::submit).put(std::uint64_t{1}); };
  const link::Length huge = 0xFFFFFFFF;
  scheduler::Generation many_logprobs{.prompt = {1}, .sampling = {.top_logprobs = 1000}};
  for (Writer message :
       {Writer(peers::Kind::submit), Writer(static_cast<peers::Kind>(99)).put(std::uint64_t{1}),
        submission().put(huge), submission().put(link::Length{2}).put(1),
        peers::submit_message(1, many_logprobs)}) {
    const link::Link peer(address, token);
    peer.send(message);
    CHECK(peer.connection().is_closed(60));
  }
  const link::Link boaster(address, token);
  boaster.connection().send(std::as_bytes(std::span(&huge, 1)));
  CHECK(boaster.connection().is_closed(60));

  const link::Link peer(address, token);
  REQUIRE(peer.receive().get<peers::Kind>() == peers::Kind::hello);
  peer.send(peers::submit_message(1, {.prompt = {1 << 20}}));
  link::Reader answer = peer.receive();
  const auto kind = answer.get<peers::Kind>();
  CHECK(answer.get<std::uint64_t>() == 1);
  check_contains(peers::get_event(kind, answer, {}).error, "the prompt holds token 1048576");
  CHECK(answers_of(workers.route()).size() == 6);
}

}  // namespace
}  // namespace infersweep::testing::engine_workers_test
