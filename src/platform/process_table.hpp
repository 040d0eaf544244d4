#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace infersweep {

struct LiveProcess {
  int id = 0;
  int parent = 0;
  int group = 0;
  std::string name;        ///< This is the name that `ps` shows, of at most 15 bytes.
  double cpu_seconds = 0;  ///< This includes the time of the children that it has waited for.
};

/// Returns every process that we can see, except those that have ended and wait to be reaped.
std::vector<LiveProcess> live_processes();

/// Returns `roots` and all their descendants.
std::set<int> family_of(std::set<int> roots, const std::vector<LiveProcess>& processes);

/// Returns, for each live thread of the process, the seconds that it has waited for a core while
/// it was ready to run. The result is empty if the kernel does not count them.
std::map<int, double> waits_of_threads(int process);

/// Returns whether the process was started with this "NAME=value", or false if we may not look.
bool has_variable(int process, const std::string& entry);

/// Returns false if the process is in a container that we are not in, or if we may not look.
bool shares_our_mounts(int process);

/// Returns text such as "process 412 (python3)".
std::string describe_process(int process);

/// Sets the name by which `ps` and `pkill` know this process.
void name_this_process(const char* name);

}  // namespace infersweep
