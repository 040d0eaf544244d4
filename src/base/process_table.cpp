#include "base/process_table.hpp"

#include <fstream>
#include <sstream>

#include "base/files.hpp"
#include "base/strings.hpp"

namespace infersweep {
namespace {

/// A process whose first thread has ended shows as a zombie while its others run on.
bool has_other_threads(const fs::path& folder) {
  std::error_code error;
  fs::directory_iterator thread(folder / "task", error);
  return !error && thread != fs::directory_iterator() &&
         thread.increment(error) != fs::directory_iterator();
}

}  // namespace

std::vector<LiveProcess> live_processes() {
  std::vector<LiveProcess> processes;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const std::optional<std::int64_t> id = parse_integer(entry->path().filename().native());
    if (!id) {
      continue;
    }
    // The line is "pid (name) state parent group ...", and the name may hold anything.
    std::string line;
    std::getline(std::ifstream(entry->path() / "stat"), line, '\0');
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    LiveProcess process{.id = static_cast<int>(*id)};
    if (fields >> state >> process.parent >> process.group &&
        (state != 'Z' || has_other_threads(entry->path()))) {
      processes.push_back(process);
    }
  }
  return processes;
}

}  // namespace infersweep
