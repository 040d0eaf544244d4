#pragma once

// Fits a process's planned flags to the version of the engine that is really there.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "plan/launch_plan.hpp"

namespace infersweep::plan {

/// A flag's fallback may be one of these, or another flag.
inline constexpr std::string_view omit_fallback = "omit";
inline constexpr std::string_view keep_fallback = "keep";

struct FlagFit {
  /// It says for each word of candidate_words() whether the engine gets it.
  std::vector<bool> chosen;

  /// This version lacks these flags. Each has what takes its place, or "" if nothing does.
  std::map<std::string, std::string> changes;

  /// It lacks these flags, and they have no fallback. Nothing may be launched with them.
  std::vector<std::string> unknown;

  /// Its help lacks these flags as they are written, but some parsers take them: short flags,
  /// abbreviations, and names with '_' for '-'. They are passed on for the engine to judge.
  std::vector<std::string> doubtful;

  /// If the text names no planned flag, it is not the engine's help, and the plan stays as it is.
  bool is_checked = false;
};

/// Returns the planned argv, with each flag followed by those that may replace it.
std::vector<Text> candidate_words(const PlannedProcess& process);

FlagFit fit_flags(const PlannedProcess& process, std::string_view help);

std::vector<Text> fitted_argv(const PlannedProcess& process, const FlagFit& fit);

/// Returns a text such as "this version has no --a, so it is left out".
std::string describe_change(const std::string& flag, const std::string& replacement);

/// Returns a text such as "--a (did you mean '--b'?), --c".
std::string describe_unknown(const FlagFit& fit, std::string_view help);

}  // namespace infersweep::plan
