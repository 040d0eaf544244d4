#include "job/job_load.hpp"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "job/rehearsal.hpp"
#include "json/json.hpp"

namespace infersweep {

LoadOptions load_options_of(const Job& job) {
  if (job.setup.miniature) {
    return load_options_of(as_run(job));
  }
  LoadOptions options{.backend = job.setup.framework,
                      .model = job.setup.model,
                      .input_length = job.scenario.lengths.input,
                      .output_length = job.scenario.lengths.output,
                      .lengths_are_limits = true,
                      .range_ratio = usual_range_ratio,
                      .ignore_eos = true,
                      .prompts = RequestCount{10, true},
                      .warm_ups = {2, true},
                      .concurrency = job.concurrency,
                      .scenario = job.scenario};
  apply_settings(job.setup.load, options);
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
  add_if(load.is_chat(), "route", "chat");
  add_if(load.chat_template && !load.is_chat(), "chat_template", true);
  add_if(load.dataset != "random", "dataset",
         load.dataset_path.substr(load.dataset_path.rfind('/') + 1));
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
  LoadSettings settings = job.setup.load;
  settings.insert({{"base-url", {base_url}},
                   {"model", {job.setup.model_path}},
                   {"served-model-name", {job.setup.model}},
                   {"backend", {"openai"}},
                   {"random-input-len", text(options.input_length)},
                   {"random-output-len", text(options.output_length)},
                   {"random-range-ratio", text(options.range_ratio)},
                   {"ignore-eos", {"true"}},
                   {"max-concurrency", text(job.concurrency)},
                   {"num-prompts", text(options.number_of(*options.prompts))},
                   {"num-warmups", text(options.number_of(options.warm_ups))},
                   {"prompt-seed", text(prompt_seed)}});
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
