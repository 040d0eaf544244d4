#include "platform/process_table.hpp"

#include <fstream>

#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

/// A process whose first thread has ended shows as a zombie while its others run on.
bool has_other_threads(const fs::path& folder) {
  std::error_code error;
  fs::directory_iterator thread(folder / "task", error);
  return !error && thread != fs::directory_iterator() &&
         thread.increment(error) != fs::directory_iterator();
}

std::optional<LiveProcess> read_process(int id) {
  // The line is "pid (name) state parent group ...", and the name may hold anything.
  const fs::path folder = fmt::format("/proc/{}", id);
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line, '\0');
  const std::size_t name_start = line.find('(') + 1;
  const std::size_t name_end = line.rfind(") ");
  if (name_end == std::string::npos) {
    return std::nullopt;
  }
  constexpr std::size_t first_time = 11;  // User and system ticks, its own and its children's.
  constexpr std::size_t times = 4;
  const auto fields = split(std::string_view(line).substr(name_end + 2), ' ');
  if (fields.size() < first_time + times || (fields[0] == "Z" && !has_other_threads(folder))) {
    return std::nullopt;
  }
  const auto number = [&](std::size_t field) { return parse_integer(fields[field]).value_or(0); };
  std::int64_t ticks = 0;
  for (std::size_t field = first_time; field < first_time + times; ++field) {
    ticks += number(field);
  }
  return LiveProcess{id, static_cast<int>(number(1)), static_cast<int>(number(2)),
                     line.substr(name_start, name_end - name_start),
                     static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK))};
}

}  // namespace

std::vector<LiveProcess> live_processes() {
  std::vector<LiveProcess> processes;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const std::optional<std::int64_t> id = parse_integer(entry->path().filename().native());
    if (auto process = id ? read_process(static_cast<int>(*id)) : std::nullopt) {
      processes.push_back(std::move(*process));
    }
  }
  return processes;
}

std::set<int> family_of(std::set<int> roots, const std::vector<LiveProcess>& processes) {
  for (std::size_t known = 0; known < roots.size();) {
    known = roots.size();
    for (const LiveProcess& process : processes) {
      if (roots.contains(process.parent)) {
        roots.insert(process.id);
      }
    }
  }
  return roots;
}

std::map<int, double> waits_of_threads(int process) {
  std::map<int, double> waits;
  for (const fs::path& thread : list_folder(fmt::format("/proc/{}/task", process))) {
    double running_nanoseconds = 0;
    double waiting_nanoseconds = 0;
    if (std::ifstream(thread / "schedstat") >> running_nanoseconds >> waiting_nanoseconds) {
      const auto id = static_cast<int>(parse_integer(thread.filename().native()).value_or(0));
      waits[id] = waiting_nanoseconds / 1e9;
    }
  }
  return waits;
}

bool has_variable(int process, const std::string& entry) {
  std::ifstream entries(fmt::format("/proc/{}/environ", process));
  for (std::string each; std::getline(entries, each, '\0');) {
    if (each == entry) {
      return true;
    }
  }
  return false;
}

bool shares_our_mounts(int process) {
  std::error_code hidden;
  return fs::equivalent(fmt::format("/proc/{}/ns/mnt", process), "/proc/self/ns/mnt", hidden);
}

std::string describe_process(int process) {
  const std::optional<LiveProcess> known = read_process(process);
  return fmt::format("process {}{}", process, known ? " (" + printable(known->name) + ")" : "");
}

void name_this_process(const char* name) {
  prctl(PR_SET_NAME, name);
}

}  // namespace infersweep
