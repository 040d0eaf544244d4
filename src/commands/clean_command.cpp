#include "commands/commands.hpp"
#include "core/error.hpp"
#include "platform/files.hpp"
#include "runners/ledger.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {

int clean(const CleanFlags& flags) {
  constexpr int depth = 3;
  runners::Released released;
  for (const fs::path& folder :
       flags.folders.empty() ? std::vector<fs::path>{"."} : flags.folders) {
    if (!is_folder(folder)) {
      fail("there is no folder {}", folder.string());
    }
    for (const fs::path& ledger : runners::find_ledgers(folder, depth)) {
      // A link may lead to one that is gone by now.
      if (is_folder(ledger) && !runners::clean_ledger(ledger, released)) {
        print_diagnostic("A sweep is still running in {}, and is left alone\n",
                         ledger.parent_path().parent_path().string());
      }
    }
  }
  for (const std::string& line : released.done) {
    fmt::print("{}\n", line);
  }
  for (const std::string& problem : released.problems) {
    print_diagnostic("error: {}\n", problem);
  }
  if (released.done.empty() && released.problems.empty()) {
    print_diagnostic("Nothing was left behind\n");
  }
  return released.problems.empty() ? 0 : exit_failure;
}

}  // namespace infersweep::cli
