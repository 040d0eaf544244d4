#include "platform/process.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <span>

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/clock.hpp"
#include "platform/exec_arguments.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/process_table.hpp"
#include "platform/supervisor.hpp"

namespace infersweep {
namespace {

constexpr double poll_seconds = 0.005;

std::vector<std::string> merged_environment(const Command& command) {
  std::map<std::string, std::string> inherited = environment_variables();
  for (const std::string& name : command.unset) {
    inherited.erase(name);
  }
  std::map<std::string, std::string> variables = command.environment;
  variables.merge(inherited);
  return environment_entries(variables);
}

cpu_set_t set_of(const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) {
    CPU_SET(cpu, &set);
  }
  return set;
}

/// Returns at once when the child ends. Before Linux 5.3 it can only nap.
void sleep_while_alive(int child, double seconds) {
  pollfd ending{static_cast<int>(syscall(SYS_pidfd_open, child, 0)), POLLIN, 0};
  if (ending.fd < 0) {
    sleep_seconds(std::min(seconds, poll_seconds));
    return;
  }
  poll(&ending, 1, static_cast<int>(std::clamp(seconds * 1000, 1.0, 1000.0)));
  close(ending.fd);
}

struct Pipe {
  Descriptor reading;
  Descriptor writing;
};

Pipe open_pipe(const std::string& program) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail_with_errno("cannot start", program);
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

struct ChildSetup {
  pid_t parent;  ///< With which the child dies. 0 for none.
  std::array<int, 3> standard_streams;
  const char* folder;
  const cpu_set_t* cpus;  ///< May be null.
  char** argv;
  char** environment;
  int failure_pipe;  ///< Closes on exec, or carries errno.
  std::span<const int> shared;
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
  unblock_signals();
  for (int stream = 0; stream < 3; ++stream) {
    dup2(setup.standard_streams[stream], stream);
  }
  for (const int descriptor : setup.shared) {
    fcntl(descriptor, F_SETFD, 0);
  }
  if ((*setup.folder == '\0' || chdir(setup.folder) == 0) &&
      (setup.cpus == nullptr || sched_setaffinity(0, sizeof(cpu_set_t), setup.cpus) == 0)) {
    execvpe(setup.argv[0], setup.argv, setup.environment);
  }
  const int cause = errno;
  [[maybe_unused]] const ssize_t written = write(setup.failure_pipe, &cause, sizeof cause);
  _exit(exit_failure);
}

/// Whether any member of a group still runs. ::kill(-group, 0) would count zombies too, which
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

bool ExitStatus::was_killed_outright() const {
  return signal == SIGKILL;
}

ExitStatus ExitStatus::unwrapped() const {
  constexpr int signal_offset = 128;
  const int number = code - signal_offset;
  return number > 0 && number < SIGRTMIN ? ExitStatus{.signal = number} : *this;
}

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
  std::vector<std::string> variables = merged_environment(command);
  const cpu_set_t cpus = set_of(command.cpus);
  std::vector<char*> argv = c_strings(arguments);
  std::vector<char*> environment = c_strings(variables);
  const std::string& program = command.argv.at(0);

  Pipe failures = open_pipe(program);
  Pipe lifeline = command.has_lifeline ? open_pipe(program) : Pipe();
  const ChildSetup setup{
      .parent = command.has_lifeline ? 0 : getpid(),
      .standard_streams = {command.has_lifeline ? *lifeline.reading : input.descriptor(),
                           output ? output->descriptor() : STDOUT_FILENO,
                           errors ? errors->descriptor() : STDERR_FILENO},
      .folder = command.folder.c_str(),
      .cpus = command.cpus.empty() ? nullptr : &cpus,
      .argv = argv.data(),
      .environment = environment.data(),
      .failure_pipe = *failures.writing,
      .shared = command.shared};
  id_ = fork();
  if (id_ == 0) {
    become_child(setup);
  }
  int cause = errno;
  failures.writing = Descriptor();  // The read ends once the child's copy is closed too.
  if (id_ < 0 || read(*failures.reading, &cause, sizeof cause) > 0) {
    if (id_ > 0) {
      waitpid(id_, nullptr, 0);
    }
    errno = cause;
    fail_with_errno("cannot start", program);
  }
  lifeline_ = std::move(lifeline.writing);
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
      sleep_while_alive(id_, deadline - monotonic_seconds());
    }
  }
  return status_;
}

