#pragma once

#include "http/http_client.hpp"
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
  int tp = 1;
  std::string roles;  ///< A multi-node entry has these in place of `tp`.

  [[nodiscard]] std::string yaml() const {
    return fmt::format(
        "{}: {{ model: '{}', model-prefix: tiny, precision: {}, framework: {}, runner: {}, {}\n"
        "  multinode: {}, seq-len-configs: [{{ isl: {}, osl: {},\n"
        "    search-space: [{{ {}, conc-list: [{}] }}] }}] }}\n",
        key, model, precision, framework, runner, more, !roles.empty(), isl, osl,
        roles.empty() ? fmt::format("tp: {}", tp) : roles, concurrencies);
  }
};

/// A line of shell that makes a launched process, with its port in $PORT, stand for a test's
/// server.
inline std::string forward_to(const std::string& url) {
  return fmt::format("exec {} {} $PORT {}", shell_quote(test_python().string()),
                     shell_quote(source_path("tests/support/forward.py").string()), url);
}

/// Waits until our engine is past its readiness check and under load.
inline void wait_for_load_on(int port) {
  wait_until("the load starts", [&] {
    try {
      const std::string page =
          http_call({.url = fmt::format("http://127.0.0.1:{}/metrics", port)}).body;
      constexpr std::string_view name = "\ninfersweep_requests_finished_total ";
      return std::stoi(page.substr(page.find(name) + name.size())) > 5;
    } catch (const NetworkError&) {
      return false;
    }
  });
}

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
