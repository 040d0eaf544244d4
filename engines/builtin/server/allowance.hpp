#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace infersweep::server {

/// Something of which all clients together may hold only so much. Any thread may claim some.
class Allowance {
 public:
  explicit Allowance(std::size_t limit) : limit_(limit) {}

  [[nodiscard]] std::size_t limit() const { return limit_; }

 private:
  friend class Claim;

  std::size_t limit_;
  std::shared_ptr<std::atomic<std::size_t>> held_ = std::make_shared<std::atomic<std::size_t>>(0);
};

/// One client's part of an Allowance, which it may outlive. It starts with nothing.
class Claim {
 public:
  explicit Claim(Allowance allowance) : allowance_(std::move(allowance)) {}
  Claim(Claim&& other) noexcept;
  Claim& operator=(Claim&&) = delete;
  ~Claim() { release(); }

  /// Returns false, and changes nothing, if that would pass the limit. The only holder may pass it,
  /// so that whatever is refused can succeed later.
  [[nodiscard]] bool grow_to(std::size_t amount);

  void release();

 private:
  Allowance allowance_;
  std::size_t amount_ = 0;
};

}  // namespace infersweep::server
