#include "base/status_line.hpp"

#include <cstdio>
#include <string>

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/diagnostics.hpp"
#include "base/machine.hpp"
#include "base/utf8.hpp"

namespace infersweep {
namespace {

constexpr double redraw_seconds = 0.2;

std::size_t terminal_columns() {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 4;
  return known ? size.ws_col : 80;
}

}  // namespace

StatusLine::StatusLine(double log_interval_seconds)
    : on_terminal_(isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb"),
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
