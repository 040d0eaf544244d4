#pragma once

#include <map>
#include <span>

#include "support/fixtures.hpp"

namespace infersweep::testing {

/// A copy of a fixture that has one safetensors file, whose tensors a test may change.
class EditedCheckpoint {
 public:
  struct Tensor {
    std::string dtype;
    std::vector<std::int64_t> shape;
    std::string bytes;
  };

  explicit EditedCheckpoint(const std::string& fixture_name);

  void set_floats(const std::string& name, std::vector<std::int64_t> shape,
                  std::span<const float> values);
  void set_scalar(const std::string& name, float value) { set_floats(name, {}, {&value, 1}); }

  /// Writes `tensors` out, and returns the model's folder.
  [[nodiscard]] fs::path save() const;

  std::map<std::string, Tensor> tensors;

 private:
  TempFolder scratch_;
  fs::path folder_;
};

}  // namespace infersweep::testing
