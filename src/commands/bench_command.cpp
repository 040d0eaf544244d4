#include <random>
#include <string>

#include <fmt/core.h>

#include "commands/bench_vllm_flags.hpp"
#include "commands/commands.hpp"
#include "commands/flag_checks.hpp"
#include "commands/output_files.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "http/http_client.hpp"
#include "load/benchmark.hpp"
#include "load/raw_result.hpp"
#include "load/summary.hpp"
#include "planning/sent_prompts.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "tables/table.hpp"
#include "terminal/diagnostics.hpp"
#include "terminal/status_line.hpp"

namespace infersweep::cli {
namespace {

std::string cell(std::optional<double> value, double scale = 1) {
  return value ? fmt::format("{:.2f}", scale * *value) : "-";
}

std::string throughput_table(const load::Summary& summary) {
  results::Table table{.columns = {{"A second"}, {"Whole run", true}, {"Steady state", true}}};
  const auto add = [&](const char* title, std::optional<double> whole_run, const std::string& key) {
    if (whole_run) {
      table.rows.push_back({title, cell(whole_run), cell(summary.others["steady_state_" + key])});
    }
  };
  add("Requests", summary.request_throughput, "request_throughput");
  add("Good requests", summary.others["request_goodput"], "request_goodput");
  add("Output tokens", summary.output_throughput, "output_throughput");
  add("All tokens", summary.total_token_throughput, "total_token_throughput");
  return results::render_text(table);
}

std::string latency_table(const Metrics& latencies) {
  results::Table table{.columns = {{"Milliseconds"}}};
  constexpr std::string_view always_there = "_first_byte";
  for (const auto& [key, value] : latencies.values) {
    if (key.ends_with(always_there) && !key.starts_with("std")) {
      table.columns.push_back({key.substr(0, key.size() - always_there.size()), true});
    }
  }
  struct Row {
    const char* title;
    const char* metric;
    const char* twin = "";  ///< The row is left out if its mean is the same as this metric's.
    const char* prefix = "";
  };
  for (const Row& row :
       {Row{"TTFT", "ttft"}, Row{"TTFT from sending", "ttft_from_send"},
        Row{"First answer token", "first_answer", "ttft"}, Row{"TPOT", "tpot"}, Row{"ITL", "itl"},
        Row{"Per token", "token_latency", "itl"}, Row{"E2EL", "e2el"},
        Row{"E2EL from sending", "e2el_from_send"}, Row{"Send lag", "send_lag"},
        Row{"Steady-state TTFT", "ttft", "", "steady_state_"},
        Row{"Steady-state TPOT", "tpot", "", "steady_state_"},
        Row{"Steady-state E2EL", "e2el", "", "steady_state_"}}) {
    const auto shown = [&](std::string_view statistic, const char* metric) {
      return cell(latencies[fmt::format("{}{}_{}", row.prefix, statistic, metric)], 1000);
    };
    if (!is_among(shown("mean", row.metric), {"-", shown("mean", row.twin)})) {
      std::vector<std::string>& cells = table.rows.emplace_back(1, row.title);
      for (std::size_t column = 1; column < table.columns.size(); ++column) {
        cells.push_back(shown(table.columns[column].title, row.metric));
      }
    }
  }
  return table.rows.empty() ? "" : results::render_text(table) + "\n";
}

std::string summary_text(const load::MeasuredLoad& measured, const LoadOptions& options,
                         const Metrics& power) {
  const load::Measurement& measurement = measured.measurement;
  const load::Summary summary = load::summary_of(measurement, options);
  std::string text = fmt::format(
      "{} of {} requests succeeded in {} s, with up to {} in flight: {} tokens in and {} out\n\n",
      summary.window.requests, measurement.planned_requests, cell(measurement.seconds),
      measurement.peak_in_flight, summary.window.input_tokens, summary.window.output_tokens);
  if (summary.window.requests > 0) {
    text += throughput_table(summary) + "\n" + latency_table(summary.latencies);
  }
  if (const std::optional<double> median = summary.others["median_intvty"]) {
    text += fmt::format("Interactivity: {} tokens a second for each user, at the median\n",
                        cell(median));
  }
  if (const auto& replay = measured.replay) {
    const auto percent = [](std::optional<double> rate) {
      return rate ? fmt::format("{:.1f}%", 100 * *rate) : "not known";
    };
    text += fmt::format("Cache hit rate: {} at the server, and {} in theory\n",
                        percent(replay->hit_rate), percent(replay->ideal_hit_rate));
  }
  if (const std::optional<double> joules = power["joules_per_output_token"]) {
    text += fmt::format("Power: {} W for each device, and {} J for each output token\n",
                        cell(power["avg_power_w"]), *joules);
  }
  return text + (measured.validity.valid() ? "Verdict: valid\n" : "Verdict: INVALID\n");
}

/// A server is up once it answers at all, unless it or its gateway says that it is unavailable.
void wait_for_server(const LoadOptions& options, StatusLine& status) {
  constexpr double pause_seconds = 0.25;
  const load::Server server = load::Server::from(options);
  const double deadline = monotonic_seconds() + options.ready_seconds;
  std::string obstacle;
  while (true) {
    try {
      const int code =
          server.call("/v1/models", std::max(1.0, deadline - monotonic_seconds())).status;
      if (code < 502 || code > 504) {
        return;
      }
      obstacle = fmt::format("it answers with HTTP {}", code);
    } catch (const NetworkError&) {
      obstacle = "it does not answer";  // The message has the URL, which may hold a password.
    }
    if (monotonic_seconds() >= deadline) {
      fail("the server was not ready within {:g} s: {}", options.ready_seconds, obstacle);
    }
    status.show("waiting for the server");
    sleep_seconds(pause_seconds);
    throw_if_interrupted();
  }
}

std::string first_listed_model(const LoadOptions& options) {
  const std::vector<load::ListedModel> list = load::Server::from(options).models();
  if (list.empty() || list.front().id.empty()) {
    fail<UsageError>("--model is required, since the server lists no model at /v1/models");
  }
  return list.front().id;
}

/// A server may call its model anything, so only a tokenizer that was named has to be found.
load::ModelText find_model_text(const LoadOptions& options, StatusLine& status) {
  const auto show = [&](std::string_view activity) { status.show(activity); };
  if (!options.tokenizer.empty()) {
    return load::read_model_text(options.tokenizer, show);
  }
  if (options.skips_tokenizer || is_file(options.model) ||
      !(is_folder(options.model) || contains(options.model, "/"))) {
    return {};
  }
  try {
    return load::read_model_text(options.model, show);
  } catch (const Error& error) {
    status.print(
        printable(fmt::format("note: going on with no tokenizer: {}", error.what()), 1000));
    return {.why_no_tokenizer = "the model's tokenizer was not found"};
  }
}

/// The server may have cached an earlier run's prompts, so they are new unless a seed is given.
/// Even then two points of a curve have different ones. A trace's are new even with a seed, since
/// nothing could tell an earlier run's hits from its own.
std::uint64_t prompt_seed_of(const LoadOptions& options) {
  if (!options.seed || options.is_trace()) {
    std::random_device random;
    return random_bits(random(), random());
  }
  return stable_hash(fmt::format("{} {} {} {} {}", *options.seed, options.input_length,
                                 options.output_length, options.concurrency.value_or(0),
                                 options.rate.value_or(0)));
}

/// Empty if nothing is to be saved. Throws now, not after the load, if it cannot be written.
fs::path result_path_of(const LoadOptions& options) {
  if (!options.save_result && options.result_file.empty()) {
    return {};
  }
  const std::string usual_name = safe_file_name(fmt::format(
      "{}-{}qps{}-{}-{}", options.label.empty() ? options.backend : options.label,
      options.rate.value_or(INFINITY),
      options.concurrency ? fmt::format("-concurrency{}", *options.concurrency) : "",
      fs::path(options.model).filename().string(), format_utc(unix_seconds(), "%Y%m%d-%H%M%S")));
  fs::path path = fs::path(options.result_folder) /
                  (options.result_file.empty() ? usual_name + ".json" : options.result_file);
  for (const fs::path& written : {path, fs::path(path).replace_extension(".requests.jsonl")}) {
    refuse_overwriting(written, {options.dataset_path});
  }
  check_writable(path);
  return path;
}

std::unique_ptr<power::Meter> meter_of(const LoadOptions& options) {
  if (options.power_sensor.empty()) {
    return nullptr;
  }
  const std::vector<std::string>& devices = options.power_devices;
  return std::make_unique<power::LocalMeter>(power::SensorChoice{
      options.power_sensor, devices.empty() ? std::vector<std::string>{"cpu"} : devices});
}

/// Returns the power figures, if there are readings. It adds a note if those are not valid.
Metrics judge_power(load::MeasuredLoad& measured) {
  if (!measured.power) {
    return {};
  }
  const power::Energy energy = measured.power->energy(load::window_of(measured.measurement),
                                                      std::ssize(measured.power->sensor.devices));
  if (!energy.reasons.empty()) {
    measured.validity.notes.push_back("the power readings are not valid: " +
                                      join(energy.reasons, ", "));
  }
  return power::metrics_of(energy);
}

void save(const fs::path& path, const std::string& raw, const load::MeasuredLoad& measured) {
  const auto beside = [&](const char* ending) {
    const bool is_json = path.extension() == ".json";
    return (is_json ? path.parent_path() / path.stem() : path).string() + ending;
  };
  write_file(path, raw);
  write_file(beside(".requests.jsonl"), load::request_lines(measured.measurement));
  if (measured.power) {
    write_file(beside(".power.csv"), measured.power->to_csv());
  }
  print_diagnostic("Saved {}\n", path.string());
}

}  // namespace

int bench(const BenchFlags& flags) {
  LoadOptions options = read_load_flags(flags.load, {});
  catch_interrupts();
  load::streams_for(options);
  StatusLine status;
  // These come first, so that the user can stop a long load that is not the one they meant.
  const std::vector<std::string> differences = differences_from_vllm(flags.load, options);
  for (const std::string& difference : differences) {
    status.print("note: " + difference);
  }
  const auto show = [&](std::string_view activity) { status.show(activity); };
  // A mistake in the traces shows before any wait for the server.
  const traces::Dataset dataset =
      options.is_trace() ? traces::read_dataset(options, show) : traces::Dataset();
  if (options.ready_seconds > 0) {
    wait_for_server(options, status);
  }
  if (options.model.empty()) {
    options.model =
        options.served_model_name.empty() ? first_listed_model(options) : options.served_model_name;
    status.print("note: the model is " + printable(options.model));
  }
  const fs::path path = result_path_of(options);

  const auto reporter = [&](const char* phase) {
    return [&, phase](const load::Progress& progress) {
      if (!options.quiet && status.due()) {
        status.show(fmt::format("{} {}", phase, progress.describe()));
      }
      return true;
    };
  };
  const load::ModelText model = find_model_text(options, status);
  load::PromptLedger ledger;
  load::Benchmark benchmark(options, model, ledger, prompt_seed_of(options),
                            options.is_trace() ? &dataset : nullptr);
  benchmark.warm_up(reporter("warm-up"));
  const bool was_sent = is_file(options.dataset_path) && options.has_file_prompts() &&
                        sweep::note_sending(options.base_url, options.dataset_path, {});
  load::MeasuredLoad measured = benchmark.measure(reporter("load"), meter_of(options).get());
  if (was_sent && !sweep::reports_cache(measured.measurement)) {
    measured.validity.notes.emplace_back(sweep::cache_doubt);
  }
  status.erase();

  const Metrics power = judge_power(measured);
  std::vector<std::string>& notes = measured.validity.notes;
  const std::vector<std::string> later_notes = notes;
  notes.insert(notes.end(), differences.begin(), differences.end());
  const std::string raw = load::raw_result(measured, options, "", power);
  fmt::print("{}", flags.format == "json" ? raw : summary_text(measured, options, power));
  std::fflush(stdout);
  for (const load::Fault& fault : measured.validity.faults) {
    print_diagnostic("invalid: {}\n", fault.message);
  }
  for (const std::string& note : later_notes) {
    print_diagnostic("note: {}\n", printable(note, 1000));
  }
  if (!path.empty()) {
    save(path, raw, measured);
  }
  throw_if_interrupted();
  return measured.validity.valid() ? 0 : exit_failure;
}

}  // namespace infersweep::cli
