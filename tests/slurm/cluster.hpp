#pragma once

#include <memory>

#include "../runners/rig.hpp"

namespace infersweep::testing {

/// The daemons of a real two-node cluster. They end with this object, or with the process.
class SlurmDaemons {
 public:
  SlurmDaemons()
      : daemons_({.argv = script("serve", {}), .output = state_ / "log", .has_lifeline = true}) {
    wait_until("the cluster is up", [&] { return is_file(state_ / "ready") || daemons_.wait(); });
    INFO(read_text(state_ / "log"));
    REQUIRE(is_file(state_ / "ready"));
  }

  [[nodiscard]] Arguments script(const char* action, const Arguments& arguments) const {
    return joined({source_path("tests/slurm/cluster.sh"), action, state_.path()}, arguments);
  }

 private:
  TempFolder state_;
  Process daemons_;
};

/// An idle cluster, and a new folder on it in which sweeps run. The label "nodes" is its cores, and
/// "gpus" its stand-in GPUs.
class Cluster {
 public:
  /// Returns the cluster that the tests of this process use in turn. CTest runs all those with the
  /// tag [one-cluster] in one process. Returns null, having skipped the test, unless we are root.
  static std::unique_ptr<Cluster> start() {
    if (!can_make_namespaces()) {
      return nullptr;
    }
    static const auto daemons = std::make_shared<SlurmDaemons>();
    return std::make_unique<Cluster>(daemons);
  }

  /// Boots another cluster, for a test that breaks or reconfigures its daemons.
  static std::unique_ptr<Cluster> start_own() {
    return can_make_namespaces() ? std::make_unique<Cluster>(std::make_shared<SlurmDaemons>())
                                 : nullptr;
  }

  explicit Cluster(std::shared_ptr<SlurmDaemons> daemons) : daemons_(std::move(daemons)) {
    rig.prefix = script("on", {"login"});
    write_site();
    ask({"sh", "-ec", "scancel --user=root; scontrol update PartitionName=main State=UP"});
    wait_until("the earlier test's jobs are gone", [&] {
      return ask({"sinfo", "-h", "-p", "main", "-o", "%D %t"}) == "2 idle" && nodes_are_idle();
    });
    first_job_ =
        std::stoi(ask({"sh", "-c", "scontrol show config | sed -n 's/^NEXT_JOB_ID *=//p'"}));
  }

  /// Returns Slurm's id for this test's job of that number, which counts from 1.
  [[nodiscard]] std::string job(int number) const {
    return std::to_string(first_job_ + number - 1);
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

  /// Lists this test's jobs in a format of squeue's, with the oldest first.
  [[nodiscard]] std::vector<std::string> jobs(const std::string& format) const {
    const std::string all = ask({"squeue", "-h", "-t", "all", "-S", "i", "-o", "%i " + format});
    std::vector<std::string> ours;
    for (const std::string_view line : split(all, '\n')) {
      if (!line.empty() && std::stoi(std::string(line)) >= first_job_) {
        ours.emplace_back(line.substr(line.find(' ') + 1));
      }
    }
    return ours;
  }

  /// Returns a text such as "COMPLETED CANCELLED".
  [[nodiscard]] std::string states() const { return join(jobs("%T"), " "); }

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
    return daemons_->script(action, arguments);
  }

  std::shared_ptr<SlurmDaemons> daemons_;
  int first_job_ = 1;
};

}  // namespace infersweep::testing
