#pragma once

#include <string>
#include <vector>

#include "check/agreement.hpp"
#include "emulator/runtime.hpp"
#include "gpu/gpu_device.hpp"
#include "support/catch.hpp"

namespace infersweep::testing {

inline const std::vector<std::string> tile_flavours = {"mma",  "mfma16",     "mfma32",
                                                       "wmma", "portable32", "portable64"};

inline std::unique_ptr<kernels::Device> emulated_gpu(const emulator::Chip& chip,
                                                     emulator::Behaviour& behaviour) {
  return kernels::gpu::make_device(emulator::make_runtime(chip, behaviour));
}

inline bool is_dense_model(std::string_view name) {
  return name.starts_with("tiny model");
}

/// Gathers the names and errors of the checks that fail.
struct Failures {
  std::vector<std::string> names;
  int checks = 0;

  void check_none() const {
    INFO(join(names, "\n"));
    CHECK(names.empty());
  }

  check::OnAgreement report() {
    return [this](const check::Agreement& agreement) {
      ++checks;
      if (!agreement.passed()) {
        names.push_back(agreement.name + ": " + std::to_string(agreement.error) +
                        agreement.failure);
      }
    };
  }
};

}  // namespace infersweep::testing
