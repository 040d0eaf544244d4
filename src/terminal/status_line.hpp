#pragma once

#include <string_view>

namespace infersweep {

/// Progress on standard error. A terminal gets one line that is redrawn in place; a pipe or a file
/// gets an ordinary line every `log_interval_seconds`.
class StatusLine {
 public:
  explicit StatusLine(double log_interval_seconds = 30);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  /// Returns whether show() would draw now, which saves composing text that nobody would see.
  [[nodiscard]] bool due() const;

  void show(std::string_view text);

  /// Prints a line that stays.
  void print(std::string_view text);

  /// Removes the progress, ahead of other output.
  void erase();

 private:
  bool on_terminal_;
  double interval_seconds_;
  double next_draw_;
  bool drawn_ = false;
};

}  // namespace infersweep
