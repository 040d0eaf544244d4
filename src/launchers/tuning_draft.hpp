#pragma once

// Turns the launches of a script's points into common settings and a few conditional ones.

#include <map>
#include <string>
#include <vector>

#include "launchers/point.hpp"

namespace infersweep::launchers {

struct DraftLayer {
  std::string process;
  std::string when;  ///< It is empty for the process's common settings.
  std::vector<Setting> settings;
};

struct TuningDraft {
  /// It has each process with the condition under which it runs, which is empty for always.
  std::vector<std::pair<std::string, std::string>> processes;

  /// A process's common layer comes before its others. At the script's points, their order
  /// makes no difference.
  std::vector<DraftLayer> layers;
};

/// A point that has no launch gets a refusal, with its failure as the reason.
TuningDraft draft_tuning(Script script);

}  // namespace infersweep::launchers
