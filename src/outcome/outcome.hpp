#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/phase.hpp"
#include "eval/gsm8k.hpp"
#include "job/job.hpp"
#include "load/validity.hpp"
#include "metrics/metrics.hpp"
#include "outcome/telemetry.hpp"
#include "recipes/recipe.hpp"
#include "runners/failure.hpp"
#include "runners/guard.hpp"
#include "runners/launch/process_command.hpp"
#include "samples/sample.hpp"

namespace infersweep::sweep {

struct Placement {
  std::string launch;
  int turn = 1;        ///< It counts among the jobs that the launch served.
  std::string folder;  ///< It is the recipe's ${folder}.
  runners::ClusterJob cluster_job;
  std::map<std::string, std::string> site_variables;
  std::vector<runners::Survey> nodes;
};

/// All that a job left behind, however far it got.
struct Outcome {
  results::Status status = results::Status::failed;
  Phase phase = Phase::config;
  std::string reason;
  std::string log_tail;
  double start_unix = 0;
  double seconds = 0;
  std::filesystem::path folder;  ///< It is empty if nothing was launched.
  std::string resume_hash;
  std::string model_commit;
  plan::LaunchPlan plan;
  recipes::Service service;
  std::string server_url;
  std::string served_model;  ///< The server lists the model so. It is empty until that is ready.
  std::optional<Placement> placement;
  std::vector<runners::StartedProcess> processes;
  std::string engine = "{}";  ///< It is the engine's description of itself, in JSON.
  std::optional<load::MeasuredLoad> load;
  Telemetry telemetry;
  std::optional<Contention> contention;
  bool may_be_cached = false;
  std::string quantised_from;  ///< It is the checkpoint's format, if the engine rounded it.
  std::optional<results::Sample> from_launcher;  ///< A script has measured the job.
  eval::Gsm8kOptions eval_options;
  std::optional<eval::Gsm8kResult> accuracy;
  std::string why_no_eval;                  ///< It is set only if the job asked for an eval.
  std::optional<runners::Failure> failure;  ///< It is set unless the status is ok.

  void fail(runners::Failure cause);
};

/// The run's name, the repetition and the job's id are left for the caller to fill in.
results::Sample sample_of(const Job& job, const Outcome& outcome);

std::vector<results::RequestRow> request_rows(const Outcome& outcome);

void write_measured_files(const Job& job, const Outcome& outcome);

/// Writes result.json there, and a replay's aggregate.json. A job that launched nothing gets
/// `spare_folder`.
void write_result_file(const results::Sample& sample, const std::filesystem::path& spare_folder);

/// Returns a text such as "ok, 812.4 tok/s" or "failed in start-up: ...".
std::string summarise(const results::Sample& sample);

}  // namespace infersweep::sweep
