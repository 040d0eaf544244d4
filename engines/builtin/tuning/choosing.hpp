#pragma once

#include <functional>

#include "platform/files.hpp"
#include "tuning/model_problems.hpp"

namespace infersweep::tuning {

struct Settings {
  /// This text differs wherever another chip, driver, library or build might choose otherwise.
  std::string identity;

  /// With the paths of a request and a journal added, this command runs measure_candidates.
  std::vector<std::string> child;

  /// If set, this file's choices go before the measured ones.
  fs::path pinned;

  std::function<void(std::string_view)> log;
};

struct Chosen {
  kernels::KernelChoices choices;
  std::vector<std::string> fallbacks;  ///< Each says why a candidate or a pin was passed over.
};

/// Chooses from the user's cache of measurements, after a child process has added any that it
/// lacks. It throws if no candidate for some problem is right.
Chosen choose_kernels(const std::vector<Request>& requests, const Settings& settings);

}  // namespace infersweep::tuning
