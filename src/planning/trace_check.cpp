#include "planning/trace_check.hpp"

#include <map>
#include <mutex>

#include "core/error.hpp"
#include "job/job_load.hpp"
#include "job/replay_options.hpp"
#include "load/file_prompts.hpp"
#include "platform/files.hpp"
#include "terminal/status_line.hpp"
#include "traces/dataset.hpp"

namespace infersweep::sweep {

void check_traces(const Job& job) {
  const LoadOptions load = load_options_of(job);
  if (!job.scenario.is_agentic() || job.eval_only) {
    return;
  }
  static std::mutex mutex;
  static std::map<std::string, std::string> problems;
  const std::lock_guard lock(mutex);
  const std::string key = fmt::format(
      "{} {} {} {} {}", traces::reading_key_of(load), load.is_chat(), load.rate.has_value(),
      load.replay.duration.has_value(), change_stamp_of(load.dataset_path));
  if (!problems.contains(key)) {
    StatusLine status;
    std::string problem;
    try {
      if (load.is_trace()) {
        traces::read_dataset(load, [&](std::string_view activity) { status.show(activity); });
      } else if (load.has_file_prompts()) {
        load::check_file_prompts(JsonRecords(load.dataset_path), load, load.is_chat());
      }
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
  return job.scenario.is_agentic() && !load.dataset_path.empty() &&
         !(load.is_trace() && names_hub_dataset(load.dataset_path));
}

}  // namespace infersweep::sweep
