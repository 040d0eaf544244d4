#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "core/numbers.hpp"

namespace infersweep::load {

/// Splits a stream of server-sent events, however the transport has cut it. Comments are dropped.
class SseParser {
 public:
  static constexpr std::size_t max_event_bytes = 16 * mebibyte;

  /// An error is an event of that type, or has an `error` field in place of `data`.
  using OnEvent = std::function<void(std::string_view data, bool is_error)>;

  void feed(std::string_view bytes, const OnEvent& on_event);

  /// Delivers a last event whose lines are whole but that lacks the blank line after it.
  void finish(const OnEvent& on_event);

 private:
  void take_line(std::string_view line, const OnEvent& on_event);

  std::string partial_line_;
  std::string data_;
  bool is_error_ = false;
  bool after_carriage_return_ = false;
  bool at_start_ = true;
};

}  // namespace infersweep::load
