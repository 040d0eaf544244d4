#include "planning/trace_check.hpp"

#include <map>
#include <mutex>

#include "core/error.hpp"
#include "job/job_load.hpp"
#include "job/replay_options.hpp"
#include "platform/files.hpp"
#include "terminal/status_line.hpp"
#include "traces/dataset.hpp"

namespace infersweep::sweep {

void check_traces(const Job& job) {
  const LoadOptions load = load_options_of(job);
  if (!load.is_trace() || job.eval_only) {
    return;
  }
  static std::mutex mutex;
  static std::map<std::string, std::string> problems;
  const std::lock_guard lock(mutex);
  const std::string key =
      fmt::format("{} {}", traces::reading_key_of(load), change_stamp_of(load.dataset_path));
  if (!problems.contains(key)) {
    StatusLine status;
    std::string problem;
    try {
      traces::read_dataset(load, [&](std::string_view activity) { status.show(activity); });
    } catch (const Error& error) {
      problem = error.what();
    }
    status.erase();
    problems[key] = problem;
  }
  if (const std::string& problem = problems.at(key); !problem.empty()) {
    throw Error(problem);
  }
}

bool has_local_traces(const Job& job) {
  const LoadOptions load = load_options_of(job);
  return load.is_trace() && !names_hub_dataset(load.dataset_path);
}

}  // namespace infersweep::sweep
