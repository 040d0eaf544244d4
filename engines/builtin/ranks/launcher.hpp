#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "link/heartbeat.hpp"
#include "platform/process.hpp"

namespace infersweep::ranks {

/// Processes wait this long for each other to start.
inline constexpr double meeting_seconds = 300;

/// The ranks of one model. Each node has an equal run of them.
struct Layout {
  int ranks = 1;
  int nodes = 1;
  bool uses_mpi = false;

  /// Ranks and followers reach the front at this address. On one node it may be empty.
  std::string address;
  std::string token;

  /// It holds this program with its arguments. A rank also gets `--rank-of ADDRESS`, and on GPUs
  /// `--rank N`.
  std::vector<std::string> command;

  double heartbeat_seconds = link::default_heartbeat_seconds;

  [[nodiscard]] int node_ranks() const { return ranks / nodes; }
};

/// Ranks that a front or a follower has started. They end when their links close.
class Launcher {
 public:
  /// With MPI, it starts the ranks of all `hosts`, which are the nodes' names. Otherwise it starts
  /// those of one node.
  Launcher(const Layout& layout, int node, const std::vector<std::string>& hosts);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  /// Gives them a moment to end by themselves.
  ~Launcher();

  /// Returns text such as "mpirun exited with code 1", or "" while all run.
  std::string find_ended();

 private:
  struct Child {
    Child(std::string title, const Command& command) : name(std::move(title)), process(command) {}

    std::string name;
    Process process;
  };

  std::list<Child> children_;
};

/// Returns Slurm's name for this machine, or else its host name.
std::string node_name();

}  // namespace infersweep::ranks
