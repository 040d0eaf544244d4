#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "launchers/sandbox.hpp"

namespace infersweep::launchers {

struct RowOutcome {
  enum class Kind {
    imported,
    not_carried,
    needs_none,  ///< It names an srt-slurm recipe, or has nothing that a script would launch.
  };

  std::size_t row = 0;
  std::string title;
  Kind kind = Kind::imported;
  std::string script;
  std::string
      reason;  ///< It says why the row is not carried over. It begins with any "script:line".
};

struct ImportedTuning {
  std::string name;
  std::string text;
  std::set<std::string> notes;
};

struct Import {
  std::vector<RowOutcome> rows;
  std::vector<ImportedTuning> tunings;
};

/// It is told how many scripts are done, and of how many. Only one thread calls it at a time.
using ImportProgress = std::function<void(std::size_t done, std::size_t scripts)>;

/// Records each job's script, makes a tuning of each, and checks every point's plan against its
/// recording. A point that fails any of that is refused by its tuning. It writes no file of the
/// user's.
Import import_scripts(const std::vector<Job>& jobs, const Sandbox& sandbox, int threads,
                      const ImportProgress& progress);

}  // namespace infersweep::launchers
