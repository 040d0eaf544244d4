#include "jinja/budget.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "jinja/value.hpp"

namespace infersweep::jinja {

void Budget::fail_for_steps() const {
  fail("the template takes more than {} steps", limits_.steps);
}

void Budget::allow_memory(std::size_t bytes) const {
  if (bytes > limits_.memory_bytes - memory_) {
    fail("the template needs more than {} of memory", format_bytes(limits_.memory_bytes));
  }
}

void Budget::allow_text(std::size_t bytes) const {
  if (bytes > limits_.text_bytes) {
    fail("the template writes a text of more than {}", format_bytes(limits_.text_bytes));
  }
}

void Budget::allow_items(std::size_t count) const {
  allow_memory(std::min(count, limits_.memory_bytes) * sizeof(Value));
}

Budget::Level::Level(Budget& budget) : budget_(budget) {
  budget.step();
  if (budget.depth_ >= budget.limits_.depth) {
    fail("the template recurses more than {} levels deep", budget.limits_.depth);
  }
  ++budget.depth_;
}

Budget::Charge::Charge(Budget* budget, std::size_t bytes) : budget_(budget) {
  add(bytes);
}

Budget::Charge::~Charge() {
  if (budget_ != nullptr) {
    budget_->memory_ -= bytes_;
  }
}

void Budget::Charge::add(std::size_t bytes) {
  if (budget_ != nullptr) {
    budget_->scan(bytes);
    budget_->allow_memory(bytes);
    budget_->memory_ += bytes;
    bytes_ += bytes;
  }
}

}  // namespace infersweep::jinja
