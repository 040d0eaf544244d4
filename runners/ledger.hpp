#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>

#include "platform/file_lock.hpp"
#include "platform/process.hpp"
#include "runners/holdings.hpp"

namespace infersweep::runners {

/// The hidden folder in which a running sweep keeps its launches' work folders. It is locked for as
/// long as the sweep lives, so whoever gets the lock may release what it still records.
class Ledger {
 public:
  /// `run` tells it from others in the same output folder. Throws if a live sweep has it.
  Ledger(const std::filesystem::path& output_folder, const std::string& run);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  /// Releases what is left, and warns of what it cannot.
  ~Ledger();

  /// Starts a process that keeps a heartbeat for remote workers, and releases all if we are killed.
  void post_guard();

  /// Returns a folder whose name is unique to the launch. Any thread may call this.
  std::filesystem::path new_work_folder();

 private:
  std::filesystem::path folder_;
  std::optional<FileLock> lock_;
  unsigned id_;
  std::atomic<int> launches_ = 0;
  std::optional<Process> guard_;
};

/// Releases what a ledger records, and removes it. Returns false if its sweep is alive.
bool clean_ledger(const std::filesystem::path& ledger, Released& released);

/// Returns this user's ledgers in output folders that are at most `depth` levels below `folder`.
std::vector<std::filesystem::path> find_ledgers(const std::filesystem::path& folder, int depth);

}  // namespace infersweep::runners
