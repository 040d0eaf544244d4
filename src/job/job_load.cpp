#include "job/job_load.hpp"

#include <fmt/format.h>

#include "job/rehearsal.hpp"

namespace infersweep {

LoadOptions load_options_of(const Job& job) {
  if (job.setup.miniature) {
    return load_options_of(as_run(job));
  }
  LoadOptions options{.backend = job.setup.framework,
                      .model = job.setup.model,
                      .input_length = job.lengths.input,
                      .output_length = job.lengths.output,
                      .lengths_are_limits = true,
                      .range_ratio = 0.8,
                      .ignore_eos = true,
                      .prompts = RequestCount{10, true},
                      .warm_ups = {2, true},
                      .concurrency = job.concurrency};
  apply_settings(job.setup.load, options);
  return options;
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
