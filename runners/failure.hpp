#pragma once

#include <string>

#include "core/error.hpp"

namespace infersweep::runners {

struct Failure {
  enum class Class { config, allocation, set_up, start_up, out_of_memory, load, validity };

  Class kind = Class::config;
  std::string reason;
  bool transient = false;  ///< The same job may well succeed if it is tried again.
};

/// Returns a name such as "set-up" or "out-of-memory".
const char* name_of(Failure::Class kind);

class ClassedError : public Error {
 public:
  explicit ClassedError(const Failure& failure)
      : Error(failure.reason), kind_(failure.kind), transient_(failure.transient) {}

  [[nodiscard]] Failure failure() const { return {kind_, what(), transient_}; }

 private:
  Failure::Class kind_;
  bool transient_;
};

/// Gives the failure the error's own class if it has one, or else `usual`.
Failure failure_of(const std::exception& error, Failure::Class usual);

}  // namespace infersweep::runners
