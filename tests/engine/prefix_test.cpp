#include "cpu/cpu_device.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/speculation.hpp"

namespace infersweep::testing::engine_prefix_test {
namespace {

/// A request's prompt depends only on its place, so those of one place begin alike.
void check_reuse_of_prefixes(const fs::path& folder, model::Options options, bool keeps_all) {
  options.max_length = 300;
  const LoadedModel plain(folder, kernels::cpu::make_device(1), options);
  options.caches_prefixes = true;
  const LoadedModel caching(folder, kernels::cpu::make_device(1), options);
  executor::Rank rank(*caching.model);
  scheduler::Engine engine(rank);
  for (const std::vector<int>& lengths :
       {std::vector{140, 64, 200}, {150, 65, 130}, {128, 200, 280}, {140, 64, 200}}) {
    const Served served = serve(engine, lengths, 5);
    CHECK((served.outputs == serve(*plain.model, lengths, 5).outputs));
    CHECK(served.statistics.used_pages == 0);
  }
  CHECK(engine.statistics().reused_tokens() >= (keeps_all ? 8 * 64 : 0));
}

TEST_CASE("prefixes are reused and no token changes") {
  for (const char* name : all_families()) {
    INFO(name);
    const LivelyModel model(name);
    check_reuse_of_prefixes(model.folder(), {.max_sequences = 16, .max_step_tokens = 100}, true);
    check_reuse_of_prefixes(model.folder(), {.max_sequences = 1}, false);
  }
}

/// Serves conversations with no prefix cache, with a large one, and with one so small that
/// sequences are preempted and that pages and snapshots go to the host and are dropped from there.
void check_tiers(const std::string& name, model::Options options, const fs::path& draft = {}) {
  INFO(name);
  const int vocabulary = options.draft_tokens > 0 ? 4 : 400;
  const LivelyModel model(name, vocabulary);
  const auto rounds =
      make_rounds({.seed = 5, .turns = 3, .first_tokens = 100, .vocabulary = vocabulary});
  executor::Limits limits;
  const auto serve_with = [&](executor::Rank& rank) {
    limits = rank.limits();
    return serve_rounds(rank, rounds, 64);
  };
  const auto served = [&] {
    if (options.draft_tokens > 0) {
      return serve_with(
          Speculator(model.folder(), kernels::cpu::make_device(1), options, draft).rank());
    }
    const LoadedModel loaded(model.folder(), kernels::cpu::make_device(1), options);
    executor::Rank rank(*loaded.model);
    return serve_with(rank);
  };
  options.max_length = 480;
  options.max_sequences = 4;
  const Served plain = served();

  options.caches_prefixes = true;
  const Served cached = served();
  CHECK((cached.outputs == plain.outputs));
  CHECK(hit_rate(cached.statistics) == ideal_hit_rate(rounds, limits.page_tokens));

  options.kv_cache_bytes = 8 * limits.page_bytes;
  options.snapshots = 2;
  options.host_cache_bytes =
      limits.slot_bytes > 0 ? 4 * limits.bytes_of(1, 4) : limits.bytes_of(6, 0);
  const Served offloaded = served();
  CHECK((offloaded.outputs == plain.outputs));
  CHECK(offloaded.statistics.cached_host_tokens > 0);
  // Where every layer has a window, pages take no memory and so cannot run out.
  CHECK((offloaded.statistics.preemptions > 0) == (limits.page_bytes > 0));
}

TEST_CASE("each family gives the same bits with a prefix cache and its host tier as without") {
  check_tiers("tiny-qwen3", {});
  for (const char* name : all_families()) {
    check_tiers(name, {});
  }
  check_tiers("tiny-qwen3.5", {.cache_format = kernels::CacheFormat::fp8});
  check_tiers("tiny-deepseek", {.cache_format = kernels::CacheFormat::fp8});
}

TEST_CASE("speculation gives the same bits with a prefix cache and its host tier as without") {
  for (const char* name : families_with_heads) {
    check_tiers(name, {.draft_tokens = 2});
  }
  check_tiers("tiny-qwen3.5", {.draft_tokens = 2}, LivelyModel("tiny-qwen3-moe", 4).folder());
}

TEST_CASE("ranks keep their shards in the host tier, and a session stays with its group") {
  const LivelyModel model("tiny-qwen3.5");
  const auto rounds = make_rounds({.seed = 5, .sessions = 5, .turns = 3, .first_tokens = 100});
  for (const Arguments& layout : {Arguments{},
                                  {"--tensor-parallel-size", "2"},
                                  {"--tensor-parallel-size", "2", "--enable-dp-attention"}}) {
    INFO(join(layout, " "));
    const Arguments flags = joined(
        layout, {"--threads", "1", "--max-model-len", "500", "--max-num-batched-tokens", "64"});
    const std::vector<Output> plain = replay(EngineServer(model.folder(), flags), rounds).outputs;
    const EngineServer server(
        model.folder(), joined(flags, {"--kv-offloading-size", "0.05", "--state-snapshots", "1"}));
    const Replayed replayed = replay(server, rounds);
    if (std::ranges::count(layout, "--enable-dp-attention") > 0) {
      // The rank that has a sequence decides the order of its sums.
      check_alike(plain, replayed.outputs);
    } else {
      CHECK((replayed.outputs == plain));
    }
    // Steps this small leave a snapshot after every page, so even a fork finds all of its prefix.
    CHECK(replayed.cached_tokens / static_cast<double>(replayed.prompt_tokens) ==
          ideal_hit_rate(rounds, 64));
    CHECK(server.metric("prompt_tokens_total") == replayed.prompt_tokens);
    CHECK(server.metric("cached_host_tokens_total") > 0);
    CHECK(server.metric("cached_host_tokens_total") + server.metric("cached_device_tokens_total") ==
          replayed.cached_tokens);
    CHECK(server.metric("kv_cache_tokens") == 64 * server.metric("kv_cache_pages"));
    CHECK(server.metric("host_cache_usage_ratio") > 0);
    CHECK(server.metric("host_cache_usage_ratio") < 1);
    CHECK(server.json("/version")["kv_offloading_size"].text() == "0.05");
  }
}

TEST_CASE("a model without a tokenizer takes an agent's chat, and streams what was cached") {
  const TempFolder folder;
  fs::copy(fixture("tiny-qwen3.5") / "config.json", folder.path());
  const EngineServer server(folder.path(), {"--load-format", "dummy", "--enable-prefix-caching",
                                            "--max-model-len", "200"});
  const auto chat = [](int words, std::string_view later) {
    return fmt::format(
        R"({{"messages":[{{"role":"system","content":"1 2"}},{{"role":"user","content":"[rid:0a]\n\n{}"}}{}],)"
        R"("max_completion_tokens":4,"ignore_eos":true,"stream":true,"stream_options":{{"include_usage":true}}}})",
        join(std::vector<std::string>(words, "7"), " "), later);
  };
  const auto usage = [&](const std::string& body) {
    return server.events("/v1/chat/completions", body).back()["usage"].text();
  };
  CHECK(
      usage(chat(100, "")) ==
      R"({"completion_tokens":4,"prompt_tokens":103,"prompt_tokens_details":{"cached_tokens":0},"total_tokens":107})");
  CHECK(
      usage(chat(
          70,
          R"(,{"role":"assistant","content":"3"},{"role":"assistant","content":"4"},{"role":"user","content":"5"})")) ==
      R"({"completion_tokens":4,"prompt_tokens":76,"prompt_tokens_details":{"cached_tokens":64},"total_tokens":80})");
  const HttpReply refusal = server.call("/v1/chat/completions", chat(300, ""));
  CHECK(refusal.status == 400);
  check_contains(refusal.body, "maximum context length");
}

TEST_CASE("a prefix cache that cannot be had is refused") {
  const auto refusal = [](const Arguments& flags, int code) {
    const Finished server = run_to_end(joined(
        {"infersweep-engine", "serve", "--port", "0", "--model", fixture("tiny-qwen3.5")}, flags));
    CHECK(server.code == code);
    return server.errors;
  };
  check_contains(refusal({"--kv-offloading-size", "-1"}, 2), "expected a number from 0");
  check_contains(refusal({"--kv-offloading-size", "nan"}, 2), "expected a number from 0");
  check_contains(refusal({"--kv-offloading-size", "1e-12"}, 1), "one page with its state needs");
  check_contains(refusal({"--kv-offloading-size", "1e7"}, 1), "of this machine's memory");
  check_contains(refusal({"--state-snapshots", "4"}, 1), "needs --enable-prefix-caching");
}

TEST_CASE("a server reuses prefixes only when it is told to") {
  for (const bool is_told : {false, true}) {
    const EngineServer server(fixture("tiny-llama"),
                              is_told ? Arguments{"--enable-prefix-caching"} : Arguments{});
    CHECK((answers_of(server, {130}) == answers_of(server, {130})));
    CHECK(server.metric("reused_tokens_total") == (is_told ? 128 : 0));
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_prefix_test
