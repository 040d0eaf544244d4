#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "platform/descriptor.hpp"

namespace infersweep {

struct Command {
  std::vector<std::string> argv;                   ///< It is run directly, never through a shell.
  std::map<std::string, std::string> environment;  ///< These are added to our variables.
  std::filesystem::path output;                    ///< It is appended to; empty means our streams.
  std::filesystem::path errors;                    ///< It takes stderr; empty means `output`.
  std::filesystem::path folder;                    ///< The command runs here; empty means ours.

  /// If set, its standard input is a pipe that closes when we stop it or die, and it then exits.
  bool has_lifeline = false;

  std::vector<std::string> unset;  ///< It does not inherit these variables.
  std::vector<int> cpus;           ///< It is pinned to these CPUs. Empty means ours.
  std::vector<int> shared;         ///< It keeps these descriptors of ours open.
};

struct ExitStatus {
  int code = 0;  ///< It has a meaning only when `signal` is 0.
  int signal = 0;

  [[nodiscard]] bool succeeded() const { return code == 0 && signal == 0; }

  [[nodiscard]] bool was_killed_outright() const;

  /// Returns the status of the program within a shell, srun or a container runtime, which all tell
  /// of a signal by an exit code.
  [[nodiscard]] ExitStatus unwrapped() const;

  /// Returns text such as "exited with code 1" or "was killed by signal 9 (Killed)".
  [[nodiscard]] std::string describe() const;
};

/// A child that leads a process group of its own. Destruction ends the whole group. Unless it has a
/// lifeline, the kernel also kills the leader if the thread that started it dies.
class Process {
 public:
  static constexpr double default_grace_seconds = 3;

  /// A killed process can linger while the kernel frees its memory or a driver lets go of it.
  static constexpr double kill_wait_seconds = 10;

  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] int id() const { return id_; }

  /// Returns how the leader ended, or nothing if it is still running after `seconds`.
  std::optional<ExitStatus> wait(double seconds = 0);

  /// Signals the leader alone.
  void signal(int number) const;
  void kill() const;

  /// Writes to its lifeline. Returns false if it no longer reads.
  [[nodiscard]] bool send(std::string_view bytes) const;

  /// Tells it to end, if it has a lifeline, without waiting.
  void cut_lifeline() noexcept;

  /// Lets a process with a lifeline end by itself. Then sends SIGTERM to the group, and SIGKILL to
  /// whatever is left of it after `grace_seconds`.
  void stop(double grace_seconds = default_grace_seconds) noexcept;

 private:
  int id_ = -1;
  std::optional<ExitStatus> status_;
  Descriptor lifeline_;
  bool ends_by_itself_ = false;
  bool reaped_ = false;
};

/// Returns the last line of a program's output, skipping one that only advises reading its help.
std::string last_words_of(std::string_view output);

struct Captured {
  std::optional<ExitStatus> status;  ///< It is empty if the command's time ran out.
  std::string output;
  std::string errors;

  [[nodiscard]] bool succeeded() const { return status && status->succeeded(); }

  /// Returns text such as "exited with code 1: no such file" or "did not end in time".
  [[nodiscard]] std::string describe() const;
};

/// Runs a command for at most `seconds`. `on_wait` is called ten times a second, and may throw to
/// end it. Throws if it cannot start.
Captured capture(Command command, double seconds, const std::function<void()>& on_wait = {});

/// Keeps our own children from inheriting the descriptors that were shared with us.
void keep_descriptors_from_children();

/// Returns whether a name on the PATH, or a path, is a program that we may run.
bool is_program(const std::string& name);

/// Returns a command's standard output. Throws if it fails or takes longer than `seconds`.
std::string output_of(const std::vector<std::string>& argv, double seconds);

}  // namespace infersweep
