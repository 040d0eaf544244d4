#include <nlohmann/json.hpp>

#include "bench/perplexity.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/utf8.hpp"
#include "engine_cli/commands.hpp"
#include "platform/files.hpp"
#include "server/text_interface.hpp"

namespace infersweep::engine_cli {
namespace {

constexpr std::size_t max_text_bytes = 64 * mebibyte;
constexpr int windows_at_once = 32;

}  // namespace

int run_perplexity(const ModelFlags& model_flags, const PerplexityFlags& flags) {
  if (model_flags.options.topology.ranks != 1) {
    fail("perplexity runs on one device, so --tensor-parallel-size must be 1");
  }
  const std::string text = decode_text_file(read_file(flags.text_file, max_text_bytes));
  if (!is_valid_utf8(text)) {
    fail("{} is not text in UTF-8", flags.text_file);
  }
  ModelSetup setup(model_flags, [&](model::Options options) {
    options.max_length = flags.window;
    options.max_sequences = windows_at_once;
    return options;
  });
  const server::TextInterface interface =
      server::load_text_interface(setup.source(), setup.config(), model_flags.synthetic(), "auto");
  const std::vector<text::Token> tokens =
      interface.tokenizer->encode(text, /*add_special_tokens=*/true);
  const bench::Perplexity perplexity = bench::measure_perplexity(setup.load(), tokens);

  if (flags.format == "json") {
    Json result = setup.describe();
    result.update({{"perplexity", perplexity.value},
                   {"scored_tokens", perplexity.scored_tokens},
                   {"window", flags.window}});
    fmt::print("{}\n", to_text(result, 2));
  } else {
    fmt::print("perplexity {:.4f} over {} tokens, in windows of {}{}{}\n", perplexity.value,
               perplexity.scored_tokens, flags.window,
               model_flags.synthetic() ? ", with synthetic weights" : "",
               setup.quantised_from().empty()
                   ? ""
                   : ", with weights quantised at load from " + setup.quantised_from());
  }
  return 0;
}

}  // namespace infersweep::engine_cli
