#include <nlohmann/json.hpp>

#include "check/agreement.hpp"
#include "check/kernel_timing.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "engine_cli/commands.hpp"

namespace infersweep::engine_cli {
namespace {

constexpr double check_log_seconds = 5;

/// After a fault a GPU fails everything, and the first few failures say it all.
constexpr std::size_t most_failures_shown = 20;

check::TimedShape shape_to_time(const CheckFlags& flags, const kernels::DeviceInfo& device) {
  check::TimedShape shape = check::usual_shape(device);
  if (!flags.model.empty()) {
    text::ModelSource source(flags.model, "", text::HubSettings::from_environment(),
                             [](std::string_view /*progress*/) {});
    shape = check::shape_of(model::load_config(source), shape.input_length);
  }
  shape.input_length = flags.input_length > 0 ? flags.input_length : shape.input_length;
  return shape;
}

/// Prints a table as the results come, or gathers them for one JSON object.
class CheckReport {
 public:
  CheckReport(bool as_json, Json device) : as_json_(as_json), json_(std::move(device)) {
    json_.update({{"checks", Json::array()}, {"timings", Json::array()}});
  }

  void line(const std::string& text) {
    if (!as_json_) {
      status_.erase();
      fmt::print("{}\n", text);
      std::fflush(stdout);
    }
  }

  void add(const check::Agreement& agreement) {
    status_.show(agreement.name);
    ++checks_;
    json_["checks"].push_back({{"name", agreement.name},
                               {"passed", agreement.passed()},
                               {"error", agreement.error},
                               {"tolerance", agreement.tolerance},
                               {"failure", agreement.failure}});
    if (!agreement.passed() && ++failures_ <= most_failures_shown) {
      line(fmt::format("FAILED {}: {}", agreement.name,
                       agreement.failure.empty()
                           ? fmt::format("an error of {:.3g}, where {:.3g} is allowed",
                                         agreement.error, agreement.tolerance)
                           : agreement.failure));
    }
  }

  void add(const check::Timing& timing) {
    const double bandwidth = timing.bytes / timing.seconds / 1e9;
    const double rate = timing.operations / timing.seconds / 1e9;
    json_["timings"].push_back({{"op", timing.op},
                                {"work", timing.work},
                                {"seconds", timing.seconds},
                                {"gb_s", bandwidth},
                                {"gflop_s", rate}});
    line(fmt::format("{:<21}{:<24}{:>12.1f}{:>10.1f}{:>12}", timing.op, timing.work,
                     timing.seconds * 1e6, bandwidth,
                     rate > 0 ? fmt::format("{:.1f}", rate) : "-"));
  }

  void add(const kernels::MeasuredRates& limits) {
    json_.update(describe(limits));
    line(summarise(limits));
  }

  void sum_up() {
    if (checks_ > 0) {
      line(fmt::format("{} of {} checks passed", checks_ - failures_, checks_));
    }
  }

  [[nodiscard]] bool all_passed() const { return failures_ == 0; }

  void finish(bool passed) {
    json_["passed"] = passed;
    status_.erase();
    if (as_json_) {
      fmt::print("{}\n", to_text(json_, 2));
    }
  }

 private:
  bool as_json_;
  Json json_;
  StatusLine status_{check_log_seconds};
  std::size_t checks_ = 0;
  std::size_t failures_ = 0;
};

}  // namespace

int run_check(DeviceFlags device_flags, const CheckFlags& flags) {
  device_flags.gpu_tuning = "none";  // The libraries are among what is checked.
  const auto device = open_device(device_flags);
  const kernels::DeviceInfo info = device->info();
  const check::TimedShape shape = shape_to_time(flags, info);
  CheckReport report(flags.format == "json", describe(device_flags, info));
  const auto add = [&](const auto& result) { report.add(result); };

  bool has_match = flags.only.empty();
  const auto is_wanted = [&](std::string_view name) {
    const bool matches = contains(name, flags.only);
    has_match |= matches;
    return matches;
  };
  const auto has_stage = [&](const char* stage, bool by_default) {
    return flags.stages.empty() ? by_default : std::ranges::count(flags.stages, stage) > 0;
  };

  report.line("on " + summarise(info));
  for (const std::string& fallback : info.fallbacks) {
    report.line("WARNING " + fallback);
  }
  if (has_stage("cases", true)) {
    check::check_ops(*device, add, is_wanted);
    check::check_tiny_models(*device, add, [&](std::string_view name) {
      return is_wanted(name) || name.starts_with("tiny model");
    });
  }
  if (has_stage("full-size", info.memory_bytes > 0)) {
    check::check_full_size(*device, add, is_wanted);
  }
  if (!has_match) {
    report.add(check::Agreement{
        .name = "--only",
        .failure = fmt::format("no case of these stages has '{}' in its name", flags.only)});
  }
  if (has_stage("collectives", false)) {
    try {
      check::check_collectives(*device, add);
    } catch (const Error& error) {
      report.add(check::Agreement{.name = "collectives", .failure = error.what()});
    }
  }
  report.sum_up();

  // Time on a GPU is scarce, so one wrong kernel does not cost the timings of all the others.
  if (has_match && has_stage("timings", true)) {
    report.line(fmt::format("{}\n{:<21}{:<24}{:>12}{:>10}{:>12}",
                            report.all_passed() ? "" : "\nSome of these kernels are WRONG.", "Op",
                            "Work", "Microseconds", "GB/s", "GFLOP/s"));
    try {
      report.add(check::time_kernels(*device, shape, add));
    } catch (const Error& error) {
      report.add(check::Agreement{.name = "timing the kernels", .failure = error.what()});
    }
  }

  // Serving goes on after a failed self-test, but a check must not hide one.
  if (info.failed_self_test) {
    report.line("FAILED the self-test; the results above are the fallback's");
  }
  const bool passed = report.all_passed() && !info.failed_self_test;
  report.finish(passed);
  return passed ? 0 : exit_failure;
}

}  // namespace infersweep::engine_cli
