#include "yaml/problems.hpp"

#include <algorithm>
#include <tuple>

#include "core/error.hpp"
#include "core/ranges.hpp"

namespace infersweep {

bool Problems::Problem::operator<(const Problem& other) const {
  return std::tie(file_number, line, text) < std::tie(other.file_number, other.line, other.text);
}

void Problems::enter_file(std::string name) {
  file_ = std::move(name);
  file_number_ = static_cast<int>(std::ranges::find(files_, file_) - files_.begin());
  if (file_number_ == std::ssize(files_)) {
    files_.push_back(file_);
  }
}

void Problems::add(int line, std::string_view message) {
  keep(line, fmt::format("{}: {}", location(line), message));
}

void Problems::add_located(std::string message) {
  keep(0, std::move(message));
}

void Problems::keep(int line, std::string text) {
  ++sightings_;
  // An alias can lead to one mistake many times.
  shown_.insert({file_number_, line, std::move(text)});
  if (shown_.size() > max_shown_) {
    shown_.erase(std::prev(shown_.end()));
  }
}

std::string Problems::location(int line) const {
  return line > 0 ? fmt::format("{}:{}", file_, line) : file_;
}

std::vector<std::string> Problems::lines() const {
  return to_vector(shown_, &Problem::text);
}

void Problems::throw_if_any() const {
  if (shown_.empty()) {
    return;
  }
  if (shown_.size() == 1) {
    throw Error(shown_.begin()->text);
  }
  std::string report = fmt::format("{}{} problems", full() ? "the first " : "", shown_.size());
  for (const Problem& problem : shown_) {
    report += "\n" + problem.text;
  }
  throw Error(report);
}

}  // namespace infersweep
