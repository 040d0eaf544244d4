#pragma once

#include <cstddef>
#include <cstdint>

#include "core/numbers.hpp"

namespace infersweep::jinja {

/// The most levels to which a template's syntax, or a value, may nest.
inline constexpr int max_nesting = 200;

struct Limits {
  /// A step is one tag, expression or item, or a few bytes of text that are read or written.
  std::int64_t steps = 100'000'000;
  int depth = 1000;  ///< It counts the tags and expressions that are running within each other.
  std::size_t text_bytes = 64 * mebibyte;     ///< It holds for the output and for any one string.
  std::size_t memory_bytes = 256 * mebibyte;  ///< It holds for all that a template keeps at once.
};

/// What one rendering has used. Each method throws an Error that names the limit which it exceeds.
class Budget {
 public:
  explicit Budget(const Limits& limits) : limits_(limits) {}

  void step(std::size_t count = 1) {
    steps_ += static_cast<std::int64_t>(count);
    if (steps_ > limits_.steps) {
      fail_for_steps();
    }
  }

  /// Pays for searching, comparing or copying text.
  void scan(std::size_t bytes) { step(1 + bytes / 64); }

  /// Checks that a string may grow to this size.
  void allow_text(std::size_t bytes) const;

  /// Checks that a list may grow to this size.
  void allow_items(std::size_t count) const;

  /// Counts one more level of depth for as long as it lives.
  class Level {
   public:
    explicit Level(Budget& budget);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --budget_.depth_; }

   private:
    Budget& budget_;
  };

  /// Counts memory for as long as it lives, which must not be longer than its budget.
  class Charge {
   public:
    /// A null budget counts nothing, as befits a template's arguments.
    explicit Charge(Budget* budget, std::size_t bytes = 0);
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

    void add(std::size_t bytes);

   private:
    Budget* budget_;
    std::size_t bytes_ = 0;
  };

 private:
  [[noreturn]] void fail_for_steps() const;
  void allow_memory(std::size_t bytes) const;

  Limits limits_;
  std::int64_t steps_ = 0;
  int depth_ = 0;
  std::size_t memory_ = 0;
};

}  // namespace infersweep::jinja
