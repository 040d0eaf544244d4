#include "launchers/script_conduct.hpp"

#include <algorithm>
#include <span>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::launchers {
namespace {

// A shell gives these statuses to a script that ran out of time, or of room for its trace.
constexpr int killed_status = 137;
constexpr int file_limit_status = 153;

bool is_within_any(std::string_view path, std::initializer_list<std::string_view> folders) {
  return std::ranges::any_of(folders, [&](auto folder) { return is_within(path, folder); });
}

const Call* last_call_of(const Recording& recording, Call::Kind kind) {
  const auto calls = recording.calls | std::views::reverse;
  const auto found = std::ranges::find(calls, kind, &Call::kind);
  return found == calls.end() ? nullptr : &*found;
}

/// Nothing that comes after the last server's start can change the launch.
std::span<const TracedCommand> trace_of_launch(const Recording& recording) {
  const Call* server = last_call_of(recording, Call::Kind::server);
  const auto backwards = recording.trace | std::views::reverse;
  const auto last = std::ranges::find(backwards, server == nullptr ? "" : server->location,
                                      &TracedCommand::location);
  return {recording.trace.begin(), last == backwards.end() ? recording.trace.end() : last.base()};
}

/// Scripts keep their own files and their downloads in these places, which start out empty.
bool is_scratch(const Recording& recording, const std::string& path) {
  const bool is_download = std::ranges::any_of(recording.calls, [&](const Call& call) {
    return call.kind == Call::Kind::download && path.starts_with(split(call.input, ' ').back());
  });
  return is_download || is_within_any(path, {workspace, "/tmp", "/models", "/import", "/dev/null",
                                             "/dev/fd", "/dev/stdout", "/dev/stderr"});
}

bool changes_files(std::string_view program) {
  return is_among(program, {"rm", "rmdir", "cp", "mv", "ln", "touch", "chmod", "chown", "tee",
                            "install", "truncate", "shred"});
}

/// Returns the absolute paths that a traced command tests, reads or changes.
Words paths_used_by(const TracedCommand& command) {
  const std::vector<std::string_view> words = split(command.text, ' ');
  const std::string_view program = words.front();
  const bool is_test = is_among(program, {"'['", "[[", "test"});
  // The first operand of these is a pattern, which may begin with a slash.
  const bool has_pattern = is_among(program, {"grep", "sed", "awk"});
  if (!is_test && !has_pattern && !changes_files(program) &&
      !is_among(program, {"cat", "ls", "find", "head", "tail", "stat", "readlink", "wc", "source",
                          ".", "compgen"})) {
    return {};
  }
  Words paths;
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::string path = replace_all(words[index], "'", "");
    const bool follows_file_test =
        is_among(words[index - 1], {"-e", "-f", "-d", "-r", "-w", "-x", "-s", "-c", "-L"});
    if (path.starts_with('/') && (!is_test || follows_file_test) &&
        (!has_pattern || index + 1 == words.size())) {
      paths.push_back(fs::path(path).lexically_normal());
    }
  }
  return paths;
}

void check_errors(const TracedCommand& command, bool is_in_launch) {
  for (const std::string_view line : split(command.output, '\n')) {
    const bool is_of_bash =
        contains(line, ": line ") && line.ends_with("No such file or directory");
    if (line.ends_with("Network is unreachable") || line.ends_with("name resolution") ||
        contains(line, ": /dev/tcp/")) {
      fail<NotCarried>("{}: it reaches for the network: {}", command.location, printable(line));
    }
    if (line.ends_with("Read-only file system") || (is_in_launch && is_of_bash)) {
      fail<NotCarried>("{}: it reaches for a file outside its sandbox: {}", command.location,
                       printable(line));
    }
  }
}

void check_files(const Recording& recording, bool expects_load) {
  const std::size_t of_launch = trace_of_launch(recording).size();
  for (std::size_t index = 0; index < (expects_load ? recording.trace.size() : of_launch);
       ++index) {
    const TracedCommand& command = recording.trace[index];
    check_errors(command, index < of_launch);
    for (const std::string& path : paths_used_by(command)) {
      if (is_users_path(path)) {
        fail<NotCarried>("{}: it reaches for {}, which is outside its sandbox", command.location,
                         printable(path));
      }
      if (index < of_launch && changes_files(split(command.text, ' ').front()) &&
          !is_scratch(recording, path)) {
        fail<NotCarried>("{}: it changes the image with '{}', which the import cannot repeat",
                         command.location, printable(command.text));
      }
    }
  }
  if (const Call* server = last_call_of(recording, Call::Kind::server)) {
    for (const auto& [path, contents] : server->files) {
      if (!is_scratch(recording, path)) {
        fail<NotCarried>("{}: before this line it has written {}, outside its working folders",
                         server->location, printable(path));
      }
    }
  }
}

/// A list of variables that lacks a backslash runs the next name as a command, in any image too.
bool is_slip(const Call& call) {
  return call.kind == Call::Kind::unknown && call.environment.contains(call.argv.front());
}

