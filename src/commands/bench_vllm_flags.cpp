#include "commands/bench_vllm_flags.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::cli {
namespace {

struct Refusal {
  std::string_view start;  ///< The names of a family of flags begin with this.
  std::string_view why;
};

constexpr std::string_view no_such_data = "prompts are random, sharegpt or custom here";
constexpr std::string_view no_media = "put media into the messages of a custom file";
constexpr std::string_view no_traces = "a trace's times are not replayed; use --request-rate";
constexpr std::string_view no_plots = "plot the .requests.jsonl file that --save-result writes";

constexpr std::array refusals = {
    Refusal{"--insecure", "name the server's certificate in SSL_CERT_FILE"},
    Refusal{"--use-beam-search", "a server cannot stream a beam search"},
    Refusal{"--append-result", "append the output of --format json to a file"},
    Refusal{"--request-id-prefix", "requests have no ids; --header sends a fixed one"},
    Refusal{"--ramp-up-", "a point has one request rate; measure one for each"},
    Refusal{"--prefix-repetition-", "use --random-prefix-len and --random-prefix-count"},
    Refusal{"--self-timed", no_traces},
    Refusal{"--no-self-timed", no_traces},
    Refusal{"--timed-trace-", no_traces},
    Refusal{"--plot-", no_plots},
    Refusal{"--timeline-", no_plots},
    Refusal{"--random-mm-", no_media},
    Refusal{"--enable-multimodal-chat", no_media},
    Refusal{"--custom-ensure-client-side-data", no_media},
    Refusal{"--random-batch-size", "embeddings are not measured"},
    Refusal{"--no-reranker", "reranking is not measured"},
    Refusal{"--no-stream", no_such_data},
    Refusal{"--hf-", no_such_data},
    Refusal{"--sonnet-", no_such_data},
    Refusal{"--spec-bench-", no_such_data},
    Refusal{"--speed-bench-", no_such_data},
    Refusal{"--blazedit-", no_such_data},
    Refusal{"--bfcl-", no_such_data},
    Refusal{"--asr-", no_such_data}};

/// These flags are here for vLLM's sake alone, so they show where a command came from.
bool is_for_vllm(const LoadSettings& flags) {
  return std::ranges::any_of(flags, [](const auto& flag) {
    return is_among(flag.first, {"input-len", "output-len", "custom-output-len", "disable-shuffle",
                                 "skip-chat-template", "lora-assignment"});
  });
}

}  // namespace

void take_vllm_spellings(std::span<char*> arguments) {
  for (char* argument : arguments) {
    const std::string_view word = argument;
    if (!word.starts_with("--")) {
      continue;
    }
    const std::string_view name = word.substr(0, word.find('='));
    std::replace(argument, argument + name.size(), '_', '-');
    for (const Refusal& refusal : refusals) {
      if (name.starts_with(refusal.start)) {
        fail<UsageError>("{} is a flag of vllm bench serve that bench cannot honour: {}",
                         printable(name, 100), refusal.why);
      }
    }
  }
}

std::vector<std::string> differences_from_vllm(const LoadSettings& flags,
                                               const LoadOptions& options) {
  std::vector<std::string> notes;
  const bool is_random = options.dataset == "random";
  const bool from_vllm = is_for_vllm(flags);
  const double ratio = options.range_ratio;
  if (is_random && ratio < (from_vllm ? 1 : usual_range_ratio)) {
    const std::string there =
        ratio == 0 ? "fixed lengths"
                   : fmt::format("{:g}% to {:g}%", 100 * (1 - ratio), 100 * (1 + ratio));
    notes.push_back(fmt::format(
        "a random-range-ratio of {:g} draws lengths from {:g}% to 100% of their value, where in "
        "vllm bench serve it means {}; 1 gives fixed lengths here",
        ratio, 100 * ratio, there));
  }
  if (from_vllm && is_random && !options.ignore_eos) {
    notes.emplace_back(
        "vllm bench serve ignores EOS for random prompts; here that takes --ignore-eos");
  }
  if (from_vllm && options.dataset == "custom" && !options.is_chat() && !options.chat_template &&
      !options.skips_chat_template) {
    notes.emplace_back(
        "vllm bench serve puts the chat template around a custom file's prompts; here that takes "
        "--use-chat-template");
  }
  return notes;
}

}  // namespace infersweep::cli
