#include "sweep/diagnosis.hpp"

#include <algorithm>
#include <span>

#include "base/strings.hpp"
#include "base/utf8.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

/// From PyTorch, CUDA, HIP, cuBLAS, C++, Python, the kernel, vLLM, SGLang and our own engine.
constexpr std::array memory_signs = {"out of memory",
                                     "outofmemory",
                                     "out_of_memory",
                                     "status_alloc_failed",
                                     "std::bad_alloc",
                                     "memoryerror",
                                     "cannot allocate memory",
                                     "oom-kill",
                                     "oom_kill",
                                     "no available memory",
                                     "than the available kv cache memory",
                                     "not enough memory",
                                     "too large for memory"};

/// Engines that are doing well also advise on what to do "if you run out of memory".
constexpr std::array advice_signs = {" if ",     " avoid",     " prevent",  " may be",
                                     " may run", " may cause", " may lead", " might "};

constexpr std::array taken_port_signs = {"address already in use", "eaddrinuse"};

bool has_any(std::string_view text, std::span<const char* const> signs) {
  return std::ranges::any_of(signs, [&](const char* sign) { return contains(text, sign); });
}

bool reports_no_memory(std::string_view line) {
  const std::string lower = " " + to_lower(line);
  return std::ranges::any_of(memory_signs, [&](const char* sign) {
    const std::size_t place = lower.find(sign);
    return place != std::string::npos && !has_any(lower.substr(0, place), advice_signs);
  });
}

}  // namespace

runners::Failure diagnose(runners::Failure failure, std::string_view logs) {
  if (failure.kind == Class::allocation || failure.kind == Class::validity || failure.transient) {
    return failure;
  }
  for (const std::string_view line : split(logs, '\n')) {
    if (reports_no_memory(line)) {
      const bool is_said = reports_no_memory(failure.reason);
      return {Class::out_of_memory,
              failure.reason + (is_said ? "" : "; its log has: " + printable(trim(line), 300))};
    }
  }
  failure.transient = failure.kind == Class::start_up && has_any(to_lower(logs), taken_port_signs);
  return failure;
}

}  // namespace infersweep::sweep
