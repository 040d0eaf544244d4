#include "runners/guard.hpp"

#include <fstream>
#include <thread>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "platform/process_table.hpp"
#include "platform/standard_streams.hpp"
#include "platform/supervisor.hpp"
#include "runners/ledger.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::runners {
namespace {

constexpr const char* heartbeat_file = "heartbeat";
constexpr double beat_seconds = 1;

/// In place, since NFS shows another machine a file's new contents at once, but not a new file.
void beat(const fs::path& ledger) {
  std::ofstream(ledger / heartbeat_file) << fmt::format("{}", unix_seconds());
}

std::string last_beat(const fs::path& ledger) {
  std::string text;
  std::ifstream(ledger / heartbeat_file) >> text;
  return text;
}

/// The supervisors finish the work of a worker that is stuck.
[[noreturn]] void wind_up() {
  constexpr double patience_seconds = shutdown_seconds + Process::default_grace_seconds + 5;
  interrupt();
  sleep_seconds(patience_seconds);
  std::_Exit(exit_interrupted);
}

void follow_lifeline() {
  std::thread([] {
    while (read_standard_input(3600)) {
    }
    wind_up();
  }).detach();
}

void follow_heartbeat(const fs::path& work_folder, double timeout_seconds) {
  std::thread([ledger = work_folder.parent_path(), timeout_seconds] {
    // Counting its own turns, it is not fooled by a pause of the whole job.
    std::string known;
    for (int missed = 0; missed * beat_seconds < timeout_seconds; ++missed) {
      sleep_seconds(beat_seconds);
      if (std::string newest = last_beat(ledger); !newest.empty() && newest != known) {
        known = std::move(newest);
        missed = -1;
      }
    }
    print_diagnostic("The sweep has given no heartbeat for {:g} s\n", timeout_seconds);
    wind_up();
  }).detach();
}

}  // namespace

int keep_guard(const fs::path& ledger) {
  name_this_process("sweep-guard");
  ignore_interrupts();  // Whoever sends them to all of a sweep may kill it next.
  std::optional<std::string> input;
  do {
    beat(ledger);
    input = read_standard_input(beat_seconds);
  } while (input && input->empty());
  if (input) {
    return 0;
  }
  // The pipe may close a moment before the lock does. If it stays taken, a new sweep has it.
  Released released;
  for (int tries = 0; tries < 20 && !clean_ledger(ledger, released); ++tries) {
    sleep_seconds(0.05);
  }
  // Slurm's controller may be away for a while.
  constexpr double patience_seconds = 900;
  constexpr double pause_seconds = 2;
  for (const double end = monotonic_seconds() + patience_seconds;
       !released.problems.empty() && is_folder(ledger) && monotonic_seconds() < end;) {
    sleep_seconds(pause_seconds);
    released = {};
    clean_ledger(ledger, released);
  }
  return released.problems.empty() ? 0 : exit_failure;
}

void dismiss_guard(Process& guard) {
  static_cast<void>(guard.send("\n"));
  guard.stop();
}

ClusterJob cluster_job_of(const Settings& settings) {
  const auto value_of = [](const char* name) { return environment_variable(name).value_or(""); };
  if (!settings.slurm) {
    return {};
  }
  ClusterJob job{value_of("SLURM_JOB_ID"), value_of("SLURM_JOB_NODELIST")};
  for (int group = 1; group < parse_integer(value_of("SLURM_HET_SIZE")).value_or(0); ++group) {
    job.nodes += " " + value_of(fmt::format("SLURM_JOB_NODELIST_HET_GROUP_{}", group).c_str());
  }
  return job;
}

void follow_sweep(const fs::path& work_folder, const Settings& settings) {
  if (!settings.slurm) {
    follow_lifeline();
    return;
  }
  const std::string wanted = recorded_slurm_job(work_folder);
  if (!wanted.empty() && wanted != cluster_job_of(settings).id) {
    fail("this job was submitted twice, and Slurm job {} does the work", wanted);
  }
  follow_heartbeat(work_folder, settings.slurm->heartbeat_seconds);
}

}  // namespace infersweep::runners
