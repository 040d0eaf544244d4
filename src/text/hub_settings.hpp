#pragma once

#include <filesystem>
#include <string>

namespace infersweep::text {

struct HubSettings {
  std::string endpoint;  ///< With no trailing slash.
  std::string token;
  std::filesystem::path cache;
  bool offline = false;

  /// Reads the variables of the `huggingface_hub` library, with its defaults.
  static HubSettings from_environment();
};

}  // namespace infersweep::text
