#pragma once

#include <string>
#include <vector>

#include "launchers/recording.hpp"
#include "platform/files.hpp"

namespace infersweep::launchers {

/// The image's own search paths have this value in the sandbox, which shows who extends them.
inline constexpr std::string_view paths_of_image = "/import/paths-of-image";

/// These are the answers that a script gets to its questions.
enum class Scene {
  usual,
  other_machine,   ///< It has twice the cores and memory, another name, another day, and Slurm.
  failing_checks,  ///< Python and pip say that the image lacks whatever they are asked about.
};

bool has_stand_in(std::string_view program);

/// Runs a checkout's scripts under bubblewrap. A script has no network and none of our variables.
/// It can read the system's programs and the checkout, less its hidden entries, and writes only to
/// memory. Stand-ins take the place of engines, load clients, installers and GPU tools.
class Sandbox {
 public:
  /// Throws, saying what to install or allow, if no sandbox can be made here.
  Sandbox(fs::path checkout, double seconds);

  /// `script` is a path within the checkout. Any thread may call this.
  [[nodiscard]] Recording run(const std::string& script, Environment environment,
                              const std::string& hardware, Scene scene) const;

  [[nodiscard]] const fs::path& checkout() const { return checkout_; }
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  void make_stand_ins() const;
  void make_invented_files() const;
  void copy_top_files() const;

  fs::path checkout_;
  double seconds_;
  TemporaryFolder folder_;
  Words walls_;  ///< These are the first words of every command.
};

}  // namespace infersweep::launchers
