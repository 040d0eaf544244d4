#include "diagnosis/error_watch.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/log_signs.hpp"
#include "platform/files.hpp"
#include "platform/log_file.hpp"

namespace infersweep::sweep {
namespace {

/// An engine that has written this many lines after an error has outlived it.
constexpr std::size_t kept_lines = 10;

constexpr std::uint64_t most_read_bytes = 16 << 10;

/// Our own probes cause the lines about requests, and a process that waits for a dead one says so
/// again and again.
bool is_idle_talk(std::string_view line) {
  return trim(line).empty() || contains(line, "GET /") || contains(line, "POST /") ||
         contains(to_lower(line), "waiting for") ||
         contains(line, "No available shared memory broadcast block");
}

/// PyTorch, glog and sanitizers print the native stack after an error.
bool is_stack_frame(std::string_view line) {
  return contains(line, "frame #") || trim(line).starts_with('@') || trim(line).starts_with('#');
}

}  // namespace

void ErrorWatch::read(const std::filesystem::path& log, double now) {
  Log& state = logs_[log];
  const std::uint64_t size = is_file(log) ? std::filesystem::file_size(log) : 0;
  if (size <= state.bytes_read) {
    return;
  }
  const std::string added = read_log_tail(log, std::min(size - state.bytes_read, most_read_bytes));
  state.bytes_read = size;
  // A progress bar draws itself again after a carriage return, and each drawing counts as a line.
  const std::string lines = replace_all(added, "\r", "\n");
  for (const std::string_view line : split(lines, '\n')) {
    if (is_idle_talk(line)) {
      continue;
    }
    last_growth_ = now;
    if (!is_stack_frame(line)) {
      state.last_lines.emplace_back(line);
    }
    if (state.last_lines.size() > kept_lines) {
      state.last_lines.pop_front();
    }
  }
}

std::string ErrorWatch::last_error() const {
  for (const auto& [path, log] : logs_) {
    const auto error = std::ranges::find_if(log.last_lines, reports_error);
    if (error != log.last_lines.end()) {
      return printable(trim(*error), 300);
    }
  }
  return "";
}

}  // namespace infersweep::sweep
