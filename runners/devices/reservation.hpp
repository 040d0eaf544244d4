#pragma once

// Devices are locked through files that all users of a machine share.

#include <functional>
#include <string>
#include <vector>

#include "platform/file_lock.hpp"

namespace infersweep::runners {

std::filesystem::path lock_folder();

struct Candidate {
  std::string name;  ///< It names its lock, and itself in messages.

  /// It returns who else uses the candidate, or "". It may be null, and is called under the lock.
  std::function<std::string()> find_user;
};

struct Reservation {
  std::vector<std::size_t> chosen;  ///< These are indexes of candidates, in rising order.
  std::vector<FileLock> locks;
};

/// Locks the first `count` candidates that are free, all at once. Until it can, it calls `on_wait`
/// with what is in the way, which may throw to give up.
Reservation reserve(const std::vector<Candidate>& candidates, std::size_t count,
                    const std::function<void(const std::string&)>& on_wait);

}  // namespace infersweep::runners
