#include "bench/perplexity.hpp"

#include <cmath>
#include <numeric>

#include "cpu/cpu_device.hpp"
#include "support/catch.hpp"
#include "support/parity.hpp"
#include "support/program.hpp"

namespace infersweep::testing::engine_perplexity_test {
namespace {

/// From the logits of a whole prefill, which the parity tests compare with those of transformers.
double surprise_at_last(model::Model& model, std::span<const std::int32_t> tokens) {
  std::vector<std::int32_t> pages(model.capacity().pages);
  std::iota(pages.begin(), pages.end(), 0);
  const model::StepItem item{tokens.first(tokens.size() - 1), 0, pages, kernels::SampleRequest{}};
  model.step({&item, 1});
  const std::vector<float> logits = model.read_logits(0);
  double total = 0;
  for (const double logit : logits) {
    total += std::exp(logit);
  }
  return std::log(total) - logits[tokens.back()];
}

TEST_CASE("perplexity scores each token but the first of its window") {
  const std::string name = GENERATE("tiny-llama", "tiny-qwen3.5");
  const std::size_t length = GENERATE(2, 56, 57, 61);
  constexpr std::size_t window = 8;
  std::vector<int> tokens = expected(name + "-logits")["prompt"].integers(0, 1 << 20);
  tokens.resize(length);
  const LoadedModel loaded(fixture(name), kernels::cpu::make_device(2),
                           {.max_length = window, .max_sequences = 3});

  double surprise = 0;
  std::size_t scored = 0;
  for (std::size_t at = 0; at < length; ++at) {
    if (const std::size_t before = at % window; before > 0) {
      surprise += surprise_at_last(*loaded.model, std::span(&tokens[at - before], before + 1));
      ++scored;
    }
  }
  const bench::Perplexity perplexity = bench::measure_perplexity(*loaded.model, tokens);
  CHECK(perplexity.scored_tokens == scored);
  CHECK(perplexity.value == Approx(std::exp(surprise / static_cast<double>(scored))));
}

TEST_CASE("the perplexity command reads text as editors save it, and refuses what is none") {
  const TemporaryFolder folder;
  const auto score = [&](const std::string& bytes) {
    write_file(folder / "text", bytes);
    return run_to_end({"infersweep-engine", "perplexity", "--model", fixture("tiny-llama"),
                       "--text-file", folder / "text", "--window", "16", "--format", "json"});
  };
  const std::string text = "A sweep measures each point of a matrix, and then stores it.";
  const double plain = score(text).json()["perplexity"].number(1, 1e9);
  CHECK(score("\xEF\xBB\xBF" + text).json()["perplexity"].number(1, 1e9) == plain);
  CHECK(score(text + text).json()["perplexity"].number(1, 1e9) != plain);
  check_contains(score("").errors, "two tokens or more");
  check_contains(score("caf\xE9 au lait").errors, "is not text in UTF-8");
}

}  // namespace
}  // namespace infersweep::testing::engine_perplexity_test
