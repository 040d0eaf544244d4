#include <random>
#include <string>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "commands/bench_vllm_flags.hpp"
#include "commands/commands.hpp"
#include "commands/flag_checks.hpp"
#include "commands/output_files.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "http/http_client.hpp"
#include "json/json.hpp"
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

std::string cell(const Json& raw, const std::string& key) {
  return raw.contains(key) && raw[key].is_number() ? fmt::format("{:.2f}", raw[key].get<double>())
                                                   : "-";
}

std::string throughput_table(const Json& raw) {
  results::Table table{.columns = {{"A second"}, {"Whole run", true}, {"Steady state", true}}};
  for (const auto& [title, key] :
       {std::pair("Requests", "request_throughput"), std::pair("Good requests", "request_goodput"),
        std::pair("Output tokens", "output_throughput"),
        std::pair("All tokens", "total_token_throughput")}) {
    if (!raw[key].is_null()) {
      table.rows.push_back({title, cell(raw, key), cell(raw, std::string("steady_state_") + key)});
    }
  }
  return results::render_text(table);
}

std::string latency_table(const Json& raw) {
  results::Table table{.columns = {{"Milliseconds"}}};
  constexpr std::string_view always_there = "_first_byte_ms";
  for (const auto& [key, value] : raw.items()) {
    if (key.ends_with(always_there) && !key.starts_with("std")) {
      table.columns.push_back({key.substr(0, key.size() - always_there.size()), true});
    }
  }
  const auto differs = [&](const std::string& metric, const std::string& other) {
    return cell(raw, "mean_" + metric + "_ms") != cell(raw, "mean_" + other + "_ms");
  };
  struct Row {
    const char* title;
    const char* metric;
    const char* twin = "";  ///< Often the same, and then enough.
  };
  for (const Row& row : {Row{"TTFT", "ttft"}, Row{"TTFT from sending", "ttft_from_send"},
                         Row{"First answer token", "first_answer", "ttft"}, Row{"TPOT", "tpot"},
                         Row{"ITL", "itl"}, Row{"Per token", "token_latency", "itl"},
                         Row{"E2EL", "e2el"}, Row{"E2EL from sending", "e2el_from_send"}}) {
    if (differs(row.metric, "") && differs(row.metric, row.twin)) {
      std::vector<std::string>& cells = table.rows.emplace_back(1, row.title);
      for (std::size_t column = 1; column < table.columns.size(); ++column) {
        cells.push_back(
            cell(raw, fmt::format("{}_{}_ms", table.columns[column].title, row.metric)));
      }
    }
  }
  for (const Row& row : {Row{"Steady-state TTFT", "ttft"}, Row{"Steady-state TPOT", "tpot"},
                         Row{"Steady-state E2EL", "e2el"}}) {
    if (raw.contains(fmt::format("steady_state_mean_{}_ms", row.metric))) {
      std::vector<std::string>& cells = table.rows.emplace_back(1, row.title);
      for (std::size_t column = 1; column < table.columns.size(); ++column) {
        cells.push_back(cell(
            raw, fmt::format("steady_state_{}_{}_ms", table.columns[column].title, row.metric)));
      }
    }
  }
  return table.rows.empty() ? "" : results::render_text(table) + "\n";
}

/// A raw result, for people.
std::string summarise_bench(const Json& raw) {
  std::string text = fmt::format(
      "{} of {} requests succeeded in {} s, with up to {} in flight: {} tokens in and {} out\n\n",
      raw["completed"].dump(), raw["num_prompts"].dump(), cell(raw, "duration"),
      raw["peak_concurrency"].dump(), raw["total_input_tokens"].dump(),
      raw["total_output_tokens"].dump());
  if (raw["completed"] > 0) {
    text += throughput_table(raw) + "\n" + latency_table(raw);
  }
  if (raw.contains("median_intvty")) {
    text += fmt::format("Interactivity: {} tokens a second for each user, at the median\n",
                        cell(raw, "median_intvty"));
  }
  if (raw.contains("avg_power_w")) {
    text += fmt::format("Power: {} W for each device, and {} J for each output token\n",
                        cell(raw, "avg_power_w"), raw["joules_per_output_token"].dump());
  }
  return text + (raw["valid"] == true ? "Verdict: valid\n" : "Verdict: INVALID\n");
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
  const auto list = load::Server::from(options).ask("/v1/models");
  if (!list || !(*list)["data"].is_array() || (*list)["data"].size() == 0) {
    fail<UsageError>("--model is required, since the server lists no model at /v1/models");
  }
  return (*list)["data"].at(0)["id"].string();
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
/// Even then two points of a curve have different ones.
std::uint64_t prompt_seed_of(const LoadOptions& options) {
  if (!options.seed) {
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

Json result_of(const load::MeasuredLoad& measured, const LoadOptions& options) {
  Json raw = load::raw_result(measured, options);
  if (measured.power) {
    const power::Energy energy = measured.power->energy(load::window_of(measured.measurement),
                                                        std::ssize(measured.power->sensor.devices));
    power::metrics_of(energy).write_to(raw);
    raw["power_source"] = measured.power->sensor.kind;
    if (!energy.reasons.empty()) {
      raw["notes"].push_back("the power readings are not valid: " + join(energy.reasons, ", "));
    }
  }
  return raw;
}

void save(const fs::path& path, const Json& raw, const load::MeasuredLoad& measured) {
  const auto beside = [&](const char* ending) {
    const bool is_json = path.extension() == ".json";
    return (is_json ? path.parent_path() / path.stem() : path).string() + ending;
  };
  write_file(path, to_text(raw) + "\n");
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
  load::Benchmark benchmark(options, model, ledger, prompt_seed_of(options));
  benchmark.warm_up(reporter("warm-up"));
  const bool was_sent = is_file(options.dataset_path) && options.dataset != "random" &&
                        sweep::note_sending(options.base_url, options.dataset_path, {});
  load::MeasuredLoad measured = benchmark.measure(reporter("load"), meter_of(options).get());
  if (was_sent && !sweep::reports_cache(measured.measurement)) {
    measured.validity.notes.emplace_back(sweep::cache_doubt);
  }
  status.erase();

  Json raw = result_of(measured, options);
  const Json later_notes = raw["notes"];
  for (const std::string& difference : differences) {
    raw["notes"].push_back(difference);
  }
  fmt::print("{}", flags.format == "json" ? to_text(raw) + "\n" : summarise_bench(raw));
  std::fflush(stdout);
  for (const load::Fault& fault : measured.validity.faults) {
    print_diagnostic("invalid: {}\n", fault.message);
  }
  for (const Json& note : later_notes) {
    print_diagnostic("note: {}\n", printable(note.get<std::string>(), 1000));
  }
  if (!path.empty()) {
    save(path, raw, measured);
  }
  throw_if_interrupted();
  return measured.validity.valid() ? 0 : exit_failure;
}

}  // namespace infersweep::cli
