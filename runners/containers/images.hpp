#pragma once

#include <string>

#include "runners/site/settings.hpp"

namespace infersweep::runners {

struct Image {
  std::string handle;  ///< The runtime gets this id or file, which no later pull can move.
  std::string digest;  ///< It is the "sha256:..." of the registry's manifest, or else of the image.

  /// The image may name a start-up file for bash in BASH_ENV, and then has /bin/sh too.
  bool may_have_start_up_file = false;
};

/// Pulls the image unless this machine has it. An interrupt ends it. Throws ClassedError.
Image fetch_image(const ContainerSettings& container, const std::string& name);

/// Throws unless the runtime's program is here and, for Docker, its daemon answers.
void check_runtime(const ContainerSettings& container, bool will_run_here);

}  // namespace infersweep::runners
