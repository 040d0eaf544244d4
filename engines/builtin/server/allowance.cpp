#include "server/allowance.hpp"

#include <utility>

namespace infersweep::server {

Claim::Claim(Claim&& other) noexcept
    : allowance_(std::move(other.allowance_)), amount_(std::exchange(other.amount_, 0)) {}

bool Claim::grow_to(std::size_t amount) {
  if (amount <= amount_) {
    return true;
  }
  std::atomic<std::size_t>& held = *allowance_.held_;
  std::size_t before = held.load();
  std::size_t of_others = 0;
  do {
    of_others = before - amount_;
    if (of_others > 0 && of_others + amount > allowance_.limit_) {
      return false;
    }
  } while (!held.compare_exchange_weak(before, of_others + amount));
  amount_ = amount;
  return true;
}

void Claim::release() {
  if (amount_ > 0) {
    allowance_.held_->fetch_sub(std::exchange(amount_, 0));
  }
}

}  // namespace infersweep::server
