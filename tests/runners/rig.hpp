#pragma once

#include <algorithm>
#include <csignal>
#include <memory>

#include "../cli/workspace.hpp"
#include "platform/machine.hpp"
#include "support/skip.hpp"

namespace infersweep::testing {

/// Skips the test if not.
inline bool can_make_namespaces() {
  const bool can = run_to_end({"unshare", "--net", "--uts", "--mount", "true"}).code == 0;
  if (!can) {
    skip(Missing::root, "it makes namespaces");
  }
  return can;
}

/// Runs until it is stopped.
inline const Arguments without_end = {"--num-prompts", "1000000", "--num-warmups", "0"};

/// An entry for Rig's engine.
inline Entry scripted(std::string concurrencies = "2", std::string runner = "cpu") {
  return {.framework = "scripted",
          .more = "image: some/image,",
          .concurrencies = std::move(concurrencies),
          .runner = std::move(runner)};
}

/// A workspace with a site file, a folder of programs, device locks of its own, and the framework
/// "scripted": our engine on the CPU, after a shell script.
struct Rig : Workspace {
  /// What the scripted engine noted of itself.
  struct Launch {
    int process = 0;
    int port = 0;
    std::string host;
    std::string gpus;
    std::string cores;
  };

  Arguments prefix;  ///< Goes before each command.
  Environment environment = {
      {"HF_HUB_OFFLINE", "1"},
      {"HF_HOME", folder / "hub"},
      {"INFERSWEEP_LOCK_DIR", folder / "locks"},
      {"PATH", (folder / "bin").string() + ":" + environment_variable("PATH").value_or("")}};

  Rig() {
    write_site("runners: {}");
    script_engine("");
    write_recipe("");
  }

  void write_site(const std::string& text) const { folder.write("site.yaml", text); }

  /// `variables` go into the launch, each followed by a comma.
  void write_recipe(const std::string& variables) const {
    folder.write("recipes/scripted.yaml", R"(processes:
  server:
    command: [sh, engine.sh]
    environment: {)" + variables + R"( BIN: "${bin}", MODEL: "${model-path}", NAME: "${model}",
      HOST: "${server.host}", PORT: "${server.port}"}
service: {process: server, health-path: /health}
)");
  }

  /// The script finds the number of its launch in $LAUNCH.
  void script_engine(const std::string& script) const {
    folder.write("engine.sh", R"(cores=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/$$/status)
echo "$$ $PORT $(uname -n) ${CUDA_VISIBLE_DEVICES:-all} $cores" >> launches
LAUNCH=$(wc -l < launches)
)" + script + R"(
exec "$BIN/infersweep-engine" serve --model "$MODEL" --served-model-name "$NAME" --host "$HOST" \
  --port "$PORT" --threads 1
)");
  }

  void write_program(const std::string& name, const std::string& script) const {
    fs::permissions(folder.write("bin/" + name, "#!/bin/sh\n" + script + "\n"),
                    fs::perms::owner_all);
  }

  /// Four stand-in GPUs, of which "gpu-users" says who uses which.
  void add_nvidia_driver() {
    environment["LD_LIBRARY_PATH"] = program_folder().parent_path() / "tests/nvml";
    environment["STAND_IN_GPU_USERS"] = folder / "gpu-users";
  }

  [[nodiscard]] std::unique_ptr<Program> start(const std::vector<Entry>& entries,
                                               const Arguments& flags = {}) const {
    Arguments argv =
        sweep_command(entries, joined({"--site", "site.yaml", "--recipe-dir", "recipes"}, flags));
    argv.front() = program_folder() / argv.front();
    return std::make_unique<Program>(joined(prefix, argv), folder.path(), environment);
  }

  /// Checks the exit code.
  Finished sweep_to(int code, const std::vector<Entry>& entries,
                    const Arguments& flags = {}) const {
    return finish(*start(entries, flags), code);
  }

  static Finished finish(Program& sweep, int code) {
    Finished finished = sweep.finish();
    INFO(finished.errors);
    REQUIRE(finished.code == code);
    return finished;
  }

  Finished infersweep(const Arguments& arguments) const {
    return run_to_end(joined(joined(prefix, {program_folder() / "infersweep"}), arguments),
                      folder.path(), environment);
  }

  [[nodiscard]] std::vector<Launch> launches() const {
    std::vector<Launch> all;
    const std::string text = read_tail(folder / "launches", 1 << 20);
    for (const std::string_view line : split(text, '\n')) {
      if (const auto words = split(line, ' '); words.size() == 5) {
        all.push_back({std::stoi(std::string(words[0])), std::stoi(std::string(words[1])),
                       std::string(words[2]), std::string(words[3]), std::string(words[4])});
      }
    }
    return all;
  }

  /// Counting from 1.
  Launch wait_for_launch(std::size_t number) const {
    wait_until("an engine is launched", [&] { return launches().size() >= number; });
    return launches().at(number - 1);
  }

  /// Returns that field of each stored row, with spaces between them.
  [[nodiscard]] std::string column(const std::string& key) const {
    std::vector<std::string> values;
    for (const JsonField& row : rows()) {
      values.push_back(row[key].is_string() ? row[key].string() : row[key].text());
    }
    return join(values, " ");
  }
};

/// The process of that name whose command line mentions the rig's folder, or 0.
inline int find_helper(const Rig& rig, const std::string& name) {
  const std::string list = run_to_end({"pgrep", "--list-full", "--exact", name}).output;
  for (const std::string_view line : split(list, '\n')) {
    if (contains(line, rig.folder.path().string())) {
      return std::stoi(std::string(line));
    }
  }
  return 0;
}

}  // namespace infersweep::testing
