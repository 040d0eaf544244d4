#include "job/replay_options.hpp"

#include <algorithm>
#include <array>

#include "job/load_option_forms.hpp"
#include "platform/files.hpp"

namespace infersweep {

std::vector<LoadOption> replay_options() {
  using namespace option_forms;
  return {
      value("duration", "Seconds of a weka replay [3600], or of the timestamps to send [all]",
            [](LoadOptions& options, Text text) { options.replay.duration = seconds(text); }),
      value(
          "speed-factor", "Plays a trace this many times as fast as it was recorded [1]",
          [](LoadOptions& options, Text text) { options.replay.speed = number(text, 1e-4, 1e6); }),
      value("grace-period", "Seconds after the duration in which a lane's reply still counts [30]",
            [](LoadOptions& options, Text text) {
              options.replay.grace = parse_number(text) == 0.0 ? 0 : seconds(text);
            }),
      value(
          "lane-idle-limit", "Seconds that one lane may have nothing in flight [300]",
          [](LoadOptions& options, Text text) { options.replay.lane_idle_limit = seconds(text); }),
      value("idle-limit", "Seconds that all lanes together may have nothing in flight [10]",
            [](LoadOptions& options, Text text) { options.replay.idle_limit = seconds(text); }),
      value("trace-block-size", "Tokens that an id of a mooncake trace stands for [512]",
            [](LoadOptions& options, Text text) {
              options.replay.block_tokens = whole(text, 1, max_length);
            }),
      value("max-context-length",
            "Leaves out the weka traces, or mooncake requests, that need more tokens [none]",
            [](LoadOptions& options, Text text) {
              options.replay.longest_context = whole(text, 1, max_length);
            }),
      list("session-header", "Headers that carry a session's id to a router, such as X-Session-ID",
           [](LoadOptions& options, const OptionValues& values) {
             options.replay.session_headers = items_of(values);
             for (Text name : options.replay.session_headers) {
               if (name.find_first_of(":=") != std::string::npos) {
                 expected("a header's name alone", name.substr(0, name.find_first_of(":=") + 1));
               }
               read_headers({name + ": id"});
             }
           }),
      value(
          "multi-turn", "Plays ShareGPT's whole conversations, with the server's own replies",
          [](LoadOptions& options, Text text) { options.replay.multi_turn = text == "true"; },
          Form::flag),
      value("max-overflow-rate",
            "The share of a trace's requests that may pass the server's context [0.01]",
            [](LoadOptions& options, Text text) {
              options.tolerances.overflows = number(text, 0, 1);
            }),
      value("max-send-lag", "Seconds within which 99% of a replay's requests must leave [0.1]",
            [](LoadOptions& options, Text text) { options.tolerances.send_lag = seconds(text); }),
  };
}

void adopt_trace_defaults(const std::string& dataset, LoadOptions& options) {
  if (dataset == "weka") {
    options.backend = "openai-chat";
    options.uses_max_completion_tokens = true;
    options.seed = 42;
    options.concurrency = options.concurrency.value_or(1);
    options.warm_ups = {10, true};
    options.tolerances.failures = 0.1;
  }
  options.ignore_eos = options.ignore_eos || is_among(dataset, {"weka", "mooncake"});
}

/// InferenceX gives the models that take a million tokens the whole corpus, and the others that
/// without its requests of over 256,000 tokens.
std::string usual_traces_of(std::string_view model_prefix) {
  constexpr std::array long_contexts = {"dsv4", "glm5.2", "minimaxm3", "kimik3"};
  const bool takes_all = std::ranges::any_of(
      long_contexts, [&](std::string_view start) { return model_prefix.starts_with(start); });
  return fmt::format("semianalysisai/cc-traces-weka-062126{}", takes_all ? "" : "-256k");
}

bool names_hub_dataset(const std::string& path) {
  const std::string id = path.substr(0, path.find('@'));
  const auto parts = split(id, '/');
  return parts.size() == 2 && !parts[0].empty() && !parts[1].empty() &&
         !is_among(to_lower(fs::path(id).extension().string()), {".json", ".jsonl"}) &&
         !is_folder(parts[0]);
}

void add_dependent_replay_options(const LoadOptions& options, std::vector<DependentOption>& found) {
  const ReplayOptions& given = options.replay;
  const ReplayOptions usual;
  const auto add_if = [&](bool is_set, const char* name, const char* need, bool is_met) {
    if (is_set) {
      found.push_back({name, need, is_met});
    }
  };
  const char* timed = "a 'dataset-name' of weka, mooncake or custom";
  const bool is_timed = options.is_trace() || options.dataset == "custom";
  add_if(given.duration.has_value(), "duration", timed, is_timed);
  add_if(given.speed != usual.speed, "speed-factor", timed, is_timed);
  const char* weka = "a 'dataset-name' of weka";
  add_if(given.grace != usual.grace, "grace-period", weka, options.has_lanes());
  add_if(given.lane_idle_limit != usual.lane_idle_limit, "lane-idle-limit", weka,
         options.has_lanes());
  add_if(given.idle_limit != usual.idle_limit, "idle-limit", weka, options.has_lanes());
  add_if(given.block_tokens.has_value(), "trace-block-size", "a 'dataset-name' of mooncake",
         options.dataset == "mooncake");
  add_if(given.longest_context.has_value(), "max-context-length",
         "a 'dataset-name' of weka or mooncake", options.is_trace());
  add_if(options.is_trace() && options.file_output_length, "output-len",
         "prompts that are random or from a file", false);
  add_if(given.multi_turn, "multi-turn", "a 'dataset-name' of sharegpt",
         options.dataset == "sharegpt");
  add_if(!given.session_headers.empty(), "session-header", "a dataset that has sessions",
         options.has_lanes() || options.dataset == "custom" || given.multi_turn);
  add_if(options.prompts.has_value(), "num-prompts",
         "a fixed number of requests; a weka replay ends after its 'duration'",
         !options.has_lanes());
}

void check_replay_options(const LoadOptions& options) {
  if (options.scenario.is_agentic() && options.dataset == "random") {
    fail("an agentic job replays recorded traffic, so its 'dataset-name' cannot be random");
  }
  if (options.is_trace() && options.rate) {
    fail("a trace has its own times, so 'request-rate' cannot pace it; use 'speed-factor'");
  }
  if (options.is_trace() && options.chat_template) {
    fail("a trace takes no 'use-chat-template'; on the chat route the server applies its own");
  }
  if (options.has_lanes() && !options.is_chat()) {
    fail("a weka trace has messages, so its 'backend' must be openai-chat");
  }
  if (options.replay.multi_turn && options.dataset == "sharegpt" && !options.is_chat()) {
    fail("'multi-turn' needs the chat route; set 'backend' to openai-chat");
  }
}

}  // namespace infersweep