void check_calls(const Recording& recording, bool expects_load) {
  const Call* server = last_call_of(recording, Call::Kind::server);
  bool has_measured = false;
  for (const Call& call : recording.calls) {
    if (call.kind == Call::Kind::network) {
      fail<NotCarried>("{}: it reaches for the network, with '{}'", call.location, call.describe());
    }
    if (call.kind == Call::Kind::hang) {
      fail<NotCarried>("{}: it hangs in '{}'", call.location, call.describe());
    }
    if (call.kind == Call::Kind::unknown && !has_measured && !is_slip(call)) {
      fail<NotCarried>("{}: it runs '{}', for which the import has no stand-in", call.location,
                       call.describe());
    }
    has_measured = has_measured || call.kind == Call::Kind::load;
    if (!expects_load && &call == server) {
      return;
    }
  }
}

/// Returns the trace up to the command that ended the script, and so without its clean-up.
std::span<const TracedCommand> trace_until_failure(const Recording& recording) {
  const auto last = std::ranges::find_if(recording.trace, [](const TracedCommand& command) {
    return command.text == ": stops-on-error" ||
           (command.text.starts_with("exit ") && command.text != "exit 0");
  });
  return {recording.trace.begin(), last == recording.trace.end() ? last : last + 1};
}

/// The script's own last line says more than one of a library that it calls.
std::string last_location_in(std::span<const TracedCommand> trace, const std::string& script) {
  const auto backwards = trace | std::views::reverse;
  const auto last = std::ranges::find_if(backwards, [&](const TracedCommand& command) {
    return command.location.starts_with(script + ":");
  });
  return last == backwards.end() ? script + ":1" : last->location;
}

std::string last_words_in(std::span<const TracedCommand> trace) {
  constexpr int recent_commands = 6;
  for (const TracedCommand& command :
       trace | std::views::reverse | std::views::take(recent_commands)) {
    if (const std::string_view line = last_line(command.output); !line.empty()) {
      return ", after printing: " + printable(line);
    }
  }
  return "";
}

/// A script without `set -e` goes on after a complaint, and may end long after it.
std::string last_complaint_in(std::span<const TracedCommand> trace) {
  for (const TracedCommand& command : trace | std::views::reverse) {
    const std::string line = printable(last_line(command.output));
    if (contains(to_lower(line), "error") || contains(to_lower(line), "unknown")) {
      return fmt::format("; {} printed: {}", command.location, line);
    }
  }
  return "";
}

/// Every script watches its GPUs' power, and some wait for their memory to be free. A sweep does
/// both.
bool is_monitor(const Call& call) {
  return std::ranges::any_of(call.argv, [](const std::string& word) {
    return is_among(word, {"metric", "--showmemuse"});
  });
}

}  // namespace

bool is_users_path(const std::string& path) {
  if (!path.starts_with('/') || is_among(path, {"/", "/tmp", "/tmp/"}) ||
      is_within_any(path, {"/usr", "/bin", "/lib", "/etc", "/opt", "/proc", "/sys", "/dev",
                           workspace, "/models", "/import"})) {
    return false;
  }
  return is_within_any(path, {"/home", "/root"}) || is_file(path) || is_folder(path);
}

void require_good_conduct(const Recording& recording, const std::string& script,
                          bool expects_load) {
  check_calls(recording, expects_load);
  check_files(recording, expects_load);
  const bool has_server = last_call_of(recording, Call::Kind::server) != nullptr;
  if (!expects_load && has_server) {
    return;
  }
  if (recording.status == killed_status || recording.status == file_limit_status) {
    fail<Hang>("{}: it hangs, and was stopped", last_location_in(recording.trace, script));
  }
  // Once the load has run, a script may well fail for want of results, which stand-ins do not
  // write.
  if (has_server && last_call_of(recording, Call::Kind::load) != nullptr) {
    return;
  }
  const std::span<const TracedCommand> trace = trace_until_failure(recording);
  const std::string location = last_location_in(trace, script);
  if (recording.status != 0) {
    fail<NotCarried>("{}: it exits with {}{}", location, recording.status, last_words_in(trace));
  }
  fail<NotCarried>("{}: it ends without running {}{}", location,
                   has_server ? "benchmark_serving.py or AIPerf" : "an engine",
                   last_complaint_in(trace));
}

void note_questions(const Recording& recording, Launch& launch) {
  const Call* server = last_call_of(recording, Call::Kind::server);
  Words questions;
  for (const Call& call : std::span(recording.calls.data(), server)) {
    if (is_slip(call)) {
      launch.notes.insert(
          fmt::format("{}: it runs the name of the variable {} as a command, which fails",
                      call.location, printable(call.argv.front())));
    }
    if (call.kind == Call::Kind::question && call.is_read && !is_monitor(call)) {
      questions.push_back(call.location);
      launch.notes.insert(
          fmt::format("{}: it reads what '{}' prints, and the tuning follows what it "
                      "does with an invented answer",
                      call.location, call.describe()));
    }
  }
  std::set<std::string> noted;
  for (const TracedCommand& command : trace_of_launch(recording)) {
    if (command.text.starts_with("ulimit ")) {
      launch.notes.insert(fmt::format("{}: '{}' is left to the site's container or Slurm options",
                                      command.location, printable(command.text)));
    }
    for (const std::string& path : paths_used_by(command)) {
      if (!is_scratch(recording, path) && noted.insert(command.location).second) {
        if (is_within(path, "/proc")) {
          questions.push_back(command.location);
        }
        launch.notes.insert(
            fmt::format("{}: it looks at {}, and the tuning follows what it does "
                        "without the real one",
                        command.location, printable(path)));
      }
    }
  }
  launch.machine_question = questions.empty() ? "" : questions.front();
}

}  // namespace infersweep::launchers
