#pragma once

// What the engine and the GPUs said of themselves while a job was measured.

#include <filesystem>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "load/server.hpp"
#include "outcome/series_log.hpp"
#include "power/power_log.hpp"
#include "recipes/recipe.hpp"

namespace infersweep::sweep {

/// Figures by their keys in a result row.
using Figures = std::map<std::string, double>;

struct WorkerLog {
  struct Reading {
    double time = 0;                       ///< It is in Unix seconds.
    std::map<std::string, double> values;  ///< The keys are the recipe's names for them.
  };

  std::string first_page;
  std::string last_page;
  std::vector<Reading> readings;
  SeriesLog all_series;

  /// Gauges are taken within the window, and counters from the first reading to the last.
  [[nodiscard]] Figures figures(double start, double end) const;
};

/// The logs by the names of their processes. One that never answered is absent.
using Telemetry = std::map<std::string, WorkerLog>;

/// Reads each worker's metrics when it is made, about once a second, and when it is stopped.
class Scraper {
 public:
  Scraper(std::map<std::string, load::Server> workers, recipes::Service service);

  Telemetry stop();

 private:
  void read_all();

  std::map<std::string, load::Server> workers_;
  recipes::Service service_;
  Telemetry telemetry_;
  std::future<void> reading_;
  std::promise<void> stop_;  ///< It is destroyed first, which also ends the thread.
};

Figures engine_figures(const Telemetry& telemetry, double start, double end);

/// Combines the figures of all the GPUs whose sensor tells of clocks.
Figures gpu_figures(const power::PowerLog& log, double start, double end);

void write_telemetry(const Telemetry& telemetry, const std::filesystem::path& folder);

}  // namespace infersweep::sweep
