#include "launchers/script_conduct.hpp"

#include <algorithm>
#include <ranges>
#include <span>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "launchers/trace.hpp"

namespace infersweep::launchers {
namespace {

// A shell gives these statuses to a script that ran out of time, or of room for its trace.
constexpr int killed_status = 137;
constexpr int file_limit_status = 153;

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
                       printable(line.starts_with("sed:") ? std::string_view(command.text) : line));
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
      const FileUse use = file_use_of(command);
      if (use != FileUse::tests && is_users_path(path) && !is_download(recording, path)) {
        fail<NotCarried>("{}: it reaches for {}, which is outside its sandbox", command.location,
                         printable(path));
      }
      if (index < of_launch && use == FileUse::may_change && !is_scratch(recording, path)) {
        fail<NotCarried>("{}: it may change the image with '{}', which the import cannot repeat",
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
    if (call.kind == Call::Kind::unknown && call.argv.front().ends_with('\r')) {
      fail<NotCarried>("{}: its lines end as on Windows, and bash cannot run that", call.location);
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

}  // namespace

void require_good_conduct(const Recording& recording, const std::string& script,
                          bool expects_load) {
  check_calls(recording, expects_load);
  check_files(recording, expects_load);
  const bool has_server = last_call_of(recording, Call::Kind::server) != nullptr;
  if (!expects_load && has_server) {
    return;
  }
  if (recording.status == killed_status || recording.status == file_limit_status) {
    fail<Hang>("{}: it hangs, and was stopped at the --timeout",
               last_location_in(recording.trace, script));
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

}  // namespace infersweep::launchers
