#pragma once

#include <string_view>

#include "channel/messages.hpp"
#include "load/model_text.hpp"
#include "load/random_prompts.hpp"
#include "outcome/outcome.hpp"
#include "traces/dataset.hpp"
#include "worker/live_server.hpp"

namespace infersweep::sweep {

class ProgressSink {
 public:
  virtual ~ProgressSink() = default;

  virtual void enter(Phase phase) = 0;

  virtual void show(Activity activity) = 0;
  virtual void print(std::string_view line) = 0;
};

/// What a job takes from its launch, which is ready.
struct JobContext {
  runners::Deployment& deployment;
  LiveServer& server;
  power::Meter& meter;
  bool is_exclusive;  ///< A foreign process on its devices then makes a sample invalid.
  const load::ModelText& model;
  load::PromptLedger& prompts;
  const traces::Dataset* dataset;  ///< It is null unless the job replays traces.
  ProgressSink& progress_sink;
  const LaunchSpec& launch;
  bool has_no_cache;  ///< The server says that it caches no prompts.
};

/// Runs the warm-up, load and eval. Each adds to the outcome at once, in case a later one throws.
void measure_job(const JobSpec& spec, const JobContext& context, Outcome& outcome);

/// Returns how the job first asks its server: with its load, or with its eval if it has no load.
LoadOptions first_load_of(const Job& job, const load::ModelText& model);

}  // namespace infersweep::sweep
