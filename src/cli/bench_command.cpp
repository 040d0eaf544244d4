#include <random>

#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/status_line.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "cli/bench_summary.hpp"
#include "cli/commands.hpp"
#include "cli/flag_checks.hpp"
#include "load/benchmark.hpp"
#include "load/raw_result.hpp"

namespace infersweep::cli {
namespace {

using matrix::LoadOptions;

/// A server may call its model anything, so only a tokenizer that was named has to be found.
load::ModelText find_model_text(const LoadOptions& options, StatusLine& status) {
  const auto show = [&](std::string_view activity) { status.show(activity); };
  if (!options.tokenizer.empty()) {
    return load::read_model_text(options.tokenizer, show);
  }
  if (is_file(options.model) || !(is_folder(options.model) || contains(options.model, "/"))) {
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
      "{}-{}qps{}-{}-{}", options.backend, options.rate.value_or(INFINITY),
      options.concurrency ? fmt::format("-concurrency{}", *options.concurrency) : "",
      fs::path(options.model).filename().string(), format_utc(unix_seconds(), "%Y%m%d-%H%M%S")));
  fs::path path = fs::path(options.result_folder) /
                  (options.result_file.empty() ? usual_name + ".json" : options.result_file);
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

Json result_of(const load::Point& point, const LoadOptions& options) {
  Json raw = load::raw_result(point, options);
  if (point.power) {
    const power::Energy energy = point.power->energy(raw, std::ssize(point.power->sensor.devices));
    power::add_power(raw, energy);
    raw["power_source"] = point.power->sensor.kind;
    if (!energy.reasons.empty()) {
      raw["notes"].push_back("the power readings are not valid: " + join(energy.reasons, ", "));
    }
  }
  return raw;
}

void save(const fs::path& path, const Json& raw, const load::Point& point) {
  const auto beside = [&](const char* ending) {
    const bool is_json = path.extension() == ".json";
    return (is_json ? path.parent_path() / path.stem() : path).string() + ending;
  };
  write_file(path, to_text(raw) + "\n");
  write_file(beside(".requests.jsonl"), load::request_lines(point.measurement));
  if (point.power) {
    write_file(beside(".power.csv"), point.power->to_csv());
  }
  fmt::print(stderr, "Saved {}\n", path.string());
}

}  // namespace

int bench(const BenchFlags& flags) {
  const LoadOptions options = read_load_flags(flags.load, {});
  catch_interrupts();
  load::streams_for(options);
  const fs::path path = result_path_of(options);

  StatusLine status;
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
  const load::Point point = benchmark.measure(reporter("load"), meter_of(options).get());
  status.erase();

  const Json raw = result_of(point, options);
  fmt::print("{}", flags.format == "json" ? to_text(raw) + "\n" : summarise_bench(raw));
  std::fflush(stdout);
  for (const load::Fault& fault : point.verdict.faults) {
    fmt::print(stderr, "invalid: {}\n", fault.message);
  }
  for (const Json& note : raw["notes"]) {
    fmt::print(stderr, "note: {}\n", printable(note.get<std::string>(), 1000));
  }
  if (!path.empty()) {
    save(path, raw, point);
  }
  throw_if_interrupted();
  return point.verdict.valid() ? 0 : exit_failure;
}

}  // namespace infersweep::cli
