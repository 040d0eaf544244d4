#include "planning/srt_labels.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "planning/launched_labels.hpp"
#include "srt/acceptance.hpp"
#include "srt/values.hpp"

namespace infersweep::sweep {
namespace {

void add_correction(Job& job, const std::string& text) {
  if (std::ranges::count(job.corrections, text) == 0) {
    job.corrections.push_back(text);
  }
}

void correct(Job& job, const std::string& location, const std::string& of_row,
             const std::string& of_recipe) {
  add_correction(
      job, fmt::format("{}: the row says {}, but its recipe {}", location, of_row, of_recipe));
}

/// InferenceX's `tp` is the engine's own size. With DP or context parallelism it may instead be
/// whatever makes the row's sizes come to the worker's GPUs.
void take_tp(const srt::Recipe& recipe, const srt::Role& role, Topology& topology, Job& job) {
  const int launched = role.tp();
  const bool has_more_ranks = srt::option_of(role.options, "data-parallel-size").present() ||
                              srt::option_of(role.options, "dp-size").present();
  if ((has_more_ranks || topology.pcp_size > 1) && topology.devices() == role.worker_gpus) {
    return;
  }
  if (topology.tp != launched) {
    correct(job, recipe.location_of(role.options, ""),
            fmt::format("tp {} for its {} workers", topology.tp, role.name),
            fmt::format("gives them {}, which labels the results", launched));
    topology.tp = launched;
  }
}

void take_workers(const srt::Recipe& recipe, Job& job) {
  const std::string location = recipe.location_of(recipe.root, "resources");
  Roles& roles = *job.roles;
  const srt::Role none;
  const srt::Role& prefill = recipe.roles.front();
  const srt::Role& decode = recipe.is_disaggregated() ? recipe.roles.back() : none;
  const auto layout = [](int first, int second) {
    return second == 0 ? count_of(first, "worker")
                       : fmt::format("{} prefill and {} decode workers", first, second);
  };
  if (job.disaggregated != recipe.is_disaggregated()) {
    correct(job, location, fmt::format("'disagg: {}'", job.disaggregated),
            fmt::format("is {}, which labels the results",
                        job.disaggregated ? "aggregated" : "disaggregated"));
  }
  if (roles.prefill.count != prefill.workers || roles.decode.count != decode.workers) {
    correct(job, location, layout(roles.prefill.count, roles.decode.count),
            fmt::format("launches {}, which labels the results",
                        layout(prefill.workers, decode.workers)));
  }
  if (roles.prefill_gpus != prefill.gpus() || roles.decode_gpus != decode.gpus()) {
    const auto gpus = [](long first, long second) {
      return count_of(first + second, "GPU") +
             (second == 0 ? "" : fmt::format(" ({} + {})", first, second));
    };
    correct(job, location, gpus(roles.prefill_gpus, roles.decode_gpus),
            fmt::format("launches {}, which per-GPU figures go by",
                        gpus(prefill.gpus(), decode.gpus())));
  }
  take_tp(recipe, prefill, roles.prefill.topology, job);
  if (recipe.is_disaggregated()) {
    take_tp(recipe, decode, roles.decode.topology, job);
  }
  job.disaggregated = recipe.is_disaggregated();
  roles.prefill.count = prefill.workers;
  roles.decode.count = decode.workers;
  roles.prefill_gpus = prefill.gpus();
  roles.decode_gpus = decode.gpus();
}

void take_lengths(const srt::Recipe& recipe, Job& job) {
  const YamlNode& benchmark = recipe.root["benchmark"];
  Lengths& lengths = job.scenario.lengths;
  const Lengths own{static_cast<int>(benchmark["isl"].integer().value_or(lengths.input)),
                    static_cast<int>(benchmark["osl"].integer().value_or(lengths.output))};
  if (!job.scenario.is_agentic() && (own.input != lengths.input || own.output != lengths.output)) {
    correct(job, recipe.location_of(benchmark, "isl"),
            fmt::format("{} and {} tokens", lengths.input, lengths.output),
            fmt::format("has {} and {}, which are measured", own.input, own.output));
    lengths = own;
  }
}

/// An entry's own `acceptance-length` goes first. Otherwise a launch is forced only where
/// InferenceX's would be: by the row's settings, or by the recipe itself.
void take_speculation(const srt::Recipe& recipe, Job& job) {
  const bool speculates = srt::speculates(recipe);
  if (speculates == (job.topology.spec_decoding == "none")) {
    correct(job, recipe.location_of(recipe.roles.back().options, ""),
            fmt::format("'spec-decoding: {}'", job.topology.spec_decoding),
            fmt::format("{}, which labels the results",
                        speculates ? "speculates" : "does not speculate"));
    job.topology.spec_decoding = speculates ? "mtp" : "none";
  }
  if (speculates && job.acceptance && job.acceptance->kind != Acceptance::Kind::table) {
    return;
  }
  const auto setting = [&](const char* name) {
    return job.settings.contains(name) ? job.settings.at(name) : "";
  };
  std::optional<double> length = srt::forced_length_in(recipe);
  if (is_among(to_lower(setting("SYNTHETIC_ACCEPTANCE")), {"true", "1"})) {
    length =
        Acceptance::parse(setting("SYNTHETIC_ACCEPTANCE_LENGTH")).value_or(Acceptance()).length;
    if (length == 0.0) {
      fail("{}: SYNTHETIC_ACCEPTANCE needs a SYNTHETIC_ACCEPTANCE_LENGTH of at least 1",
           job.settings_location);
    }
  }
  job.acceptance = acceptance_label_of(job, speculates ? length : std::nullopt);
}

/// A label such as dynamo-vllm stays whatever the front end is, as it does in InferenceX's results.
void take_engine(const srt::Recipe& recipe, Job& job) {
  const std::string engine = srt::framework_of(recipe.backend);
  if (!contains(job.setup.framework, engine) && !job.setup.mock) {
    const std::string framework =
        (recipe.frontend == srt::Frontend::dynamo ? "dynamo-" : "") + engine;
    correct(job, recipe.location_of(recipe.root["backend"], "type"),
            fmt::format("'framework: {}'", job.setup.framework),
            fmt::format("launches {}, which labels the results", framework));
    job.setup.framework = framework;
  }
}

void take_weights(const srt::Recipe& recipe, Job& job) {
  for (const srt::Role& role : recipe.roles) {
    const YamlNode& format = srt::option_of(role.options, "load-format");
    if (to_lower(format.text) == "dummy" && !job.setup.synthetic && !job.setup.mock) {
      correct(job, fmt::format("{}:{}", recipe.file, format.line), "real weights",
              "loads synthetic ones, which label the results");
      job.setup.synthetic = true;
    }
  }
}

/// The labels of this machine name no GPU.
void compare_hardware(const srt::Recipe& recipe, Job& job) {
  const YamlNode& resources = recipe.root["resources"];
  const std::string hardware = to_lower(hardware_of(job.setup.runner));
  if (!is_among(hardware, {"cpu", "cuda", "hip", to_lower(resources["gpu_type"].text)}) &&
      job.roles->prefill.hardware.empty()) {
    correct(job, recipe.location_of(resources, "gpu_type"), "the hardware " + hardware,
            fmt::format("is for {}; it runs on the row's", resources["gpu_type"].text));
  }
}

/// Enroot writes '#' after a registry's name. A container without a tag is an alias for the row's.
void compare_images(const srt::Recipe& recipe, Job& job) {
  const YamlNode& model = recipe.root["model"];
  const std::string& image = model["container"].text;
  if (contains(image, ":") &&
      replace_all(image, "#", "/") != replace_all(job.setup.image, "#", "/")) {
    correct(job, recipe.location_of(model, "container"), "the image " + job.setup.image,
            fmt::format("names {}; the row's is launched", image));
  }
}

}  // namespace

void take_labels_from(const srt::Recipe& recipe, Job& job) {
  take_workers(recipe, job);
  take_engine(recipe, job);
  take_lengths(recipe, job);
  take_speculation(recipe, job);
  take_weights(recipe, job);
  compare_hardware(recipe, job);
  compare_images(recipe, job);
  for (const std::string& warning : recipe.warnings) {
    add_correction(job, warning);
  }
}

std::vector<Job> at_concurrencies_of(const srt::Recipe& recipe, std::vector<Job> jobs,
                                     const matrix::Filters& filters) {
  std::vector<int> picked = recipe.concurrencies;
  std::erase_if(picked, [&](int value) { return !filters.accept_concurrency(value); });
  const std::string of_row =
      fmt::format("concurrency {}", fmt::join(to_vector(jobs, &Job::concurrency), " "));
  const std::string of_recipe =
      fmt::format("has {}{}", fmt::join(recipe.concurrencies, " "),
                  picked.empty() ? "; the filters leave none of those, so the row's is measured"
                                 : ", which is measured");
  for (Job& each : jobs) {
    correct(each, recipe.location_of(recipe.root["benchmark"], "concurrencies"), of_row, of_recipe);
  }
  if (picked.empty()) {
    return jobs;
  }
  Job job = jobs.front();
  job.row_concurrencies = std::make_shared<const std::vector<int>>(picked);
  // Each of the row's evals goes to the nearest concurrency that runs.
  std::set<int> with_evals;
  for (const Job& asked : jobs) {
    if (asked.run_eval) {
      with_evals.insert(std::ranges::min(
          picked, {}, [&](int value) { return std::abs(value - asked.concurrency); }));
    }
  }
  return to_vector(picked, [&](int concurrency) {
    job.concurrency = concurrency;
    job.run_eval = with_evals.contains(concurrency);
    return job;
  });
}

}  // namespace infersweep::sweep
