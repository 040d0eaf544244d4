#include "matrix/problems.hpp"

#include <tuple>

#include "base/error.hpp"

namespace infersweep::matrix {

bool Problems::Problem::operator<(const Problem& other) const {
  return std::tie(file_number, line, text) < std::tie(other.file_number, other.line, other.text);
}

void Problems::enter_file(std::string name) {
  file_ = std::move(name);
  ++file_number_;
}

void Problems::add(int line, std::string_view message) {
  keep(line, fmt::format("{}: {}", location(line), message));
}

void Problems::add_located(std::string message) {
  keep(0, std::move(message));
}

void Problems::keep(int line, std::string text) {
  // An alias can lead to one mistake many times.
  if (shown_.insert({file_number_, line, std::move(text)}).second) {
    ++count_;
  }
  if (shown_.size() > max_shown) {
    shown_.erase(std::prev(shown_.end()));
  }
}

std::string Problems::location(int line) const {
  return line > 0 ? fmt::format("{}:{}", file_, line) : file_;
}

void Problems::throw_if_any() const {
  if (count_ == 0) {
    return;
  }
  if (count_ == 1) {
    throw Error(shown_.begin()->text);
  }
  std::string report = fmt::format("{} problems", count_);
  if (count_ > shown_.size()) {
    report += fmt::format(", of which these are the first {}", shown_.size());
  }
  for (const Problem& problem : shown_) {
    report += "\n" + problem.text;
  }
  throw Error(report);
}

}  // namespace infersweep::matrix
