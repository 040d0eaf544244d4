#include "runners/ledger.hpp"

#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "runners/guard.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::runners {
namespace {

constexpr const char* ledgers_folder = ".infersweep";
constexpr const char* lock_file = "lock";

/// Long enough for the guard of a sweep that has just been killed.
constexpr double lock_wait_seconds = 5;

/// A record names a command to run, so only a folder that nobody else could write counts.
void release_all(const fs::path& ledger, Released& released) {
  for (const fs::path& entry : list_folder(ledger)) {
    if (is_folder(entry) && is_private_folder(ledger)) {
      release_launch(entry, released);
    }
  }
}

}  // namespace

Ledger::Ledger(const fs::path& output_folder, const std::string& run)
    : folder_(fs::absolute(output_folder) / ledgers_folder /
              fmt::format("{:016x}", stable_hash(run))),
      id_(std::random_device()()) {
  // Whoever may write the output folder may keep a ledger in it.
  make_folder(output_folder);
  if (std::error_code ignored; fs::create_directory(folder_.parent_path(), ignored)) {
    fs::permissions(folder_.parent_path(), fs::status(output_folder).permissions(), ignored);
  }
  const double deadline = monotonic_seconds() + lock_wait_seconds;
  while (!lock_) {
    make_private_folder(folder_);
    try {
      lock_ = FileLock::try_to_take(folder_ / lock_file);
    } catch (const Error&) {
      if (is_file(folder_ / lock_file) || monotonic_seconds() > deadline) {
        return;  // Some cluster file systems have no locks.
      }
    }
    if (!is_file(folder_ / lock_file)) {
      lock_.reset();  // Its last holder has just removed the ledger.
    }
    if (!lock_ && monotonic_seconds() > deadline) {
      fail("another infersweep is still at work on this run, in {}", output_folder.string());
    }
    sleep_seconds(lock_ ? 0 : 0.05);
  }
  Released released;
  release_all(folder_, released);
  tell(released);
}

Ledger::~Ledger() {
  try {
    Released released;
    release_all(folder_, released);
    tell(released);
    if (guard_) {
      dismiss_guard(*guard_);
    }
    if (released.problems.empty()) {
      remove_quietly(folder_);  // Its parent stays, since another sweep may be about to use it.
    }
  } catch (const std::exception& error) {
    print_diagnostic("warning: {}\n", error.what());
  }
}

void Ledger::post_guard() {
  guard_.emplace(Command{.argv = {own_program(), guard_argument, folder_},
                         .output = "/dev/null",
                         .has_lifeline = true});
}

fs::path Ledger::new_work_folder() {
  return make_new_folder(folder_ / fmt::format("infersweep-{:08x}-{}", id_, ++launches_));
}

bool clean_ledger(const fs::path& ledger, Released& released) {
  const std::optional<FileLock> lock = FileLock::try_to_take(ledger / lock_file);
  if (!lock) {
    return false;
  }
  const std::size_t earlier_problems = released.problems.size();
  release_all(ledger, released);
  if (released.problems.size() == earlier_problems) {
    remove_quietly(ledger);
  }
  return true;
}

std::vector<fs::path> find_ledgers(const fs::path& folder, int depth) {
  std::vector<fs::path> ledgers;
  std::ranges::copy_if(list_folder(folder / ledgers_folder), std::back_inserter(ledgers),
                       is_private_folder);
  if (depth > 0) {
    for (const fs::path& entry : list_folder(folder)) {
      if (is_folder(entry) && !entry.filename().string().starts_with('.')) {
        std::ranges::copy(find_ledgers(entry, depth - 1), std::back_inserter(ledgers));
      }
    }
  }
  return ledgers;
}

}  // namespace infersweep::runners
