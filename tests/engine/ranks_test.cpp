// Real servers whose ranks are MPI processes.

#include <csignal>
#include <future>

#include "platform/machine.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/speculation.hpp"

namespace infersweep::testing::engine_ranks_test {
namespace {

const Arguments limits = {"--max-model-len",          "160", "--max-num-seqs", "4",
                          "--max-num-batched-tokens", "96",  "--threads",      "1"};

Arguments topology(const char* ranks, const char* expert_groups = "1",
                   bool splits_sequences = false) {
  return joined({"--tensor-parallel-size", ranks, "--expert-parallel-size", expert_groups},
                splits_sequences ? Arguments{"--enable-dp-attention"} : Arguments{});
}

void check_topologies(const fs::path& folder, const std::vector<Arguments>& topologies,
                      const Arguments& flags = {}, double tolerance = 0.02) {
  const std::vector<Output> alone = answers_of(EngineServer(folder, joined(limits, flags)));
  for (const Arguments& divided : topologies) {
    INFO(folder << " " << join(joined(flags, divided), " "));
    check_alike(alone, answers_of(EngineServer(folder, joined(joined(limits, flags), divided))),
                tolerance);
  }
}

TEST_CASE("dense models give one rank's log-probabilities on several") {
  check_topologies(fixture("tiny-llama"), {topology("2"), topology("4"), topology("3", "1", true)});
  check_topologies(fixture("tiny-qwen3"), {topology("2"), topology("3")});
  for (const char* name : dense_families) {
    check_topologies(LivelyModel(name).folder(), {topology("4"), topology("2", "1", true)});
  }
}

TEST_CASE(
    "each family with experts gives one rank's log-probabilities with TP, EP and DP attention") {
  for (const char* name : tiny_families) {
    check_topologies(LivelyModel(name).folder(),
                     {topology("2"), topology("4"), topology("4", "2"), topology("2", "2", true),
                      topology("4", "1", true)});
  }
}

TEST_CASE("ranks agree past an indexer's choice, also where they share a group of heads") {
  for (const std::string name : {"tiny-deepseek-v4", "tiny-minimax-m3"}) {
    // No choice of experts or tokens is close in this prompt.
    const std::string request =
        fmt::format(R"({{"model":"m","prompt":{},"max_tokens":0,"echo":true,"logprobs":0}})",
                    expected(name + "-logits")["prompt"].text());
    const auto scores_on = [&](const char* ranks) {
      const EngineServer server(
          fixture(name), joined({"--max-model-len", "288", "--threads", "1"}, topology(ranks)));
      return server.json("/v1/completions", request)["choices"].at(0)["logprobs"]["token_logprobs"];
    };
    const JsonField alone = scores_on("1");
    const JsonField divided = scores_on("4");
    REQUIRE(alone.size() == 270);
    for (std::size_t token = 1; token < alone.size(); ++token) {
      INFO(name << " at " << token);
      CHECK(divided.at(token).number(-99, 0) ==
            Approx(alone.at(token).number(-99, 0)).margin(bf16_tolerance));
    }
  }
}

TEST_CASE("on more than two ranks a prompt's log-probabilities do not depend on its batch") {
  const LivelyModel model("tiny-kimi-k3");
  for (const Arguments& divided : {topology("3"), topology("4", "2")}) {
    INFO(join(divided, " "));
    const EngineServer server(model.folder(), joined(limits, divided));
    CHECK(answers_of(server, {130}).front() == answers_of(server, {50, 7, 130}).back());
  }
}

TEST_CASE("each weight format gives one rank's log-probabilities on two") {
  for (const char* name : quantised_families) {
    check_topologies(fixture(name), {topology("2"), topology("2", "2", true)});
  }
  for (const char* name : quantised_llamas) {
    check_topologies(fixture(name), {topology("2")});
  }
  const LivelyModel model("tiny-gpt-oss");
  for (const Arguments& flags : {Arguments{"--precision", "fp8", "--kv-cache-dtype", "fp8"},
                                 {"--precision", "fp4"},
                                 {"--precision", "fp4", "--fp4-format", "mxfp4"}}) {
    check_topologies(model.folder(), {topology("2")}, flags);
  }
  // Its scales follow from a rank's own columns.
  check_topologies(fixture("tiny-qwen3"), {topology("2")},
                   {"--precision", "int8", "--load-format", "dummy"}, 0.05);
}

TEST_CASE("synthetic weights are the same however they are divided") {
  check_topologies(fixture("tiny-qwen3-moe"), {topology("4", "2"), topology("3", "3", true)},
                   {"--load-format", "dummy"}, 1e-3);
}

TEST_CASE("a shard that cuts its blocks of scales keeps its values, and says that it is bf16") {
  const LivelyModel model("tiny-qwen3-moe");
  edit_file(model.folder() / "config.json", R"("head_dim": 32)", R"("head_dim": 48)");
  const Arguments flags = {"--load-format", "dummy", "--precision", "fp8"};
  check_topologies(model.folder(), {topology("2")}, flags, 2e-3);
  const JsonField facts =
      EngineServer(model.folder(), joined(flags, topology("2"))).json("/version");
  check_contains(facts["fallbacks"].at(0).string(), "rank 1 holds 13824 quantised weights as bf16");
  check_contains(facts["collectives"].string(), "MPI");
}

TEST_CASE("speculation, offload and prefixes work on several ranks") {
  for (const char* name : families_with_heads) {
    const LivelyModel model(name, 4);
    const auto answers = [](const EngineServer& server) {
      return answers_of(server, {70, 1, 33, 130}, 12, 4);
    };
    const std::vector<Output> plain = answers(EngineServer(model.folder(), limits));
    for (const Arguments& flags :
         {joined(topology("2"), {"--enable-prefix-caching"}),
          joined(topology("2", "2", true),
                 {"--offload-experts", "--expert-slots", "3", "--expert-copy-share", "0.5"})}) {
      INFO(name << " " << join(flags, " "));
      const EngineServer server(model.folder(),
                                joined(joined(limits, flags), {"--speculative-method", "mtp"}));
      check_alike(plain, answers(server));
      check_alike(plain, answers(server));
      CHECK(server.metric("accepted_tokens_total") > 0);
    }
  }
}

TEST_CASE("a repetition penalty gives one rank's output with speculation on several") {
  const LivelyModel model(families_with_heads[0], 4);
  const auto answers = [](const EngineServer& server, std::string_view fields) {
    return answers_of(server, {2, 1, 33, 1, 3, 2}, 12, 4, fields);
  };
  const std::string_view penalty = R"(,"repetition_penalty":3)";
  const EngineServer alone(model.folder(), limits);
  const std::vector<Output> expected = answers(alone, penalty);
  CHECK(expected != answers(alone, ""));
  for (const Arguments& flags : {Arguments{}, topology("2"), topology("2", "2", true)}) {
    INFO(join(flags, " "));
    const EngineServer server(model.folder(),
                              joined(joined(limits, flags), {"--speculative-method", "mtp"}));
    check_alike(expected, answers(server, penalty));
    CHECK(server.metric("accepted_tokens_total") > 0);
  }
}

TEST_CASE("an impossible topology is refused before any rank starts") {
  for (const auto& [flags, cause] : std::vector<std::pair<Arguments, std::string>>{
           {{"--pipeline-parallel-size", "2"}, "no pipeline parallelism"},
           {topology("4", "3"), "(3) must divide --tensor-parallel-size (4)"},
           {topology("4"), "4 ranks cannot share 3 attention heads"},
           {topology("16", "16", true), "16 ranks cannot share 8 experts"},
           {joined(topology("3"), {"--nnodes", "2"}), "--nnodes (2) must divide"},
           {joined(topology("2"), {"--nnodes", "2"}), "needs --dist-init-addr"},
           {joined(topology("2"), {"--nnodes", "2", "--dist-init-addr", "127.0.0.1:0"}),
            "INFERSWEEP_JOB_TOKEN"},
           {topology("2"), "mpirun, which is not on the PATH"}}) {
    const Finished engine = run_to_end(
        joined({"infersweep-engine", "serve", "--port", "0", "--model", fixture("tiny-glm")},
               flags),
        {}, {{"PATH", "/nowhere"}});
    CHECK(engine.code == 1);
    check_contains(engine.errors, cause);
  }
}

TEST_CASE("two servers on one machine share no folder of Open MPI, and leave none") {
  const LivelyModel model("tiny-qwen3");
  const TempFolder temporary;
  const Environment environment = {{"TMPDIR", temporary.path()}};
  const auto folders = [&] {
    return std::distance(fs::directory_iterator(temporary.path()), fs::directory_iterator());
  };
  EngineServer first(model.folder(), topology("2"), environment);
  EngineServer second(model.folder(), topology("2"), environment);
  CHECK(folders() == 2);
  for (EngineServer* server : {&first, &second}) {
    server->program().process().signal(SIGTERM);
    CHECK(server->program().finish().code == 0);
  }
  CHECK(folders() == 0);
}

TEST_CASE("without the MPI module one rank still serves") {
  const TempFolder prefix;
  make_folder(prefix / "bin");
  const fs::path engine = prefix / "bin/infersweep-engine";
  fs::copy_file(program_folder() / "infersweep-engine", engine);
  CHECK(run_to_end({engine, "bench", "--model", fixture("tiny-llama"), "--input-len", "4",
                    "--output-len", "2", "--repetitions", "1"})
            .code == 0);
  check_contains(
      run_to_end(
          joined({engine, "serve", "--port", "0", "--model", fixture("tiny-llama")}, topology("2")))
          .errors,
      "there is no module at");
}

TEST_CASE("a rank that cannot load gives the server its cause") {
  EditedCheckpoint checkpoint("tiny-qwen3-moe");
  checkpoint.tensors.erase("model.norm.weight");
  const fs::path folder = checkpoint.save();
  const Finished engine = run_to_end(
      joined({"infersweep-engine", "serve", "--port", "0", "--model", folder}, topology("2")));
  CHECK(engine.code == 1);
  check_contains(std::string(last_line(engine.errors)), "it lacks the tensor model.norm.weight");
  wait_until("no rank is left", [&] { return ranks_of(folder).empty(); });
}

TEST_CASE("when a rank dies its requests fail with the cause, and nothing is left") {
  const LivelyModel model("tiny-gpt-oss");
  EngineServer server(model.folder(), joined(topology("2"), {"--max-num-seqs", "2"}));
  auto reply = std::async(std::launch::async, [&] {
    return server.call("/v1/completions", R"({"prompt":[1],"max_tokens":9000,"ignore_eos":true})");
  });
  wait_until("it generates", [&] { return server.metric("generation_tokens_total") > 0; });
  kill(ranks_of(model.folder()).at(1), SIGKILL);
  const HttpReply failed = reply.get();
  CHECK(failed.status == 500);
  check_contains(failed.body, "has died");
  const Finished ended = server.program().finish();
  CHECK(ended.code == 1);
  check_contains(std::string(last_line(ended.errors)), "has died");
  wait_until("no rank is left", [&] { return ranks_of(model.folder()).empty(); });
}

TEST_CASE("idle ranks sleep, and end with their server however that ends") {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const LivelyModel model("tiny-qwen3-moe");
    EngineServer server(model.folder(), topology("2"));
    answers_of(server);
    for (const int rank : ranks_of(model.folder())) {
      wait_until("it sleeps in a read", [&] {
        return contains(run_to_end({"ps", "-o", "state=", std::to_string(rank)}).output, "S");
      });
    }
    server.program().process().signal(signal);
    CHECK(server.program().finish().code == (signal == SIGTERM ? 0 : 128 + SIGKILL));
    wait_until("no rank is left", [&] { return ranks_of(model.folder()).empty(); });
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_ranks_test
