#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace infersweep::plan {

/// Where a process listens. It is known only once a runner has placed the process.
struct Endpoint {
  std::string host;
  int port = 0;
  std::map<std::string, int> more_ports;

  [[nodiscard]] std::string url() const;
};

/// The endpoints by the names of their processes.
using Endpoints = std::map<std::string, Endpoint>;

/// Text with gaps for endpoints, for the launch's folder and for a process's scratch folder. The
/// gaps are parts of their own, so nothing that a user wrote in a config can be taken for one.
struct Text {
  struct Part {
    enum class Kind { literal, host, port, folder, scratch };

    Kind kind = Kind::literal;
    std::string value;     ///< It is the text itself, or the name of a process.
    std::string variable;  ///< It names the variable that a literal is the value of, if any.
    std::string port;      ///< It names a further port of the process, or is empty for its own.

    /// Returns what a gap stands for, such as "server.port" or "folder".
    [[nodiscard]] std::string gap_name() const;
  };

  std::vector<Part> parts;

  static Text of(std::string literal);
  Text& append(const Text& more);
  Text& append(std::string literal) { return append(of(std::move(literal))); }

  /// Returns the text as a string of JSON, and so of YAML.
  [[nodiscard]] Text in_json_quotes() const;

  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool has_endpoint() const;
  [[nodiscard]] std::string resolve(const Endpoints& endpoints, const std::string& folder = "",
                                    const std::string& scratch = "") const;

  /// Returns the text with its gaps written as "<server.port>".
  [[nodiscard]] std::string symbolic() const;
};

std::vector<std::string> symbolic_words(const std::vector<Text>& words);

/// One occurrence of a flag in a process's argv.
struct PlannedFlag {
  std::string name;
  int first_word = 0;
  int end_word = 0;  ///< It is the index after the flag's last value.

  /// These are tried in turn if the engine's version lacks it: other flags, "omit" or "keep".
  std::vector<std::string> fallbacks;
};

/// A number in a JSON answer, or the length of a list there, that a probe waits for.
struct ProbeCount {
  std::string at;  ///< These keys lead to it, as in "/status/workers".
  int least = 0;

  /// An item of a list counts only if each of these members of it has one of the texts.
  std::map<std::string, std::vector<std::string>> where;
};

struct Probe {
  enum class Kind {
    none,   ///< It is ready once it has been started.
    tcp,    ///< Its port accepts a connection.
    http,   ///< It answers `path` with a success.
    count,  ///< That answer reaches all of `counts`.
  };

  Kind kind = Kind::none;
  std::string path;
  std::vector<ProbeCount> counts;
};

struct PlannedProcess {
  std::string name;
  std::string image;  ///< It is empty for a process without an image.
  std::vector<Text> argv;
  std::map<std::string, Text> environment;
  std::map<std::string, Text> files;  ///< The keys are their names in the launch's folder.
  int node = 0;

  /// It has this many GPUs of its own. The processes of a node that have no count share `devices`.
  std::optional<int> gpus;

  /// It also sees the GPUs of its node's other processes, and picks its own by their indices.
  bool sees_all_gpus = false;

  /// The process is one MPI job on so many nodes from `node` on, or no MPI job for 0. It has `gpus`
  /// GPUs on each, and a task for each GPU. Its endpoint is on the first node.
  int mpi_nodes = 0;

  std::string hardware;  ///< It names the GPU that its nodes must have, or is empty for any.
  std::vector<std::string> step_options;  ///< These go to its srun, before the site's.

  std::vector<std::string> ports;  ///< These name the ports that it needs beside its own.

  /// Each of these among `ports` is the first of so many consecutive ones.
  std::map<std::string, int> port_counts;

  Probe probe;
  std::vector<std::string> after;  ///< It starts once the processes of these names are ready.

  /// These commands run before the process, wherever it does.
  std::vector<std::vector<Text>> setup;

  std::vector<Text> help;          ///< This command lists the flags that it takes.
  std::vector<PlannedFlag> flags;  ///< They are in the order of `argv`.
  bool fits_flags = false;         ///< Each launch fits `flags` to what `help` lists.

  // A server takes the key that it is to require in one of these. With neither, it takes none.
  std::string key_variable;
  std::string key_flag;
  std::string open_routes;  ///< These do work without the key, so the server still counts as open.

  /// On one machine it gets the library that turns a wildcard address into that of loopback.
  bool is_forced_to_loopback = false;

  [[nodiscard]] int nodes() const { return mpi_nodes > 0 ? mpi_nodes : 1; }
  [[nodiscard]] int mpi_tasks() const { return mpi_nodes * gpus.value_or(0); }
  [[nodiscard]] bool uses_scratch() const;
};

/// A folder that each of the launch's containers gets, unless the site mounts one at that place.
struct PlannedMount {
  Text source;  ///< It is a path, or "tmpfs".
  std::string target;
  std::string options;  ///< They are "", "ro", or those of a tmpfs, such as "size=100%".
};

/// The srt-slurm recipe that a plan was made from. Its name is empty for any other plan.
struct Origin {
  std::string name;                ///< It is the file as the entry names it, with any selector.
  std::string contents;            ///< It is the selected recipe as JSON, and so has no comments.
  std::string revision;            ///< The launch follows this revision of srt-slurm.
  std::vector<std::string> notes;  ///< These say where it departs from the entry or the recipe.
};

/// All that a runner knows of a job.
struct LaunchPlan {
  std::vector<PlannedProcess> processes;
  int devices = 1;

  /// It takes nothing of this machine's, since its server is elsewhere or finds its own machines.
  bool is_elsewhere = false;

  int load_node = 0;                       ///< The load is generated on this node.
  std::vector<std::string> batch_options;  ///< These go to sbatch, before the site's `options`.
  std::vector<PlannedMount> mounts;
  Origin origin;

  [[nodiscard]] int nodes() const;
};

/// Describes each process's image, argv, environment and files, quoted so that a shell would read
/// them back. `home_of` tells what a process with some image really runs in, if anything.
std::string describe(const LaunchPlan& plan,
                     const std::function<std::string(const std::string&)>& home_of);

}  // namespace infersweep::plan
