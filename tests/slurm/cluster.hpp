#pragma once

#include <memory>

#include "../runners/rig.hpp"

namespace infersweep::testing {

/// A real two-node cluster, and a folder on it in which sweeps run. The label "nodes" is its cores,
/// and "gpus" its stand-in GPUs.
class Cluster {
 public:
  /// Null, having skipped the test, unless we may make namespaces.
  static std::unique_ptr<Cluster> start() {
    return can_make_namespaces() ? std::make_unique<Cluster>() : nullptr;
  }

  Cluster()
      : daemons_({.argv = script("serve", {}), .output = state_ / "log", .has_lifeline = true}) {
    wait_until("the cluster is up", [&] { return is_file(state_ / "ready") || daemons_.wait(); });
    INFO(read_text(state_ / "log"));
    REQUIRE(is_file(state_ / "ready"));
    rig.prefix = script("on", {"login"});
    write_site();
  }

  /// `slurm` and `runner` are further keys, each followed by a comma.
  void write_site(const std::string& slurm = "", const std::string& runner = "") const {
    rig.write_site(fmt::format(R"(runners:
  nodes: {{ {1} device: cpu, slurm: {{ {0} poll-interval: 1 }} }}
  gpus: {{ {1} device: cuda, slurm: {{ {0} poll-interval: 1, gres: "gpu:standin" }} }}
)",
                               slurm, runner));
  }

  /// What a command prints on the login host.
  std::string ask(const Arguments& command) const {
    const Finished finished = run_to_end(joined(rig.prefix, command), rig.folder.path());
    INFO(finished.errors);
    REQUIRE(finished.code == 0);
    return std::string(trim(finished.output));
  }

  /// Of every job that was ever submitted, oldest first: "COMPLETED CANCELLED".
  [[nodiscard]] std::string states() const {
    return replace_all(ask({"squeue", "-h", "-t", "all", "-S", "i", "-o", "%T"}), "\n", " ");
  }

  void wait_for_states(const std::string& wanted) const {
    wait_until("the jobs are " + wanted, [&] { return states() == wanted; });
  }

  /// Whether both nodes run nothing but their daemons.
  [[nodiscard]] bool nodes_are_idle() const {
    return std::ranges::all_of(std::array{"n1", "n2"}, [&](const char* node) {
      return split(trim(run_to_end(script("pids", {node})).output), '\n').size() == 1;
    });
  }

  void crash(const std::string& host) const {
    REQUIRE(run_to_end(script("crash", {host})).code == 0);
  }
  void boot(const std::string& host) const {
    REQUIRE(run_to_end(script("boot", {host})).code == 0);
  }

  /// Puts a shell script in the place of one of Slurm's commands, which it can call as $REAL.
  void wrap(const std::string& command, const std::string& body) const {
    rig.write_program(command, fmt::format("REAL=/usr/bin/{}\n{}", command, body));
  }

  Rig rig;

 private:
  [[nodiscard]] Arguments script(const char* action, const Arguments& arguments) const {
    return joined({source_path("tests/slurm/cluster.sh"), action, state_.path()}, arguments);
  }

  TempFolder state_;
  Process daemons_;
};

}  // namespace infersweep::testing
