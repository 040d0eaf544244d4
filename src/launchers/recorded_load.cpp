#include "launchers/recorded_load.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "job/replay_options.hpp"
#include "srt/aiperf.hpp"

namespace infersweep::launchers {
namespace {

class LoadTranslator {
 public:
  LoadTranslator(const Call& call, const Job& job, Launch& launch)
      : call_(call), job_(job), usual_(load_options_of(job)), launch_(launch) {
    for (const GivenFlag& flag : flags_in(call.argv)) {
      flags_[flag.name.substr(flag.name.find_first_not_of('-'))] = join(flag.values, " ");
    }
  }

  void translate_fixed_lengths() {
    require("random-input-len", usual_.input_length);
    require("random-output-len", usual_.output_length);
    require("max-concurrency", job_.concurrency);
    if (const std::string name = take("dataset-name"); name != "random") {
      fail<NotCarried>("{}: its load reads the dataset '{}', which the entry's 'load' must name",
                       call_.location, printable(name));
    }
    set("num-prompts", take("num-prompts", "1000"));
    set("num-warmups", take("num-warmups", "0"));
    set_unless("random-range-ratio", take("random-range-ratio", "1"), usual_.range_ratio);
    set_unless("request-rate", take("request-rate", "inf"), INFINITY);
    if (flags_.erase("ignore-eos") == 0) {
      set("ignore-eos", "false");
    }
    if (take("backend") == "openai-chat") {
      set("backend", "openai-chat");
    }
    if (const std::string name = take("tokenizer"); !name.empty() && !is_served_model(name)) {
      set("tokenizer", name);
    }
    ignore({"model", "served-model-name", "base-url", "host", "port", "trust-remote-code",
            "tokenizer-mode", "save-result", "save-detailed", "result-dir", "result-filename",
            "percentile-metrics", "metric-percentiles", "disable-tqdm"});
    for (const auto& [name, value] : flags_) {
      const auto option = std::ranges::find(load_option_table(), name, &LoadOption::name);
      if (option == load_option_table().end() || !option->decided_by.empty()) {
        fail<NotCarried>("{}: its load has --{}, which a sweep's has not", call_.location,
                         printable(name));
      }
      set(name, option->form == LoadOption::Form::flag ? "true" : value);
    }
  }

  /// `dataset` is the one that the script downloaded for it.
  void translate_replay(const std::string& dataset) {
    require("concurrency", job_.concurrency);
    if (dataset.empty() || take("public-dataset").empty()) {
      fail<NotCarried>("{}: its replay is of no dataset that it downloads from the hub",
                       call_.location);
    }
    if (dataset != usual_.dataset_path) {
      set("dataset-name", "weka");
      set("dataset-path", dataset);
    }
    set_unless("duration", take("benchmark-duration"), usual_replay_seconds);
    set_unless("grace-period", take("benchmark-grace-period"), usual_.replay.grace);
    set_unless("lane-idle-limit", take("trace-idle-gap-cap-seconds"),
               usual_.replay.lane_idle_limit);
    set_unless("max-context-length", take("max-context-length"), 0);
    set_unless("max-failure-rate", take("failed-request-threshold"), usual_.tolerances.failures);
    set_unless("seed", take("random-seed"), 42);
    if (const std::string count = take("warmup-requests-per-lane", "10"); count != "10") {
      set("num-warmups", count + "x");
    }
    if (const std::string inputs = take("extra-inputs"); !inputs.empty()) {
      set("extra-body", srt::extra_body_of(inputs));
    }
    const Words headers = srt::session_headers_of([&](const std::string& name) {
      return call_.environment.contains(name) ? call_.environment.at(name) : "";
    });
    if (!headers.empty()) {
      set("session-header", join(headers, ","));
    }
    note_other_replay_flags();
    const auto live = call_.environment.find("AIPERF_DATASET_WEKA_LIVE_ASSISTANT_RESPONSES");
    if (live != call_.environment.end() && !is_among(to_lower(live->second), {"0", "false"})) {
      fail<NotCarried>("{}: its replay sends the server's own replies back, which ours cannot",
                       call_.location);
    }
  }

 private:
  /// These either say what our replay does anyway, or change only the client's own reports.
  void note_other_replay_flags() {
    ignore({"url", "model", "tokenizer", "tokenizer-trust-remote-code", "streaming",
            "stats-interval", "warmup-grace-period", "use-server-token-count", "no-gpu-telemetry",
            "slice-duration", "server-metrics", "output-artifact-dir", "unsafe-override"});
    const std::map<std::string, std::string> like_ours = {{"scenario", "inferencex-agentx-mvp"},
                                                          {"endpoint", "/v1/chat/completions"},
                                                          {"endpoint-type", "chat"},
                                                          {"trajectory-start-min-ratio", "0.25"},
                                                          {"trajectory-start-max-ratio", "0.75"},
                                                          {"num-dataset-entries", "393"}};
    for (const auto& [name, value] : flags_) {
      if (!like_ours.contains(name) || like_ours.at(name) != value) {
        launch_.notes.insert(fmt::format("{}: its replay has '--{}', which ours has no option for",
                                         call_.location,
                                         trim(printable(fmt::format("{} {}", name, value)))));
      }
    }
  }

  [[nodiscard]] bool is_served_model(const std::string& name) const {
    return name == job_.setup.model || name == served_weights ||
           name.ends_with("/" + job_.setup.model);
  }

  std::string take(const std::string& name, const char* otherwise = "") {
    auto flag = flags_.extract(name);
    return flag.empty() ? otherwise : flag.mapped();
  }

  void ignore(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      flags_.erase(name);
    }
  }

  void require(const std::string& name, int of_row) {
    if (const std::string given = take(name); parse_integer(given) != of_row) {
      fail<NotCarried>("{}: its load has '--{} {}', which is not its row's", call_.location, name,
                       printable(given));
    }
  }

  void set(const std::string& option, const std::string& value) {
    try {
      LoadOptions trial;
      apply_settings({{option, {value}}}, trial);
    } catch (const Error& error) {
      fail<NotCarried>("{}: {}", call_.location, error.what());
    }
    launch_.set({engine_name, Section::load, {option}}, value);
  }

  void set_unless(const std::string& option, const std::string& value, double usual) {
    if (!value.empty() && parse_number(value) != usual) {
      set(option, value);
    }
  }

  const Call& call_;
  const Job& job_;
  LoadOptions usual_;
  Launch& launch_;
  std::map<std::string, std::string> flags_;  ///< It has those that are not yet accounted for.
};

}  // namespace

void add_load(const Recording& recording, const Call& load, const Job& job, Launch& launch) {
  const bool is_replay = load.argv.front() == "aiperf";
  if (is_replay != job.scenario.is_agentic()) {
    fail<NotCarried>("{}: its load is {}, and its row is under '{}'", load.location,
                     is_replay ? "a replay" : "of fixed lengths", job.scenario.name());
  }
  LoadTranslator translator(load, job, launch);
  if (!is_replay) {
    translator.translate_fixed_lengths();
    return;
  }
  std::string dataset;
  for (const Call& call : recording.calls) {
    if (call.kind == Call::Kind::download && call.input.starts_with("dataset ")) {
      dataset = split(call.input, ' ').at(1);
    }
  }
  translator.translate_replay(dataset);
}

}  // namespace infersweep::launchers
