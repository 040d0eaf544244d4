#pragma once

// What a sweep's controller and a launch's worker say to each other.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/phase.hpp"
#include "eval/gsm8k.hpp"
#include "job/job.hpp"
#include "recipes/recipe.hpp"
#include "runners/failure.hpp"
#include "runners/launch/process_command.hpp"
#include "samples/sample.hpp"

namespace infersweep::sweep {

struct JobSpec {
  Job job;
  int repetition = 1;
  eval::Gsm8kOptions eval;
  /// The job's files go here, unless the name is taken. The first job's folder exists already, and
  /// gets the launch's logs.
  std::filesystem::path folder;
  std::string resume_hash;
  std::string kept_engine;  ///< In a resumed run, the launch must have this engine, if it is set.
};

/// This is the controller's first message: a launch, and the jobs to measure on it. Each further
/// one is a JobSpec to add. The worker stops at the first job that leaves the launch in doubt.
struct LaunchSpec {
  runners::Launch launch;
  recipes::Service service;
  std::vector<JobSpec> jobs;
  double start_up_seconds = 0;
  double stuck_seconds = 0;
  double launcher_seconds = 0;  ///< A script gets this long, since it may have to queue.
  double silence_seconds = 0;   ///< A worker or a server that is silent this long counts as frozen.
  /// These are the fingerprints of the files of prompts that the database knows its `url` has had.
  std::vector<std::string> sent_files;
};

struct AttemptResult {
  results::Sample sample;
  std::vector<results::RequestRow> requests;
  std::optional<runners::Failure> failure;  ///< It is set unless the sample is ok.
  bool ends_launch = false;
};

struct Activity {
  std::string text;
  double fraction = 0;      ///< This share of the job's cost is done.
  bool is_waiting = false;  ///< The time says nothing about the speed of jobs.
};

/// A message that the worker sends.
struct Message {
  enum class Kind { activity, warning, result, done, heartbeat };

  Kind kind = Kind::activity;
  std::size_t job = 0;  ///< This is an index into the launch's jobs.
  Phase phase = Phase::config;
  std::filesystem::path folder;
  Activity activity;  ///< A warning has only its text.
  AttemptResult result;
};

std::string encode(const LaunchSpec& spec);
std::string encode(const JobSpec& spec);
std::string encode(const Message& message);

// Each throws an Error if the bytes are damaged. The first also does if another build wrote them.
LaunchSpec decode_launch_spec(const std::string& bytes);
JobSpec decode_job_spec(const std::string& bytes);
Message decode_message(const std::string& bytes);

}  // namespace infersweep::sweep
