#include "launchers/trace.hpp"

#include <algorithm>
#include <ranges>

#include "core/strings.hpp"
#include "launchers/sandbox.hpp"
#include "platform/files.hpp"

namespace infersweep::launchers {
namespace {

bool is_within_any(std::string_view path, std::initializer_list<std::string_view> folders) {
  return std::ranges::any_of(folders, [&](auto folder) { return is_within(path, folder); });
}

}  // namespace

const Call* last_call_of(const Recording& recording, Call::Kind kind) {
  const auto calls = recording.calls | std::views::reverse;
  const auto found = std::ranges::find(calls, kind, &Call::kind);
  return found == calls.end() ? nullptr : &*found;
}

std::span<const TracedCommand> trace_of_launch(const Recording& recording) {
  const Call* server = last_call_of(recording, Call::Kind::server);
  const auto backwards = recording.trace | std::views::reverse;
  const auto last = std::ranges::find(backwards, server == nullptr ? "" : server->location,
                                      &TracedCommand::location);
  return {recording.trace.begin(), last == backwards.end() ? recording.trace.end() : last.base()};
}

bool is_download(const Recording& recording, const std::string& path) {
  return std::ranges::any_of(recording.calls, [&](const Call& call) {
    return call.kind == Call::Kind::download && path.starts_with(split(call.input, ' ').back());
  });
}

bool is_scratch(const Recording& recording, const std::string& path) {
  return is_download(recording, path) ||
         is_within_any(path, {workspace, "/tmp", "/models", "/import", "/dev/null", "/dev/fd",
                              "/dev/stdout", "/dev/stderr"});
}

FileUse file_use_of(const TracedCommand& command) {
  const std::string program(split(command.text, ' ').front());
  if (is_among(program, {"'['", "[[", "test"})) {
    return FileUse::tests;
  }
  if (is_among(program, {"grep", "sed",  "awk",      "cat", "ls",     "find", "head",
                         "tail", "stat", "readlink", "wc",  "du",     "cut",  "sort",
                         "diff", "cmp",  "ldd",      "jq",  "source", ".",    "compgen"})) {
    return FileUse::reads;
  }
  const bool is_harmless = has_stand_in(program) || program.ends_with("-smi") ||
                           is_among(program, {"echo", "printf", "mkdir", "dirname", "basename",
                                              "realpath", "env", "setsid", "nohup", "timeout",
                                              "stdbuf", "flock", "bash", "sh", "tr", "seq"});
  const bool is_of_system = !contains(program, "=") && (is_file(fs::path("/usr/bin") / program) ||
                                                        is_file(fs::path("/bin") / program));
  return is_of_system && !is_harmless ? FileUse::may_change : FileUse::none;
}

Words paths_used_by(const TracedCommand& command) {
  if (!contains(command.text, "/") || file_use_of(command) == FileUse::none) {
    return {};
  }
  const std::vector<std::string_view> words = split(command.text, ' ');
  const bool is_test = file_use_of(command) == FileUse::tests;
  // The first operand of these is a pattern, which may begin with a slash.
  const bool has_pattern = is_among(words.front(), {"grep", "sed", "awk"});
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

bool is_slip(const Call& call) {
  return call.kind == Call::Kind::unknown && call.environment.contains(call.argv.front());
}

bool is_users_path(const std::string& path) {
  if (!path.starts_with('/') || is_among(path, {"/", "/tmp", "/tmp/"}) ||
      is_within_any(path, {"/usr", "/bin", "/lib", "/etc", "/opt", "/proc", "/sys", "/dev",
                           workspace, "/models", "/import"})) {
    return false;
  }
  return is_within_any(path, {"/home", "/root"}) || is_file(path) || is_folder(path);
}

std::string caller_in(const Recording& recording, const std::string& script,
                      const std::string& location) {
  std::string caller;
  for (const TracedCommand& command : recording.trace) {
    if (command.location == location) {
      return caller;
    }
    if (command.location.starts_with(script + ":")) {
      caller = command.location;
    }
  }
  return "";
}

}  // namespace infersweep::launchers
