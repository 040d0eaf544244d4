#include "platform/clock.hpp"

#include <array>
#include <chrono>
#include <ctime>
#include <thread>

namespace infersweep {

using Seconds = std::chrono::duration<double>;

double monotonic_seconds() {
  return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double unix_seconds() {
  return Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

double thread_cpu_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

std::string format_utc(double unix_time, const char* pattern) {
  const auto whole_seconds = static_cast<std::time_t>(unix_time);
  std::tm fields{};
  gmtime_r(&whole_seconds, &fields);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &fields)};
}

void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(Seconds(seconds));
}

}  // namespace infersweep
