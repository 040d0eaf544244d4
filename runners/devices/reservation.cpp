#include "runners/devices/reservation.hpp"

#include <random>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::runners {
namespace {

constexpr double shortest_pause = 0.03;
constexpr double longest_pause = 0.09;

/// Returns what was in the way, or "" once it has enough.
std::string try_to_reserve(const std::vector<Candidate>& candidates, std::size_t count,
                           Reservation& reservation) {
  const fs::path folder = lock_folder();
  std::string obstacle;
  for (std::size_t index = 0; index < candidates.size() && reservation.chosen.size() < count;
       ++index) {
    const Candidate& candidate = candidates[index];
    std::optional<FileLock> lock = FileLock::try_to_take(folder / safe_file_name(candidate.name));
    std::string user = lock ? "" : "another job";
    if (lock && candidate.find_user) {
      user = candidate.find_user();
    }
    if (user.empty()) {
      reservation.chosen.push_back(index);
      reservation.locks.push_back(std::move(*lock));
    } else if (obstacle.empty() || lock) {
      obstacle = fmt::format("{} is in use by {}", candidate.name, user);
    }
  }
  return reservation.chosen.size() == count ? "" : obstacle;
}

}  // namespace

/// Not under TMPDIR, which differs between users.
fs::path lock_folder() {
  fs::path folder = environment_variable("INFERSWEEP_LOCK_DIR").value_or("/tmp/infersweep-locks");
  if (!is_folder(folder)) {
    make_folder(folder);
    std::error_code made_by_another;
    fs::permissions(folder, fs::perms::all | fs::perms::sticky_bit, made_by_another);
  }
  return folder;
}

Reservation reserve(const std::vector<Candidate>& candidates, std::size_t count,
                    const std::function<void(const std::string&)>& on_wait) {
  if (count > candidates.size()) {
    fail("it needs {}, and there are {}", count_of(count, "device"), candidates.size());
  }
  // Waiting sweeps share a lock on this file. Without a turn for them, a sweep would take its
  // devices back the moment that it had let them go.
  const fs::path queue = lock_folder() / "waiting";
  if (!FileLock::try_to_take(queue)) {
    sleep_seconds(1.5 * longest_pause);
  }
  std::optional<FileLock> place_in_queue;
  std::minstd_rand random(std::random_device{}());
  while (true) {
    Reservation reservation;
    const std::string obstacle = try_to_reserve(candidates, count, reservation);
    if (obstacle.empty()) {
      return reservation;
    }
    reservation = {};
    if (!place_in_queue) {
      place_in_queue = FileLock::try_to_take(queue, FileLock::Kind::shared);
    }
    on_wait(obstacle);
    // At random, so that two who each got a part do not meet again.
    sleep_seconds(std::uniform_real_distribution(shortest_pause, longest_pause)(random));
  }
}

}  // namespace infersweep::runners
