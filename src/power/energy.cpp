#include "power/energy.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/strings.hpp"

namespace infersweep::power {
namespace {

constexpr double max_gap_seconds = 3;

void add_reason(Energy& energy, const std::string& reason) {
  if (std::ranges::find(energy.reasons, reason) == energy.reasons.end()) {
    energy.reasons.push_back(reason);
  }
}

void check_window(const BenchmarkWindow& window, Energy& energy) {
  const double seconds = window.end - window.start;
  if (std::abs(window.reported_seconds - seconds) > std::max(0.5, 0.01 * seconds)) {
    add_reason(energy, "benchmark_duration_mismatch");
  }
  for (const auto& [count, reason] :
       {std::pair(window.requests, "invalid_successful_query_count"),
        std::pair(window.input_tokens, "invalid_input_token_count"),
        std::pair(window.output_tokens, "invalid_output_token_count")}) {
    if (count <= 0) {
      add_reason(energy, reason);
    }
  }
}

/// By trapezoids, of which the two at the ends are cut to the window.
GpuEnergy integrate(const std::vector<PowerReading>& readings, const BenchmarkWindow& window) {
  GpuEnergy gpu{.readings = readings.size()};
  double joules = 0;
  for (std::size_t index = 1; index < readings.size(); ++index) {
    const PowerReading& left = readings[index - 1];
    const PowerReading& right = readings[index];
    const double gap = right.time - left.time;
    const auto watts_at = [&](double time) {
      return std::lerp(left.watts, right.watts, (time - left.time) / gap);
    };
    const double from = std::max(left.time, window.start);
    const double to = std::min(right.time, window.end);
    if (from < to) {
      joules += (to - from) * (watts_at(from) + watts_at(to)) / 2;
      gpu.longest_gap = std::max(gpu.longest_gap, gap);
    }
  }
  if (readings.size() < 2) {
    gpu.reason = "insufficient_power_samples";
  } else if (readings.front().time > window.start || readings.back().time < window.end) {
    gpu.reason = "benchmark_window_not_bracketed";
  } else if (gpu.longest_gap > max_gap_seconds) {
    gpu.reason = "sampling_gap_exceeded";
  } else {
    gpu.joules = joules;
  }
  return gpu;
}

/// Through decimal text, since scaling by a power of ten would round twice.
double rounded(double value, int decimals) {
  return parse_number(fmt::format("{:.{}f}", value, decimals)).value_or(value);
}

}  // namespace

Energy measure_energy(const std::filesystem::path& power_log, const BenchmarkWindow& window,
                      long gpus) {
  const PowerLog log =
      window.end > window.start
          ? read_power_log(power_log, window.start - max_gap_seconds, window.end + max_gap_seconds)
          : PowerLog();
  return measure_energy(log, power_log.string(), window, gpus);
}

Energy measure_energy(const PowerLog& log, std::string source, const BenchmarkWindow& window,
                      long gpus) {
  Energy energy{.source = std::move(source), .expected_gpus = gpus};
  if (window.end <= window.start) {
    add_reason(energy, "invalid_benchmark_window");
    return energy;
  }
  energy.window = window;
  check_window(window, energy);
  energy.reasons.insert(energy.reasons.end(), log.reasons.begin(), log.reasons.end());
  if (!log.readings.empty() && std::ssize(log.readings) != gpus) {
    add_reason(energy, "expected_gpu_count_mismatch");
  }
  for (const auto& [name, readings] : log.readings) {
    const GpuEnergy& gpu = energy.gpus[name] = integrate(readings, window);
    if (!gpu.joules) {
      add_reason(energy, gpu.reason);
    }
  }
  return energy;
}

Metrics metrics_of(const Energy& energy, int total_decimals) {
  if (!energy.reasons.empty()) {
    return {{{"power_valid", 0}}};
  }
  const BenchmarkWindow& window = *energy.window;
  double joules = 0;
  for (const auto& each : energy.gpus) {
    joules += *each.second.joules;
  }
  const double watts = joules / (window.end - window.start);
  const auto per = [&](std::int64_t count) {
    return rounded(joules / static_cast<double>(count), 6);
  };
  return {
      {{"power_valid", 1},
       {"avg_power_w", rounded(watts / static_cast<double>(energy.gpus.size()), total_decimals)},
       {"avg_total_gpu_power_w", rounded(watts, total_decimals)},
       {"total_gpu_energy_j", rounded(joules, total_decimals)},
       {"joules_per_successful_query", per(window.requests)},
       {"joules_per_input_token", per(window.input_tokens)},
       {"joules_per_output_token", per(window.output_tokens)},
       {"joules_per_total_token", per(window.input_tokens + window.output_tokens)}}};
}

}  // namespace infersweep::power
