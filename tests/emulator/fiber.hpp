#pragma once

#include <cstddef>

namespace infersweep::emulator {

/// A stack on which a function runs until it yields.
class Fiber {
 public:
  static constexpr int most_fibers = 1024;

  /// Takes one of the process's `most_fibers` stacks for good.
  Fiber();

  /// Abandons whatever ran before. `body` starts at the next resume(), and must not throw.
  void reset(void (*body)());

  /// Only while a FiberRun exists.
  void resume();

  /// From inside the body: returns from resume().
  void yield();

  [[nodiscard]] bool finished() const { return finished_; }

 private:
  struct Entry;

  std::byte* stack_;
  void (*body_)() = nullptr;
  bool finished_ = true;
  void* context_ = nullptr;
  void* caller_ = nullptr;
};

/// Tells ASan that the thread is on the fibers' stacks, taken as one, until this ends. Announcing
/// each switch would take a third of the emulator's time. Nothing may throw meanwhile.
class FiberRun {
 public:
  FiberRun();
  FiberRun(const FiberRun&) = delete;
  FiberRun& operator=(const FiberRun&) = delete;
  ~FiberRun();

 private:
  void* fake_stack_ = nullptr;
  const void* own_stack_ = nullptr;
  std::size_t own_stack_bytes_ = 0;
};

}  // namespace infersweep::emulator
