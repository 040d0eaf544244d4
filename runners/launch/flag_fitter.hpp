#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "plan/flag_fit.hpp"
#include "runners/launch/process_command.hpp"
#include "runners/launch/setup.hpp"

namespace infersweep::runners {

// Only an engine's very container, after its set-up commands, can tell which flags it takes. So a
// fixed script for sh prints the engine's help there, and then waits for the worker to say which of
// its arguments make the argv. No shell ever reads those arguments as code.

inline constexpr const char* api_key_variable = "INFERSWEEP_API_KEY";
inline constexpr const char* key_flag_variable = "INFERSWEEP_KEY_FLAG";
inline constexpr const char* preload_variable = "INFERSWEEP_PRELOAD";

/// This shell script runs its arguments, followed by the key's flag and the key if there is a flag.
/// It adds our library to those that the image preloads, which may well bear on speed.
inline constexpr const char* restricted_exec = R"sh([ ! -f "$INFERSWEEP_PRELOAD" ] ||
  export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$INFERSWEEP_PRELOAD"
exec "$@" ${INFERSWEEP_KEY_FLAG:+"$INFERSWEEP_KEY_FLAG" "$INFERSWEEP_API_KEY"})sh";

struct HelpAnswer {
  std::string text;
  int exit_code = 0;
};

/// The worker's side of that script. They talk through two files, which both can reach.
class HeldStart {
 public:
  /// Makes the files, whose paths begin with `record`.
  explicit HeldStart(const std::filesystem::path& record);

  /// Returns a command that runs `help`, if any, and then becomes the chosen words of `candidates`.
  [[nodiscard]] Argv command(const Argv& help, const Argv& candidates) const;

  /// Returns nothing until the script has got that far.
  [[nodiscard]] std::optional<HelpAnswer> answer() const;

  void release(const std::vector<bool>& chosen) const;

  /// Call this once the script has read the choice, or has ended.
  void remove_files() const;

 private:
  std::filesystem::path help_file_;
  std::filesystem::path choice_file_;
};

/// Takes one process from its planned flags to those that its engine's version accepts. An engine
/// takes many seconds to print its help, so a sweep asks each just once.
class FlagFitter {
 public:
  /// The words of `starter` go before the fitted argv, and not before the help.
  FlagFitter(const Launch& launch, plan::PlannedProcess planned, const StartedProcess& process,
             const Survey& node, Argv starter);
  FlagFitter(const FlagFitter&) = delete;
  FlagFitter& operator=(const FlagFitter&) = delete;
  ~FlagFitter() { start_.remove_files(); }

  /// Returns what to start in place of the process's argv. It holds the engine until release().
  [[nodiscard]] Argv command(const plan::Endpoints& endpoints) const;

  /// Returns false while the help has not come. Then it rewrites both argvs, and notes the changes
  /// in `process`. Throws a ClassedError for a flag that the engine lacks and that has no fallback.
  bool fit(plan::PlannedProcess& planned, StartedProcess& process,
           const plan::Endpoints& endpoints);

  /// Lets the engine start. It must have been fitted.
  void release() const { start_.release(chosen_); }

 private:
  [[nodiscard]] Argv resolve(const std::vector<plan::Text>& words,
                             const plan::Endpoints& endpoints) const;

  plan::PlannedProcess planned_;
  Argv starter_;
  std::string folder_;
  std::string scratch_;
  HeldStart start_;
  std::filesystem::path cache_file_;
  std::string cached_help_;
  std::vector<bool> chosen_;  ///< It is empty until the process is fitted.
};

}  // namespace infersweep::runners
