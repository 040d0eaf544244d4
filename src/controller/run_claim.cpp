#include "controller/run_claim.hpp"

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "runners/devices/reservation.hpp"

namespace infersweep::sweep {
namespace {

fs::path note_beside(const fs::path& file) {
  return fmt::format("{}.{}", file.string(), own_user_id());
}

}  // namespace

RunClaim::RunClaim(const std::string& run)
    : file_(runners::lock_folder() / fmt::format("run-{:016x}", stable_hash(run))),
      lock_(FileLock::try_to_take(file_)) {
  if (!lock_) {
    fail("another infersweep is still at work on this run");
  }
}

RunClaim::~RunClaim() {
  std::error_code ignored;
  fs::remove(note_beside(file_), ignored);
  fs::remove(file_, ignored);
}

/// A link, since anybody may put a file into that folder, and a link is never written through.
fs::path RunClaim::abandoned_folder() const {
  std::error_code absent;
  return fs::read_symlink(note_beside(file_), absent);
}

void RunClaim::note_folder(const fs::path& folder) const {
  std::error_code ignored;
  fs::remove(note_beside(file_), ignored);
  fs::create_symlink(fs::absolute(folder), note_beside(file_), ignored);
}

}  // namespace infersweep::sweep
