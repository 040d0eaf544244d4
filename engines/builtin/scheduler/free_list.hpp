#pragma once

#include <cstdint>
#include <vector>

namespace infersweep::scheduler {

/// Hands out the numbers from 0 to `size - 1`. It reuses a returned number before it takes a new
/// one, so memory that the numbers stand for is touched only when it is needed.
class FreeList {
 public:
  explicit FreeList(int size) : size_(size) {}

  [[nodiscard]] int used() const { return touched_ - static_cast<int>(returned_.size()); }
  [[nodiscard]] int available() const { return size_ - used(); }

  /// A number must be available.
  std::int32_t take() {
    if (returned_.empty()) {
      return touched_++;
    }
    const std::int32_t number = returned_.back();
    returned_.pop_back();
    return number;
  }

  void give_back(std::int32_t number) { returned_.push_back(number); }

 private:
  int size_;
  int touched_ = 0;
  std::vector<std::int32_t> returned_;
};

}  // namespace infersweep::scheduler