void Process::kill() const {
  signal(SIGKILL);
}

void Process::signal(int number) const {
  if (!reaped_) {
    ::kill(id_, number);
  }
}

bool Process::send(std::string_view bytes) const {
  return write(*lifeline_, bytes.data(), bytes.size()) == std::ssize(bytes);
}

void Process::cut_lifeline() noexcept {
  if (lifeline_.is_open()) {
    lifeline_ = Descriptor();
    ends_by_itself_ = true;
  }
}

void Process::stop(double grace_seconds) noexcept {
  if (reaped_) {
    return;
  }
  cut_lifeline();
  if (ends_by_itself_) {
    wait(shutdown_seconds + default_grace_seconds + kill_wait_seconds + 1);
  }
  if (group_is_alive(id_)) {
    ::kill(-id_, SIGTERM);
    wait_for_group(id_, grace_seconds);
    ::kill(-id_, SIGKILL);
    wait_for_group(id_, kill_wait_seconds);
  }
  wait(kill_wait_seconds);
  waitpid(id_, nullptr, WNOHANG);
  reaped_ = true;
}

std::string Captured::describe() const {
  const std::string last_words = last_words_of(output + "\n" + errors);
  return (status ? status->describe() : "did not end in time") +
         (last_words.empty() ? "" : ": " + last_words);
}

Captured capture(Command command, double seconds, const std::function<void()>& on_wait) {
  constexpr std::size_t limit = 128 << 20;
  constexpr double turn_seconds = 0.1;
  const TemporaryFolder folder;
  command.output = folder / "output";
  command.errors = folder / "errors";
  const double deadline = monotonic_seconds() + seconds;
  Process process(command);
  while (!process.wait(turn_seconds) && monotonic_seconds() < deadline) {
    if (on_wait) {
      on_wait();
    }
  }
  return {process.wait(), read_file(command.output, limit), read_tail(command.errors, limit)};
}

void keep_descriptors_from_children() {
  for (const fs::path& entry : list_folder("/proc/self/fd")) {
    if (const auto descriptor = parse_integer(entry.filename().native());
        descriptor > STDERR_FILENO) {
      fcntl(static_cast<int>(*descriptor), F_SETFD, FD_CLOEXEC);
    }
  }
}

std::string last_words_of(std::string_view output) {
  output = trim(output);
  if (const std::string_view last = last_line(output);
      (last.starts_with("Try ") || last.starts_with("Run ") || last.starts_with("See ")) &&
      contains(last, "--help") && last.size() < output.size()) {
    output.remove_suffix(last.size());
  }
  return printable(last_line(output), 400);
}

bool is_program(const std::string& name) {
  const auto can_run = [](const fs::path& path) {
    return is_file(path) && access(path.c_str(), X_OK) == 0;
  };
  if (contains(name, "/")) {
    return can_run(name);
  }
  const std::string path = environment_variable("PATH").value_or("/bin:/usr/bin");
  return std::ranges::any_of(split(path, ':'),
                             [&](fs::path folder) { return can_run(folder /= name); });
}

std::string output_of(const std::vector<std::string>& argv, double seconds) {
  Captured captured = capture({.argv = argv}, seconds);
  if (!captured.status) {
    fail("{} did not end within {:g} s", argv.front(), seconds);
  }
  if (!captured.succeeded()) {
    fail("{} {}", argv.front(), captured.describe());
  }
  return std::move(captured.output);
}

}  // namespace infersweep
