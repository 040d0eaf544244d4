#include "inferencex/process.hpp"

#include <algorithm>
#include <cfloat>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "inferencex/agentic_process.hpp"
#include "inferencex/power_validation.hpp"
#include "inferencex/result_row.hpp"
#include "job/job_load.hpp"
#include "platform/files.hpp"
#include "yaml/problems.hpp"

namespace infersweep::results {
namespace {

constexpr double largest_figure = 1e15;  ///< No figure of a raw result is larger.

std::vector<fs::path> json_files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      // macOS puts a file of attributes, named with "._", beside each one in an archive.
      const std::string name = entry.path().filename();
      if (name.ends_with(".json") && !name.starts_with("._") && !is_folder(entry.path())) {
        files.push_back(entry.path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot list {}: {}", (error.path1().empty() ? folder : error.path1()).string(),
         error.code().message());
  }
  std::ranges::sort(files);
  return files;
}

/// The number in the last "_`label`_N" of a name.
std::optional<long> count_in_name(std::string_view stem, std::string_view label) {
  const std::string marker = fmt::format("_{}_", label);
  const std::size_t start = stem.rfind(marker);
  if (start == std::string_view::npos) {
    return std::nullopt;
  }
  const auto count = parse_integer(split(stem.substr(start + marker.size()), '_').front());
  return count >= 0 && count <= max_parallel_size ? count : std::nullopt;
}

void count_gpus_by_name(Roles& roles, const std::string& stem) {
  const auto total = count_in_name(stem, "gpus");
  const auto prefill = count_in_name(stem, "ctx");
  const auto decode = count_in_name(stem, "gen");
  roles.prefill_gpus = prefill && decode ? *prefill : total.value_or(0);
  roles.decode_gpus = prefill && decode ? *decode : 0;
  if (!total || roles.prefill_gpus == 0) {
    fail(
        "{}.json: its name must end in _gpus_N or _gpus_N_ctx_P_gen_D, unless PREFILL_GPUS and "
        "DECODE_GPUS are set",
        stem);
  }
}

/// Returns an empty window if the result does not give a valid one.
power::BenchmarkWindow window_of(const JsonField& raw) {
  const auto count = [&](const char* key) {
    return static_cast<std::int64_t>(raw[key].number_or(0, 0, 1e18));
  };
  try {
    return power::BenchmarkWindow{.start = raw["benchmark_start_time_unix"].number(0, DBL_MAX),
                                  .end = raw["benchmark_end_time_unix"].number(0, DBL_MAX),
                                  .reported_seconds = raw["duration"].number(0, DBL_MAX),
                                  .requests = count("completed"),
                                  .input_tokens = count("total_input_tokens"),
                                  .output_tokens = count("total_output_tokens")};
  } catch (const Error&) {
    return {};
  }
}

/// Checks the metrics that the result row is made from.
void check_metrics(const JsonField& raw) {
  const double total = raw["total_token_throughput"].number(0, largest_figure);
  if (raw["output_throughput"].number(0, largest_figure) > total) {
    raw["output_throughput"].reject("is above total_token_throughput, which includes it");
  }
  for (const std::string& key : raw.keys()) {
    if (key.ends_with("_ms")) {
      static_cast<void>(raw[key].number_or(0, 0, largest_figure));
    }
  }
}

/// InferenceX's aggregate has no such keys, so one with no failures stays as theirs is.
void add_failures(Metrics& metrics, const JsonField& raw) {
  if (!raw["completed"].present()) {
    return;
  }
  const auto completed = static_cast<std::int64_t>(raw["completed"].number(0, largest_figure));
  const JsonField sent = raw["num_prompts"].or_else(raw["completed"]);
  const auto failed = static_cast<std::int64_t>(raw["failed"].number_or(
      sent.number(0, largest_figure) - static_cast<double>(completed), 0, largest_figure));
  if (failed > 0) {
    metrics.set_all({{{"completed", completed}, {"failed", failed}}});
  }
}

}  // namespace

