#include "support/speculation.hpp"

#include "cpu/cpu_device.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"

namespace infersweep::testing::engine_speculation_test {
namespace {

const std::vector<int> lengths = {60, 1, 30, 63, 100, 5, 126};
constexpr int max_tokens = 30;
constexpr int longest = 126 + max_tokens;
constexpr int few_tokens = 4;

std::unique_ptr<kernels::Device> cpu() {
  return kernels::cpu::make_device(1);
}

Served without_speculation(const fs::path& folder) {
  const LoadedModel loaded(folder, cpu(), {.max_length = longest, .max_sequences = 1});
  return serve(*loaded.model, lengths, max_tokens);
}

/// On a CPU they are the same to the bit, also for the requests that sample.
void check_changes_nothing(const fs::path& folder, const fs::path& draft_folder) {
  const Served plain = without_speculation(folder);
  const model::Options alone{.max_length = longest, .max_sequences = 1, .draft_tokens = 3};
  Speculator sizing(folder, cpu(), alone, draft_folder);
  const executor::Limits& limits = sizing.rank().limits();
  for (model::Options options :
       {model::Options{.max_sequences = 7, .draft_tokens = 3},
        model::Options{.max_sequences = 2, .draft_tokens = 1},
        model::Options{.max_sequences = 7, .max_step_tokens = 11, .draft_tokens = 3},
        model::Options{.max_sequences = 7,
                       .kv_cache_bytes = limits.pages * limits.page_bytes,
                       .draft_tokens = 3},
        model::Options{.max_sequences = 7, .draft_tokens = 3, .caches_prefixes = true}}) {
    options.max_length = longest;
    INFO(options.max_sequences << " sequences, " << options.max_step_tokens << " tokens a step, "
                               << options.kv_cache_bytes << " bytes");
    Speculator speculator(folder, cpu(), options, draft_folder);
    for (int round = 0; round < (options.caches_prefixes ? 2 : 1); ++round) {
      const Served served = serve(speculator.rank(), lengths, max_tokens);
      CHECK((served.outputs == plain.outputs));
      const scheduler::Statistics& counts = served.statistics;
      CHECK(counts.accepted_drafts > 0);
      CHECK(counts.accepted_drafts < counts.verifications * options.draft_tokens);
      CHECK((counts.preemptions > 0) == (options.kv_cache_bytes > 0));
    }
  }
}

TEST_CASE("each family's MTP head gives the logits of its reference") {
  for (const char* name : families_with_heads) {
    check_head_parity(name, cpu);
  }
}

TEST_CASE("an MTP head whose draft tokens are partly right changes no token") {
  for (const char* name : families_with_heads) {
    INFO(name);
    check_changes_nothing(LivelyModel(name, few_tokens).folder(), {});
  }
}

TEST_CASE("a draft model whose draft tokens are partly right changes no token") {
  const LivelyModel draft("tiny-qwen3-moe", few_tokens);
  for (const char* name : {"tiny-qwen3.5", "tiny-gpt-oss", "tiny-glm"}) {
    INFO(name);
    check_changes_nothing(LivelyModel(name, few_tokens).folder(), draft.folder());
  }
}

TEST_CASE("a model that drafts for itself is always right") {
  const LivelyModel model("tiny-gpt-oss");
  Speculator speculator(model.folder(), cpu(),
                        {.max_length = longest, .max_step_tokens = 40, .draft_tokens = 4},
                        model.folder());
  const scheduler::Statistics counts = serve(speculator.rank(), {100, 61}, 31).statistics;
  CHECK(counts.verifications == 2 * 6);
  CHECK(counts.accepted_drafts == 4 * counts.verifications);
}

TEST_CASE("a head's draft tokens do not depend on its earlier rejected ones") {
  const LivelyModel model("tiny-deepseek", few_tokens);
  Speculator speculator(model.folder(), cpu(),
                        {.max_length = 60, .max_sequences = 2, .draft_tokens = 3});
  const std::array<std::int32_t, 1> own_page = {0};
  const std::array<std::int32_t, 1> other_page = {1};
  const std::vector<float> uniforms(3);
  std::vector<std::int32_t> tokens = {1, 2, 3, 0, 2};
  const auto step = [&](model::StepItem item) {
    item.sample.emplace();
    return speculator.rank().step({&item, 1});
  };
  executor::StepOutput output = step({.tokens = tokens, .pages = own_page});
  for (int round = 0; round < 12; ++round) {
    for (const kernels::SampleResult& sample : output.samples) {
      tokens.push_back(sample.chosen.token);
    }
    const auto seen = std::span(tokens).first(tokens.size() - 1);
    CHECK(step({.tokens = seen, .pages = other_page, .state_slot = 4}).drafts == output.drafts);

    std::vector<std::int32_t> drafted = output.drafts;
    drafted.insert(drafted.begin(), tokens.back());
    output = step({.tokens = drafted,
                   .first_position = static_cast<int>(seen.size()),
                   .pages = own_page,
                   .draft_tokens = 3,
                   .later_uniforms = uniforms});
  }
}

TEST_CASE("forced acceptance has its mean in any batch, and caches the tokens that it gives") {
  const LivelyModel model("tiny-qwen3.5");
  const auto forced = [&](double length, int max_sequences, std::uint64_t seed = 0) {
    Speculator speculator(
        model.folder(), cpu(),
        {.max_length = longest, .max_sequences = max_sequences, .draft_tokens = 3});
    scheduler::Engine engine(speculator.rank(), {}, {length, seed});
    return serve(engine, lengths, max_tokens);
  };
  for (const double length : {1.0, 2.4, 4.0}) {
    const scheduler::Statistics counts = forced(length, 7).statistics;
    // Each sequence is within one token of its due.
    CHECK(std::abs(static_cast<double>(counts.accepted_drafts) -
                   (length - 1) * static_cast<double>(counts.verifications)) <
          (length == 2.4 ? 7 : 1));
  }
  CHECK((forced(1, 7).outputs == without_speculation(model.folder()).outputs));
  CHECK((forced(2.4, 7).outputs == forced(2.4, 1).outputs));
  CHECK((forced(2.4, 7).outputs != forced(2.4, 7, 1).outputs));

  // With all drafts accepted, the fifth token is the model's own after the four before it.
  const Arguments flags = {"--threads",
                           "1",
                           "--tensor-parallel-size",
                           "2",
                           "--speculative-method",
                           "mtp",
                           "--synthetic-acceptance-length",
                           "4"};
  const EngineServer server(model.folder(), flags);
  CHECK(server.json("/version")["synthetic_acceptance_length"].number(1, 4) == 4);
  Prompt prompt = {5, 6, 7};
  const Output output = replay(server, {{prompt}}, 5).outputs.front();
  CHECK(server.metric("accepted_tokens_total") == 3);
  for (int index = 0; index < 4; ++index) {
    prompt.push_back(output.at(index).first);
  }
  CHECK((replay(server, {{prompt}}, 1).outputs.front().front() == output.back()));
}

TEST_CASE("an acceptance length that the draft tokens cannot give is refused") {
  const auto refusal = [](const Arguments& flags) {
    return run_to_end(joined({"infersweep-engine", "serve", "--port", "0", "--model",
                              fixture("tiny-glm"), "--synthetic-acceptance-length"},
                             flags))
        .errors;
  };
  check_contains(refusal({"2"}), "needs a --speculative-method");
  check_contains(refusal({"0.5", "--speculative-method", "mtp"}), "expected a number from 1");
  check_contains(refusal({"4.5", "--speculative-method", "mtp"}), "3 draft tokens give at most 4");
}

TEST_CASE("a head or a draft model that cannot draft is refused") {
  const auto refusal = [](const fs::path& folder, const fs::path& draft) {
    return error_of(
        [&] { Speculator(folder, cpu(), {.max_length = 8, .draft_tokens = 1}, draft); });
  };
  check_contains(refusal(fixture("tiny-gpt-oss"), {}), "has no MTP layer");
  check_contains(refusal(fixture("tiny-glm"), {}), "it lacks the tensor model.layers.2.");
  check_contains(refusal(fixture("tiny-glm"), fixture("tiny-qwen3.5")), "recurrent state");
  check_contains(refusal(fixture("tiny-glm"), fixture("deepseek-options")), "a vocabulary of 48");
}

}  // namespace
}  // namespace infersweep::testing::engine_speculation_test
