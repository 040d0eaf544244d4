#include "srt/load.hpp"

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "srt/aiperf.hpp"

namespace infersweep::srt {
namespace {

/// Collects options, and blames the recipe's line for a value that the load refuses.
struct LoadReader {
  const Recipe& recipe;
  LoadSettings load;

  void add(const YamlNode& node, const char* key, const char* option, const std::string& value) {
    if (!node[key].present()) {
      return;
    }
    try {
      LoadOptions trial;
      apply_settings({{option, {value}}}, trial);
    } catch (const Error& error) {
      fail<Mistake>("{}: {}", recipe.location_of(node, key), error.what());
    }
    load[option] = {value};
  }

  void copy(const YamlNode& node, const char* key, const char* option) {
    add(node, key, option, node[key].text);
  }
};

void add_fixed_lengths(LoadReader& reader, const YamlNode& benchmark) {
  reader.copy(benchmark, "req_rate", "request-rate");
  reader.copy(benchmark, "random_range_ratio", "random-range-ratio");
  reader.add(benchmark, "num_prompts_mult", "num-prompts",
             benchmark["num_prompts_mult"].text + "x");
  reader.add(benchmark, "num_warmup_mult", "num-warmups", benchmark["num_warmup_mult"].text + "x");
  if (benchmark["use_chat_template"].boolean().value_or(true)) {
    reader.load["use-chat-template"] = {"true"};
  }
}

/// These are the variables of InferenceX's replay script that change what is sent.
void add_replay(LoadReader& reader, const YamlNode& variables) {
  reader.copy(variables, "DURATION", "duration");
  reader.copy(variables, "AIPERF_TRACE_IDLE_GAP_CAP_SECONDS", "lane-idle-limit");
  reader.add(variables, "AIPERF_WARMUP_REQUESTS_PER_LANE", "num-warmups",
             variables["AIPERF_WARMUP_REQUESTS_PER_LANE"].text + "x");
  reader.add(variables, "AIPERF_EXTRA_INPUTS", "extra-body",
             extra_body_of(variables["AIPERF_EXTRA_INPUTS"].text));
  const std::string loader = replace_all(variables["WEKA_LOADER_OVERRIDE"].text, "_", "-");
  reader.add(variables, "WEKA_LOADER_OVERRIDE", "dataset-path",
             replace_all(loader, "semianalysis-", "semianalysisai/"));
  const OptionValues headers =
      session_headers_of([&](const std::string& name) { return variables[name].text; });
  if (!headers.empty()) {
    reader.load["session-header"] = headers;
  }
}

}  // namespace

LoadSettings load_of(const Recipe& recipe, const Job& job) {
  const YamlNode& benchmark = recipe.root["benchmark"];
  const bool is_replay = benchmark["type"].text == "custom";
  if (is_replay && !trim(benchmark["command"].text).ends_with("/agentic_srt.sh")) {
    fail<Mistake>(
        "{}: infersweep measures with its own load, which stands in for sa-bench and InferenceX's "
        "agentic_srt.sh, but not for the command '{}'; a 'script' can run that",
        recipe.location_of(benchmark, "command"), printable(benchmark["command"].text, 200));
  }
  if (is_replay != job.scenario.is_agentic()) {
    fail<Mistake>("{}: the recipe's benchmark is {}, and the entry names it under '{}'",
                  recipe.location_of(benchmark, "type"),
                  is_replay ? "an agentic replay" : "of fixed lengths", job.scenario.name());
  }
  LoadReader reader{recipe};
  if (!is_replay) {
    add_fixed_lengths(reader, benchmark);
  } else if (load_options_of(job).has_lanes()) {
    add_replay(reader, benchmark["env"]);
  }
  return reader.load;
}

}  // namespace infersweep::srt
