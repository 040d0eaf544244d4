#include "job/job_load.hpp"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "job/rehearsal.hpp"
#include "job/replay_options.hpp"
#include "json/json.hpp"

namespace infersweep {

namespace {

/// One `load` block serves all of an entry's scenarios, and its traces are for the agentic one.
LoadSettings settings_of(const Job& job) {
  LoadSettings settings = job.setup.load;
  if (job.scenario.is_agentic()) {
    settings.try_emplace("dataset-name", 1, "weka");
    if (settings.at("dataset-name").at(0) == "weka") {
      settings.try_emplace("dataset-path", 1, usual_traces_of(job.setup.model_prefix));
    }
  } else if (names_traces(settings)) {
    settings.erase("dataset-name");
    settings.erase("dataset-path");
  }
  return settings;
}

std::string last_part_of(const std::string& path) {
  const std::string_view name = std::string_view(path).substr(0, path.find_last_not_of('/') + 1);
  return std::string(name.substr(name.rfind('/') + 1));
}

void add_replay_traits(const LoadOptions& load, Workload& workload) {
  const auto add_if = [&](bool departs, const char* key, double value) {
    if (departs) {
      workload.traits.push_back({key, fmt::format("{}", value)});
    }
  };
  const ReplayOptions& replay = load.replay;
  const ReplayOptions usual;
  const double whole = load.has_lanes() ? usual_replay_seconds : INFINITY;
  const bool is_timed = load.is_trace() || load.dataset == "custom";
  add_if(is_timed && replay.duration.value_or(whole) != whole, "duration",
         replay.duration.value_or(0));
  add_if(is_timed && replay.speed != usual.speed, "speed_factor", replay.speed);
  add_if(load.has_lanes() && replay.idle_limit != usual.idle_limit, "idle_limit",
         replay.idle_limit);
  add_if(load.has_lanes() && replay.lane_idle_limit != usual.lane_idle_limit, "lane_idle_limit",
         replay.lane_idle_limit);
  add_if(load.is_trace() && replay.longest_context, "max_context_length",
         replay.longest_context.value_or(0));
  if (load.dataset == "mooncake") {
    add_if(replay.block_tokens.value_or(mooncake_block_tokens) != mooncake_block_tokens,
           "block_size", replay.block_tokens.value_or(0));
    add_if(load.prompts.has_value(), "requests",
           load.number_of(load.prompts.value_or(RequestCount())));
  }
}

}  // namespace

bool names_traces(const LoadSettings& settings) {
  const auto name = settings.find("dataset-name");
  return name != settings.end() && LoadOptions{.dataset = name->second.at(0)}.is_trace();
}

LoadOptions load_options_of(const Job& job) {
  if (job.setup.miniature) {
    return load_options_of(as_run(job));
  }
  LoadOptions options{.backend = job.setup.framework,
                      .model = job.setup.model,
                      .range_ratio = usual_range_ratio,
                      .ignore_eos = true,
                      .warm_ups = {2, true},
                      .concurrency = job.concurrency,
                      .scenario = job.scenario};
  // An agentic job keeps the lengths of `bench`, for the random prompts that check and warm a
  // server.
  if (!job.scenario.is_agentic()) {
    options.input_length = job.scenario.lengths.input;
    options.output_length = job.scenario.lengths.output;
    options.lengths_are_limits = true;
    options.prompts = RequestCount{10, true};
  }
  apply_settings(settings_of(job), options);
  return options;
}

Workload workload_of(Job job) {
  job.setup.miniature.reset();  // A rehearsal is named for the load that it stands in for.
  const LoadOptions load = load_options_of(job);
  const auto setting = [&](const char* name) {
    return job.settings.contains(name) ? to_lower(job.settings.at(name)) : "";
  };
  Workload workload{job.scenario, load.range_ratio};
  const auto add_if = [&](bool departs, const char* key, const Json& value) {
    if (departs) {
      workload.traits.push_back({key, to_text(value)});
    }
  };
  add_if(load.is_chat() && !load.has_lanes(), "route", "chat");
  add_if(load.chat_template && !load.is_chat(), "chat_template", true);
  add_if(load.dataset != "random" && load.dataset_path != usual_traces_of(job.setup.model_prefix),
         "dataset", last_part_of(load.dataset_path));
  add_if(load.dataset == "sharegpt" && load.replay.multi_turn, "multi_turn", true);
  add_replay_traits(load, workload);
  add_if(load.file_output_length.has_value(), "output_len", load.file_output_length.value_or(0));
  add_if(load.prefix_length > 0, "prefix_len", load.prefix_length);
  add_if(load.prefix_length > 0 && load.prefixes > 1, "prefixes", load.prefixes);
  add_if(load.rate.has_value(), "request_rate", load.rate.value_or(0));
  add_if(load.rate && load.burstiness != 1, "burstiness",
         std::isinf(load.burstiness) ? Json("inf") : Json(load.burstiness));
  add_if(!load.ignore_eos, "ignore_eos", false);
  add_if(load.logprobs.has_value(), "logprobs", load.logprobs.value_or(0));
  add_if(!load.lora_modules.empty(), "lora_modules", load.lora_modules);
  add_if(!load.extra_body.empty(), "extra_body", load.extra_body);
  add_if(is_among(setting("SYNTHETIC_ACCEPTANCE"), {"true", "1"}), "synthetic_acceptance",
         setting("SYNTHETIC_ACCEPTANCE_LENGTH"));
  return workload;
}

std::vector<std::string> bench_command_of(const Job& job, const std::string& base_url,
                                          std::uint64_t prompt_seed) {
  const LoadOptions options = load_options_of(job);
  const auto text = [](auto number) { return OptionValues{fmt::format("{}", number)}; };
  LoadSettings settings = settings_of(job);
  settings.insert({{"base-url", {base_url}},
                   {"model", {job.setup.model_path}},
                   {"served-model-name", {job.setup.model}},
                   {"backend", {options.has_lanes() ? "openai-chat" : "openai"}},
                   {"ignore-eos", {"true"}},
                   {"max-concurrency", text(job.concurrency)},
                   {"num-warmups", text(options.number_of(options.warm_ups))},
                   {"prompt-seed", text(prompt_seed)}});
  if (!job.scenario.is_agentic()) {
    settings.insert({{"random-input-len", text(options.input_length)},
                     {"random-output-len", text(options.output_length)},
                     {"random-range-ratio", text(options.range_ratio)},
                     {"num-prompts", text(options.number_of(*options.prompts))}});
  }
  // These are for another of the entry's scenarios, and `bench` would refuse them.
  for (const DependentOption& option : dependent_options(options)) {
    if (!option.is_met) {
      settings.erase(option.name);
    }
  }
  std::vector<std::string> argv = {"infersweep", "bench"};
  for (const LoadOption& option : load_option_table()) {
    const auto found = settings.find(option.name);
    if (found == settings.end() ||
        (option.form == LoadOption::Form::flag && found->second.at(0) != "true")) {
      continue;
    }
    argv.push_back("--" + option.name);
    if (option.form != LoadOption::Form::flag) {
      argv.insert(argv.end(), found->second.begin(), found->second.end());
    }
  }
  return argv;
}

}  // namespace infersweep
