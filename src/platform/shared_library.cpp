#include "platform/shared_library.hpp"

#include <stdexcept>

#include <dlfcn.h>

namespace infersweep {

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates, Scope scope) {
  std::string reason;
  for (const std::string& candidate : candidates) {
    handle_ =
        dlopen(candidate.c_str(), RTLD_NOW | (scope == Scope::global ? RTLD_GLOBAL : RTLD_LOCAL));
    if (handle_ != nullptr) {
      name_ = candidate;
      return;
    }
    // A candidate that exists and is broken says more than one that is absent.
    const std::string error = dlerror();
    if (reason.empty() || !error.starts_with(candidate + ": cannot open")) {
      reason = error;
    }
  }
  throw std::runtime_error(reason);
}

void* SharedLibrary::find(const char* symbol) const {
  return dlsym(handle_, symbol);
}

void* SharedLibrary::find_or_throw(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    throw std::runtime_error(name_ + " has no " + symbol + "; it is probably too old");
  }
  return address;
}

}  // namespace infersweep
