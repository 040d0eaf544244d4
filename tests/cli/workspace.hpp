#pragma once

#include "support/catch.hpp"
#include "support/program.hpp"

namespace infersweep::testing {

struct Entry {
  std::string key = "tiny";
  std::string model = fixture("tiny-qwen3");
  std::string precision = "bf16";
  std::string framework = "builtin";
  std::string more;  ///< Further fields, each followed by a comma.
  int isl = 40;
  int osl = 10;
  std::string concurrencies = "2";
  std::string runner = "cpu";

  [[nodiscard]] std::string yaml() const {
    return fmt::format(
        "{}: {{ model: '{}', model-prefix: tiny, precision: {}, framework: {}, runner: {}, {}\n"
        "  multinode: false, seq-len-configs: [{{ isl: {}, osl: {},\n"
        "    search-space: [{{ tp: 1, conc-list: [{}] }}] }}] }}\n",
        key, model, precision, framework, runner, more, isl, osl, concurrencies);
  }
};

/// A folder in which a user runs sweeps.
struct Workspace {
  TempFolder folder;

  /// The command that runs these entries.
  [[nodiscard]] Arguments sweep_command(const std::vector<Entry>& entries,
                                        const Arguments& flags = {}) const {
    std::string text;
    for (const Entry& entry : entries) {
      text += entry.yaml();
    }
    Arguments argv = {"infersweep", "run", "--config-files", folder.write("sweep.yaml", text)};
    argv.insert(argv.end(), flags.begin(), flags.end());
    return argv;
  }

  Finished run(const Arguments& argv) const {
    return run_to_end(argv, folder.path(), {{"HF_HUB_OFFLINE", "1"}});
  }

  Finished sweep(const std::vector<Entry>& entries, const Arguments& flags = {}) const {
    return run(sweep_command(entries, flags));
  }

  [[nodiscard]] std::vector<JsonField> rows() const {
    return run({"infersweep", "results", "--format", "json"}).json().items();
  }
};

}  // namespace infersweep::testing
