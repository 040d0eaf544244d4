#include "base/process.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/exec_arguments.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/process_table.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"

namespace infersweep {
namespace {

constexpr double poll_seconds = 0.005;

std::vector<std::string> merged_environment(std::map<std::string, std::string> additions) {
  additions.merge(environment_variables());
  return environment_entries(additions);
}

struct ChildSetup {
  pid_t parent;  ///< With which the child dies. 0 for none.
  std::array<int, 3> standard_streams;
  const char* folder;
  char** argv;
  char** environment;
  int failure_pipe;  ///< Closes on exec, or carries errno.
};

/// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become_child(const ChildSetup& setup) {
  setpgid(0, 0);
  if (setup.parent != 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != setup.parent) {
      _exit(exit_failure);
    }
  }
  for (const int number : {SIGPIPE, SIGINT, SIGTERM}) {
    std::signal(number, SIG_DFL);
  }
  for (int stream = 0; stream < 3; ++stream) {
    dup2(setup.standard_streams[stream], stream);
  }
  if (*setup.folder == '\0' || chdir(setup.folder) == 0) {
    execvpe(setup.argv[0], setup.argv, setup.environment);
  }
  const int cause = errno;
  [[maybe_unused]] const ssize_t written = write(setup.failure_pipe, &cause, sizeof cause);
  _exit(exit_failure);
}

/// Whether any member of a group still runs. kill(-group, 0) would count zombies too, which
/// include our unreaped leader and, in a container with no init, every orphan.
bool group_is_alive(int group) {
  const std::vector<LiveProcess> processes = live_processes();
  return std::ranges::find(processes, group, &LiveProcess::group) != processes.end();
}

void wait_for_group(int group, double seconds) {
  const double deadline = monotonic_seconds() + seconds;
  while (group_is_alive(group) && monotonic_seconds() < deadline) {
    sleep_seconds(poll_seconds);
  }
}

}  // namespace

std::string ExitStatus::describe() const {
  if (signal != 0) {
    return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));
  }
  return fmt::format("exited with code {}", code);
}

Process::Process(const Command& command) {
  const File input("/dev/null", File::Mode::read);
  std::optional<File> output;
  std::optional<File> errors;
  if (!command.output.empty()) {
    output.emplace(command.output, File::Mode::append);
    errors.emplace(command.errors.empty() ? command.output : command.errors, File::Mode::append);
  }
  std::vector<std::string> arguments = command.argv;
  std::vector<std::string> variables = merged_environment(command.environment);
  std::vector<char*> argv = c_strings(arguments);
  std::vector<char*> environment = c_strings(variables);
  const std::string& program = command.argv.at(0);

  std::array<int, 2> failure_pipe{};
  std::array<int, 2> lifeline = {-1, -1};
  if (pipe2(failure_pipe.data(), O_CLOEXEC) != 0 ||
      (command.has_lifeline && pipe2(lifeline.data(), O_CLOEXEC) != 0)) {
    fail_with_errno("cannot start", program);
  }
  const ChildSetup setup{
      .parent = command.has_lifeline ? 0 : getpid(),
      .standard_streams = {command.has_lifeline ? lifeline[0] : input.descriptor(),
                           output ? output->descriptor() : STDOUT_FILENO,
                           errors ? errors->descriptor() : STDERR_FILENO},
      .folder = command.folder.c_str(),
      .argv = argv.data(),
      .environment = environment.data(),
      .failure_pipe = failure_pipe[1]};
  id_ = fork();
  if (id_ == 0) {
    become_child(setup);
  }
  int cause = errno;
  close(failure_pipe[1]);
  if (command.has_lifeline) {
    close(lifeline[0]);
    lifeline_ = lifeline[1];
  }
  const bool failed = id_ < 0 || read(failure_pipe[0], &cause, sizeof cause) > 0;
  close(failure_pipe[0]);
  if (failed) {
    cut_lifeline();
    if (id_ > 0) {
      waitpid(id_, nullptr, 0);
    }
    errno = cause;
    fail_with_errno("cannot start", program);
  }
}

Process::~Process() {
  stop();
}

std::optional<ExitStatus> Process::wait(double seconds) {
  const double deadline = monotonic_seconds() + seconds;
  while (!status_ && !reaped_) {
    // WNOWAIT leaves a zombie, which keeps the group's id from being reused until stop().
    siginfo_t info{};
    if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == id_) {
      status_ = info.si_code == CLD_EXITED ? ExitStatus{.code = info.si_status}
                                           : ExitStatus{.signal = info.si_status};
    } else if (monotonic_seconds() >= deadline) {
      break;
    } else {
      sleep_seconds(poll_seconds);
    }
  }
  return status_;
}

void Process::signal(int number) const {
  if (!reaped_) {
    kill(id_, number);
  }
}

void Process::cut_lifeline() noexcept {
  if (lifeline_ >= 0) {
    close(std::exchange(lifeline_, -1));
    ends_by_itself_ = true;
  }
}

void Process::stop(double grace_seconds) noexcept {
  if (reaped_) {
    return;
  }
  cut_lifeline();
  if (ends_by_itself_) {
    wait(default_grace_seconds + kill_wait_seconds + 1);
  }
  kill(-id_, SIGTERM);
  wait_for_group(id_, grace_seconds);
  kill(-id_, SIGKILL);
  wait_for_group(id_, kill_wait_seconds);
  wait(kill_wait_seconds);
  waitpid(id_, nullptr, WNOHANG);
  reaped_ = true;
}

std::string output_of(const std::vector<std::string>& argv, double seconds) {
  constexpr std::size_t limit = 128 << 20;
  const TemporaryFolder folder;
  Process process({.argv = argv, .output = folder / "output", .errors = folder / "errors"});
  const std::optional<ExitStatus> status = process.wait(seconds);
  if (!status) {
    fail("{} did not end within {:g} s", argv.front(), seconds);
  }
  std::string output = read_file(folder / "output", limit);
  if (status->signal != 0 || status->code != 0) {
    fail("{} {}: {}", argv.front(), status->describe(),
         printable(last_line(output + read_tail(folder / "errors", limit))));
  }
  return output;
}

}  // namespace infersweep
