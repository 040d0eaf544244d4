#pragma once

// GPU modules compile their own copy of this, so it uses nothing else from base.

#include <string>
#include <vector>

namespace infersweep {

/// A library loaded at run time. It is never unloaded, since drivers leave threads and exit
/// handlers behind. Failures throw std::runtime_error with the system's reason.
class SharedLibrary {
 public:
  /// Libraries that are loaded later may use the symbols of one that is `global`.
  enum class Scope { local, global };

  /// Loads the first of these names or paths that works.
  explicit SharedLibrary(const std::vector<std::string>& candidates, Scope scope = Scope::local);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Returns null if the library has no such symbol.
  [[nodiscard]] void* find(const char* symbol) const;

  template <class Pointer>
  [[nodiscard]] Pointer require(const char* symbol) const {
    return reinterpret_cast<Pointer>(find_or_throw(symbol));
  }

 private:
  [[nodiscard]] void* find_or_throw(const char* symbol) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace infersweep
