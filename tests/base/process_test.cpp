#include <atomic>

#include "platform/file_lock.hpp"
#include "platform/network.hpp"
#include "platform/thread_pool.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"

namespace infersweep::testing::base_process_test {
namespace {

TEST_CASE("stopping a process ends a child that ignores SIGTERM") {
  const TempFolder folder;
  Process process(
      {.argv = {"sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"}, .output = folder / "log"});
  wait_until("the child starts", [&] { return read_text(folder / "log").ends_with('\n'); });
  const int child = std::stoi(read_text(folder / "log"));
  REQUIRE(is_running(child));
  process.stop(0.05);
  CHECK_FALSE(is_running(child));
  CHECK_FALSE(is_running(process.id()));
}

TEST_CASE("a program that cannot start is named") {
  check_contains(error_of([] { run_to_end({"/no/such/program"}); }),
                 "cannot start /no/such/program: No such file");
}

TEST_CASE("processes, files, locks and leases leave no descriptor open") {
  const TempFolder folder;
  const std::size_t before = list_folder("/proc/self/fd").size();
  {
    const Process process({.argv = {"cat"}, .output = folder / "log", .has_lifeline = true});
    error_of([] { const Process none({.argv = {"/no/such/program"}, .has_lifeline = true}); });
    std::optional<FileLock> lock = FileLock::try_to_take(folder / "one");
    lock = FileLock::try_to_take(folder / "other");
    CHECK(FileLock::try_to_take(folder / "one").has_value());
    CHECK_FALSE(FileLock::try_to_take(folder / "other").has_value());
    const std::vector<PortLease> leases(3);
    CHECK(list_folder("/proc/self/fd").size() == before + 5);
  }
  CHECK(list_folder("/proc/self/fd").size() == before);
}

TEST_CASE("the thread pool runs each task once") {
  ThreadPool pool(4);
  for (int tasks = 0; tasks < 300; ++tasks) {
    std::vector<std::atomic<int>> runs(tasks);
    pool.run(tasks, [&](int task, int /*thread*/) { ++runs[task]; });
    REQUIRE(std::ranges::all_of(runs, [](const std::atomic<int>& count) { return count == 1; }));
  }
}

TEST_CASE("Docker's last words are its error, and not its advice to read the help") {
  CHECK(last_words_of("docker: no such device\n\nRun 'docker run --help' for more information\n") ==
        "docker: no such device");
  CHECK(last_words_of("docker: no such device.\nSee 'docker run --help'.\n") ==
        "docker: no such device.");
}

}  // namespace
}  // namespace infersweep::testing::base_process_test
