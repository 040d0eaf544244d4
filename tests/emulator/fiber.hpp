#pragma once

#include <cstddef>
#include <memory>

namespace infersweep::emulator {

/// A stack on which a function runs until it yields. Switches are announced to ASan.
class Fiber {
 public:
  Fiber();

  /// Abandons whatever ran before. `body` starts at the next resume(), and must not throw.
  void reset(void (*body)());

  void resume();

  /// From inside the body: returns from resume().
  void yield();

  [[nodiscard]] bool finished() const { return finished_; }

 private:
  struct Entry;

  void arrive(void* caller);

  std::unique_ptr<std::byte[]> stack_;
  void (*body_)() = nullptr;
  bool finished_ = true;
  void* context_ = nullptr;
  void* caller_ = nullptr;
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
};

}  // namespace infersweep::emulator
