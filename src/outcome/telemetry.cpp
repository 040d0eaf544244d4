#include "outcome/telemetry.hpp"

#include <algorithm>
#include <numeric>

#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "http/http_client.hpp"
#include "load/prometheus.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {

using Reading = WorkerLog::Reading;

struct Gauge {
  double mean = 0;
  double peak = 0;
};

/// Each reading stands for the time since the one before.
std::optional<Gauge> gauge_of(const std::vector<Reading>& readings, const std::string& name,
                              double start, double end) {
  Gauge gauge;
  double since = start;
  for (const Reading& reading : readings) {
    if (reading.time > since && reading.time <= end && reading.values.contains(name)) {
      const double value = reading.values.at(name);
      gauge.mean += value * (reading.time - std::exchange(since, reading.time));
      gauge.peak = std::max(gauge.peak, value);
    }
  }
  if (since == start) {
    return std::nullopt;
  }
  gauge.mean /= since - start;
  return gauge;
}

/// A counter may be absent until it first moves.
std::optional<double> growth_of(const std::vector<Reading>& readings, const std::string& name) {
  if (readings.size() < 2 || !readings.back().values.contains(name)) {
    return std::nullopt;
  }
  const auto& first = readings.front().values;
  const double growth =
      readings.back().values.at(name) - (first.contains(name) ? first.at(name) : 0);
  return growth < 0 ? std::nullopt : std::optional(growth);
}

std::optional<double> ratio_of(const std::vector<Reading>& readings, const std::string& sum,
                               const std::string& count) {
  const auto added = growth_of(readings, sum);
  const auto times = growth_of(readings, count);
  return added && times > 0.0 ? std::optional(*added / *times) : std::nullopt;
}

Reading reading_of(std::string_view page, const recipes::Service& service) {
  Reading reading{unix_seconds()};
  for (const auto& [series, metric] : service.series) {
    if (const load::SeriesTotal total = load::total_of(page, metric); total.count > 0) {
      const bool is_ratio = is_among(series, {"kv-use", "accepted-length"});
      reading.values[series] = std::max(0.0, is_ratio ? total.sum / total.count : total.sum);
    } else if (metric.ends_with("_total") && !service.counter_witness.empty() &&
               load::total_of(page, service.counter_witness).count > 0) {
      reading.values[series] = 0;
    }
  }
  return reading;
}

}  // namespace

Figures WorkerLog::figures(double start, double end) const {
  Figures figures;
  // Requests were in flight all along. If none ever showed as running, the engine has not refreshed
  // its gauges, and they tell of some earlier moment.
  if (const auto running = gauge_of(readings, "running", start, end);
      !running || running->peak > 0) {
    if (const auto use = gauge_of(readings, "kv-use", start, end)) {
      figures["engine_kv_use"] = use->peak;
    }
    for (const std::string name : {"running", "waiting"}) {
      if (const auto queue = gauge_of(readings, name, start, end)) {
        figures["engine_" + name] = queue->mean;
      }
    }
  }
  if (const auto preemptions = growth_of(readings, "preemptions")) {
    figures["engine_preemptions"] = *preemptions;
  }
  if (const auto rate = ratio_of(readings, "expert-hits", "expert-lookups")) {
    figures["engine_expert_hit_rate"] = *rate;
  }
  if (const auto seconds = ratio_of(readings, "handover-seconds", "handovers")) {
    figures["engine_handover_s"] = *seconds;
  }
  if (const auto accepted = ratio_of(readings, "accepted", "drafts")) {
    figures["accepted_length"] = 1 + *accepted;  // Each step also gives a token of its own.
  } else if (const auto length = gauge_of(readings, "accepted-length", start, end);
             length && length->mean > 0) {
    figures["accepted_length"] = length->mean;
  }
  return figures;
}

Scraper::Scraper(std::map<std::string, load::Server> workers, recipes::Service service)
    : workers_(std::move(workers)), service_(std::move(service)) {
  if (service_.metrics_path.empty()) {
    workers_.clear();
  }
  read_all();
  reading_ = std::async(std::launch::async, [this, stop = stop_.get_future()] {
    // At first more often, so that a short job has readings too.
    std::chrono::duration<double> pause(0.05);
    while (stop.wait_for(pause) == std::future_status::timeout) {
      read_all();
      pause = std::min(pause * 1.5, std::chrono::duration<double>(1));
    }
  });
}

Telemetry Scraper::stop() {
  stop_.set_value();
  reading_.get();
  read_all();
  return std::move(telemetry_);
}

void Scraper::read_all() {
  constexpr double patience_seconds = 2;
  for (const auto& [name, worker] : workers_) {
    HttpReply reply;
    try {
      reply = worker.call(service_.metrics_path, patience_seconds);
    } catch (const std::runtime_error&) {
      continue;  // The load itself tells whether the server is well.
    }
    if (!reply.ok()) {
      continue;
    }
    WorkerLog& log = telemetry_[name];
    log.all_series.add_page(reply.body);
    log.readings.push_back(reading_of(reply.body, service_));
    (log.readings.size() == 1 ? log.first_page : log.last_page) = std::move(reply.body);
  }
}

Figures engine_figures(const Telemetry& telemetry, double start, double end) {
  std::map<std::string, std::vector<double>> values;
  for (const auto& worker : telemetry) {
    for (const auto& [key, value] : worker.second.figures(start, end)) {
      values[key].push_back(value);
    }
  }
  Figures figures;
  for (const auto& [key, all] : values) {
    if (key == "engine_kv_use") {
      figures[key] = std::ranges::max(all);
    } else {
      const bool is_ratio =
          is_among(key, {"accepted_length", "engine_expert_hit_rate", "engine_handover_s"});
      figures[key] = is_ratio ? mean(all) : std::reduce(all.begin(), all.end());
    }
  }
  return figures;
}

Figures gpu_figures(const power::PowerLog& log, double start, double end) {
  std::map<std::string, std::vector<double>> values;
  for (const auto& device : log.readings) {
    for (const power::PowerReading& reading : device.second) {
      if (reading.time >= start && reading.time <= end && reading.megahertz) {
        values["gpu_clock_mhz"].push_back(*reading.megahertz);
      }
      if (reading.time >= start && reading.time <= end && reading.is_throttled) {
        values["gpu_throttled_share"].push_back(*reading.is_throttled ? 1 : 0);
      }
    }
  }
  Figures figures;
  for (const auto& [key, all] : values) {
    figures[key] = mean(all);
  }
  return figures;
}

void write_telemetry(const Telemetry& telemetry, const fs::path& folder) {
  for (const auto& [process, log] : telemetry) {
    make_folder(folder);
    const std::string start = folder / safe_file_name(process);
    std::string rows = "time,series,value\n";
    for (const Reading& reading : log.readings) {
      for (const auto& [series, value] : reading.values) {
        rows += fmt::format("{:.3f},{},{}\n", reading.time, series, value);
      }
    }
    write_file(start + ".csv", rows);
    write_file(start + ".before.txt", log.first_page);
    write_file(start + ".after.txt", log.last_page);
  }
}

}  // namespace infersweep::sweep
