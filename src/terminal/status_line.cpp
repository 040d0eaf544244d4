#include "terminal/status_line.hpp"

#include <cstdio>
#include <string>

#include "core/utf8.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"
#include "platform/standard_streams.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep {
namespace {

constexpr double redraw_seconds = 0.2;

}  // namespace

StatusLine::StatusLine(double log_interval_seconds)
    : on_terminal_(is_terminal(stderr) && environment_variable("TERM") != "dumb"),
      interval_seconds_(on_terminal_ ? redraw_seconds : log_interval_seconds),
      next_draw_(monotonic_seconds() + interval_seconds_) {}

StatusLine::~StatusLine() {
  erase();
}

bool StatusLine::due() const {
  return monotonic_seconds() >= next_draw_;
}

void StatusLine::show(std::string_view text) {
  if (!due()) {
    return;
  }
  next_draw_ = monotonic_seconds() + interval_seconds_;
  if (on_terminal_) {
    // A line that wrapped could not be redrawn. Four columns are left for "..." and the cursor.
    write_diagnostic("\r" + printable(text, terminal_columns() - 4) + "\033[K");
    drawn_ = true;
  } else {
    print(printable(text));
  }
}

void StatusLine::print(std::string_view text) {
  erase();
  write_diagnostic(std::string(text) + "\n");
}

void StatusLine::erase() {
  if (drawn_) {
    std::fputs("\r\033[K", stderr);
    drawn_ = false;
  }
}

}  // namespace infersweep
