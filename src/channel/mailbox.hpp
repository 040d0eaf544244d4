#pragma once

// A sweep and a worker talk through files in the launch's work folder, which is the one thing that
// a login node and a compute node are sure to share.

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "eval/gsm8k.hpp"
#include "job/job.hpp"
#include "recipes/recipe.hpp"
#include "runners/failure.hpp"
#include "runners/launch/process_command.hpp"
#include "samples/sample.hpp"

namespace infersweep::sweep {

struct OrderedPoint {
  Job job;
  int repetition = 1;
  eval::Gsm8kOptions eval;
  std::filesystem::path folder;  ///< Wanted. That of the first is made, and has the launch's logs.
  std::string resume_hash;
  std::string kept_engine;  ///< As in Item.
};

/// One launch, and the points to measure on it. The worker stops at the first that leaves the
/// launch in doubt.
struct Order {
  runners::Launch launch;
  recipes::Service service;
  std::vector<OrderedPoint> points;
  double start_up_seconds = 0;
  double stuck_seconds = 0;
  double launcher_seconds = 0;  ///< For a script, which may have to queue.
  double silence_seconds = 0;   ///< A worker or a server that is silent this long counts as frozen.
  /// These are the fingerprints of the files of prompts that the database knows its `url` has had.
  std::vector<std::string> sent_files;
};

void write_order(const Order& order);

/// Throws if another build of the program wrote it.
Order read_order(const std::filesystem::path& work_folder);

/// For a point that is added to a launch, before the report that led to it has been dealt with.
void write_added_point(const std::filesystem::path& work_folder, std::size_t index,
                       const OrderedPoint& point);
std::optional<OrderedPoint> read_added_point(const std::filesystem::path& work_folder,
                                             std::size_t index);

struct Report {
  results::Sample sample;
  std::vector<results::RequestRow> requests;
  std::optional<runners::Failure> failure;  ///< Unless it is ok.
  bool ends_launch = false;
};

struct Message {
  enum class Kind { activity, warning, report, farewell, heartbeat };

  Kind kind = Kind::activity;

  // Where the worker stands.
  std::size_t point = 0;
  std::string phase;
  std::filesystem::path folder;

  std::string text;
  double fraction = 0;  ///< Of the point's cost.
  Report report;
};

class Mailbox {
 public:
  explicit Mailbox(const std::filesystem::path& work_folder);

  /// Any thread may call this.
  void post(const Message& message);

  /// Whether all that was posted has been dealt with.
  [[nodiscard]] bool is_empty() const;

  /// In order. A message is removed once `handle` has returned.
  void receive(const std::function<void(Message)>& handle) const;

 private:
  [[nodiscard]] std::vector<std::filesystem::path> letters() const;

  std::filesystem::path folder_;
  std::mutex mutex_;
  std::int64_t next_number_;
};

}  // namespace infersweep::sweep
