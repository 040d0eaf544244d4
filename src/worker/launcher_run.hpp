#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "channel/messages.hpp"
#include "outcome/outcome.hpp"
#include "platform/file_lock.hpp"
#include "worker/job_run.hpp"
#include "worker/launcher_jobs.hpp"

namespace infersweep::sweep {

/// One run of an InferenceX-style script, which measures and leaves results in the working folder.
class LauncherRun {
 public:
  /// Waits until no other launcher uses the folder, since their files have fixed names. What is
  /// there now is none of this one's results. `launch` must outlive this object.
  LauncherRun(const LaunchSpec& launch, ProgressSink& progress);

  /// Returns once the launcher has ended. Meanwhile `on_wait` gets the last line of its log.
  void await(runners::Deployment& deployment, const Job& job,
             const std::function<void(std::string_view)>& on_wait);

  [[nodiscard]] bool has_ended() const { return has_ended_; }

  /// Copies the job's files into the outcome's folder, and gives the outcome their figures and a
  /// status. Throws if there are none.
  void take(const JobSpec& spec, Outcome& outcome) const;

 private:
  void keep_server_logs(const std::filesystem::path& destination) const;
  void refuse_earlier_replay() const;
  void take_files(const JobSpec& spec, Outcome& outcome) const;
  [[nodiscard]] bool is_new(const std::filesystem::path& file) const;
  [[nodiscard]] std::vector<std::filesystem::path> new_files() const;
  [[nodiscard]] std::vector<std::filesystem::path> raw_results() const;
  [[nodiscard]] std::filesystem::path raw_result_at(int concurrency) const;
  void take_eval(const JobSpec& spec, Outcome& outcome) const;

  const LaunchSpec& launch_;
  std::filesystem::path folder_ = std::filesystem::current_path();
  std::string stem_;
  std::optional<FileLock> folder_lock_;
  std::optional<LauncherJobs> jobs_;  ///< It ends before the lock is released.
  bool has_ended_ = false;
  std::string ending_;  ///< This says how the launcher ended, unless it succeeded.
  std::map<std::filesystem::path, std::filesystem::file_time_type> earlier_;
};

}  // namespace infersweep::sweep
