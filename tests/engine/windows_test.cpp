// The layers with a window keep only a ring of pages.

#include "cpu/cpu_device.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/served.hpp"
#include "support/speculation.hpp"

namespace infersweep::testing::engine_windows_test {
namespace {

constexpr std::array windowed_families = {"tiny-gpt-oss", "tiny-mistral", "tiny-gemma3",
                                          "tiny-deepseek-v4"};

TEST_CASE("a ring of pages gives the same bits as keeping every token") {
  for (const char* name : windowed_families) {
    const auto serve_with = [&](model::Options options) {
      options.max_length = 800;
      options.allow_long_context = true;
      const LoadedModel loaded(fixture(name), kernels::cpu::make_device(2), options);
      REQUIRE((loaded.model->capacity().window_pages == 0) == options.keeps_old_tokens);
      return serve(*loaded.model, {700, 1, 190, 257, 500}, 70).outputs;
    };
    const std::vector<Output> whole = serve_with({.max_sequences = 5, .keeps_old_tokens = true});
    // The longer chunks overflow a ring, the longest by more than its own length.
    for (const int step_tokens : {37, 200, 1024}) {
      INFO(name << " in steps of " << step_tokens);
      CHECK((serve_with({.max_sequences = 3, .max_step_tokens = step_tokens}) == whole));
    }
  }
}

TEST_CASE("rejected draft tokens leave a ring as it was") {
  const LivelyModel draft("tiny-gpt-oss", 4);
  for (const char* name : {"tiny-gemma3", "tiny-deepseek-v4"}) {
    INFO(name);
    const LivelyModel model(name, 4);
    model::Options options{.max_length = 400, .max_sequences = 2};
    const std::vector<int> lengths = {250, 120, 60};
    const LoadedModel plain(model.folder(), kernels::cpu::make_device(1), options);
    options.draft_tokens = 16;
    Speculator speculator(model.folder(), kernels::cpu::make_device(1), options, draft.folder());
    CHECK((serve(speculator.rank(), lengths, 90).outputs ==
           serve(*plain.model, lengths, 90).outputs));
  }
}

TEST_CASE("a long sequence of Gemma 3 costs little more than its full layers") {
  const JsonField file = JsonField::load(source_path("configs/models/gemma-3-27b/config.json"));
  constexpr int length = 131072;
  const model::Capacity capacity =
      model::plan_capacity(model::read_config(file), {.max_length = length, .max_sequences = 1},
                           *kernels::cpu::make_device(1), 1ULL << 40U);
  constexpr std::uint64_t token_bytes = 2 * 16 * 128 * 2;  // This is one layer's, in bf16.
  CHECK(capacity.kv_cache_bytes == 10 * token_bytes * length);
  CHECK(capacity.state_bytes < 52 * token_bytes * 1500);
}

}  // namespace
}  // namespace infersweep::testing::engine_windows_test
