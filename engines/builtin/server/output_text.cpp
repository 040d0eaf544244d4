#include "server/output_text.hpp"

#include <algorithm>

namespace infersweep::server {

std::string OutputText::push(std::string_view bytes, bool is_last, bool may_stop) {
  const std::size_t old_size = held_.size();
  held_ += decoder_.push(bytes);
  if (is_last) {
    held_ += decoder_.finish();
  }
  std::size_t end = std::string::npos;
  for (const std::string& stop : stop_strings_) {
    const std::size_t earliest = old_size - std::min(old_size, stop.size() - 1);
    end = may_stop ? std::min(end, held_.find(stop, earliest)) : end;
  }
  stopped_ = end != std::string::npos;
  if (!stopped_ && !is_last) {
    end = start_of_possible_stop();
  }
  std::string released = held_.substr(0, end);
  held_.erase(0, end);
  return released;
}

std::size_t OutputText::start_of_possible_stop() const {
  for (std::size_t start = 0; start < held_.size(); ++start) {
    const std::string_view ending = std::string_view(held_).substr(start);
    if (std::ranges::any_of(stop_strings_,
                            [&](const std::string& stop) { return stop.starts_with(ending); })) {
      return start;
    }
  }
  return held_.size();
}

}  // namespace infersweep::server
