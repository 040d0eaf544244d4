#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "engine_cli/commands.hpp"
#include "engine_cli/kernel_choice.hpp"

namespace infersweep::engine_cli {
namespace {

void print_steps(const std::vector<bench::TimedStep>& steps) {
  fmt::print("{:<20}{:>10}{:>16}{:>16}{:>12}{:>9}\n", "Step", "ms", "Memory floor", "Matrix floor",
             "Of floor", "Experts");
  for (const bench::TimedStep& step : steps) {
    const bench::Floor& floor = step.floor;
    fmt::print("{:<20}{:>10.3f}{:>16.3f}{:>16.3f}{:>11.0f}%{:>9}\n",
               fmt::format("{} {}", step.is_prefill ? "prefill of" : "decode of", step.tokens),
               1e3 * step.seconds, 1e3 * floor.memory_seconds, 1e3 * floor.matrix_seconds,
               100 * std::max(floor.memory_seconds, floor.matrix_seconds) / step.seconds,
               step.experts_reached > 0 ? std::to_string(step.experts_reached) : "-");
  }
}

Json describe_steps(const std::vector<bench::TimedStep>& steps) {
  Json all = Json::array();
  for (const bench::TimedStep& step : steps) {
    all.push_back({{"phase", step.is_prefill ? "prefill" : "decode"},
                   {"tokens", step.tokens},
                   {"seconds", step.seconds},
                   {"memory_floor_seconds", step.floor.memory_seconds},
                   {"matrix_floor_seconds", step.floor.matrix_seconds},
                   {"experts_reached", step.experts_reached}});
  }
  return all;
}

}  // namespace

int run_steps(ModelFlags model_flags, const StepFlags& flags) {
  model_flags = resolved(model_flags);
  StatusLine status(progress_log_seconds);
  text::ModelSource source = open_source(model_flags.model, model_flags.revision, status);
  model::Config config = config_for(model_flags, source);
  const int all_layers = config.main_layers();
  if (flags.layers > all_layers) {
    fail("--layers is {}, and the model has {}", flags.layers, all_layers);
  }
  config.layers.erase(config.layers.begin(),
                      config.layers.end() - (flags.layers > 0 ? flags.layers : all_layers));

  const auto device = open_device(model_flags.device);
  model::Options options = model_flags.options;
  options.max_step_tokens =
      options.max_step_tokens > 0 ? options.max_step_tokens : device->info().step_tokens;
  const model::Capacity capacity = model::plan_capacity(
      config, bench::fit_to_steps(options, flags.plan), *device, device->available_bytes());
  const tuning::Chosen chosen = choose_kernels(model_flags.device, 0, *device,
                                               {tuning::request_for(config, capacity, *device)},
                                               [&](std::string_view line) { status.print(line); });
  bench::AbsentRanks ranks(options.topology.ranks);
  model::Model model(config, capacity,
                     *weights::make_timing_weights(weights::Filling::repeated_experts), *device,
                     {.comm = ranks.ranks() > 1 ? &ranks : nullptr});
  const kernels::MeasuredRates rates = device->measure_rates(model.weight_memory());
  const std::vector<bench::TimedStep> steps = bench::time_steps(model, flags.plan, rates);

  if (flags.format == "json") {
    Json result = {{"model", model_flags.model},
                   {"weights", "synthetic"},
                   {"precision", model::precision_name(capacity.precision)},
                   {"layers", config.layers.size()},
                   {"tensor_parallel_size", ranks.ranks()},
                   {"context", flags.plan.context},
                   {"steps", describe_steps(steps)}};
    result.update(describe(rates));
    result.update(describe(model_flags.device, device->info()));
    add_choices(chosen, result);
    fmt::print("{}\n", to_text(result, 2));
    return 0;
  }
  fmt::print(
      "{} of {} layers of {}, with SYNTHETIC {} weights{}\non {}; decodes have {} tokens of "
      "context\n",
      config.layers.size(), all_layers, model_flags.model,
      model::precision_name(capacity.precision),
      ranks.ranks() > 1 ? fmt::format(", as one of {} ranks and with no collectives", ranks.ranks())
                        : "",
      summarise(device->info()), flags.plan.context);
  print_steps(steps);
  fmt::print("{}\n", summarise(rates));
  return 0;
}

}  // namespace infersweep::engine_cli