std::vector<std::string> find_raw_results(const JobVariables& variables) {
  const std::string& stem = variables.result_stem;
  if (!variables.job.roles || is_file(stem + ".json")) {
    return {stem};
  }
  std::vector<std::string> stems;
  for (const fs::path& path : fs::directory_iterator(".")) {
    if (path.extension() == ".json" && path.filename().string().starts_with(stem + "_")) {
      stems.push_back(path.stem());
    }
  }
  if (stems.empty()) {
    fail("the working folder has no {0}.json and no {0}_*.json", stem);
  }
  std::ranges::sort(stems);
  return stems;
}

Processed process_result(const JobVariables& variables, const std::string& stem) {
  const std::string file = stem + ".json";
  if (variables.job.scenario.is_agentic()) {
    return {.sample = sample_from_aggregate(variables.job, file)};
  }
  const std::string text = read_json_text(file);
  const JsonField raw = JsonField::parse(text, file);
  check_metrics(raw);

  Job job = variables.job;
  job.setup.model = raw["model_id"].string();
  job.concurrency = raw["max_concurrency"].int32(1, max_concurrency);
  if (job.roles && job.roles->prefill_gpus == 0) {
    count_gpus_by_name(*job.roles, stem);
  }

  const power::Energy energy =
      job.roles
          ? power::Energy{.reasons = {"multinode_telemetry_unsupported"}}
          : power::measure_energy(variables.power_log, window_of(raw), job.topology.devices());
  Processed processed{.sample = sample_for(job),
                      .power_validation = power_validation_of(energy, file),
                      .power_problem = join(energy.reasons, ", ")};
  Metrics& metrics = processed.sample.metrics = metrics_of_raw(job, parse_in_order(text, file));
  metrics.set_all(power::metrics_of(energy));
  add_failures(metrics, raw);
  if (const JsonField weights = raw["weights"];
      weights.is_string() &&
      is_among(weights.string(), {"synthetic", mock_weights, rehearsal_weights})) {
    processed.sample.conditions.reported_weights = weights.string();
  }
  return processed;
}

std::string concurrency_of_raw_result(const fs::path& file) {
  const JsonField raw = JsonField::load(file);
  return raw["max_concurrency"].or_else(raw["conc"]).text();
}

std::string fault_in_raw_result(const fs::path& file, const Job& job) {
  if (job.scenario.is_agentic()) {
    return fault_in_aggregate(job, file);
  }
  const JsonField raw = JsonField::load(file);
  const double sent = raw["num_prompts"].number_or(0, 0, largest_figure);
  const double completed = raw["completed"].number_or(sent, 0, largest_figure);
  if (raw["output_throughput"].number(0, largest_figure) == 0) {
    return "the launcher's load got no tokens";
  }
  if (sent - completed > sent * load_options_of(job).tolerances.failures) {
    return fmt::format("only {} of the launcher's {} requests completed", completed, sent);
  }
  // Loose, since clients count a chat template and retokenized text in different ways.
  const double ratio = load_options_of(job).range_ratio;
  for (const auto& [side, length] : {std::pair("input", job.scenario.lengths.input),
                                     std::pair("output", job.scenario.lengths.output)}) {
    const JsonField total = raw[fmt::format("total_{}_tokens", side)];
    const double mean =
        total.present() && completed > 0 ? total.number(0, largest_figure) / completed : length;
    if (mean < 0.75 * ratio * length || mean > 1.25 * length + 64) {
      return fmt::format("the launcher's requests had {:.0f} {} tokens on average, not {}", mean,
                         side, length);
    }
  }
  return "";
}

Json collect(const fs::path& folder, const fs::path& output) {
  Json collected = Json::array();
  Problems problems;
  for (const fs::path& file : json_files_below(folder)) {
    if (std::error_code absent; fs::equivalent(file, output, absent)) {
      continue;
    }
    try {
      if (!is_file(file)) {
        fail("{} is not a regular file", file.string());
      }
      collected.push_back(parse_in_order(read_json_text(file), file.string()));
    } catch (const Error& error) {
      problems.add_located(error.what());
    }
  }
  problems.throw_if_any();
  return collected;
}

}  // namespace infersweep::results
