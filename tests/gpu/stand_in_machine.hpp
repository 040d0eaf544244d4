#pragma once

// Runs the real programs and modules on drivers that stand in for the vendors'.

#include "../cli/workspace.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing {

struct Machine {
  std::string architecture;
  std::string fault;
  std::string driver_version;
  std::string target = architecture;
  int gpus = 1;
  Environment more;  ///< These take the place of the usual variables.

  [[nodiscard]] std::string back_end() const {
    return architecture.starts_with("sm_") ? "cuda" : "hip";
  }

  [[nodiscard]] Environment environment() const {
    Environment all = more;
    all.insert({{"LD_PRELOAD", PRELOADS},
                {"LD_LIBRARY_PATH", STAND_IN_FOLDER},
                {"STAND_IN_TARGET", target},
                {"STAND_IN_ARCHITECTURE", architecture},
                {"STAND_IN_FAULT", fault},
                {"STAND_IN_VERSION", driver_version},
                {"STAND_IN_GPUS", std::to_string(gpus)},
                {"INFERSWEEP_JOB_TOKEN", "a secret of this test"},
                {"INFERSWEEP_GPU_LIBRARY", "products"},
                {"INFERSWEEP_GPU_TUNING", "none"}});
    return all;
  }

  [[nodiscard]] Finished run(const Arguments& argv, const fs::path& folder = {}) const {
    return run_to_end(argv, folder, environment());
  }

  /// The errors of an engine that must refuse to start.
  [[nodiscard]] std::string refusal() const {
    const Finished engine = run({"infersweep-engine", "serve", "--model", fixture("tiny-qwen3"),
                                 "--port", "0", "--device", back_end()});
    CHECK(engine.code == 1);
    return engine.errors;
  }

  [[nodiscard]] EngineServer serve() const {
    return EngineServer(fixture("tiny-qwen3"), {"--device", back_end(), "--max-num-seqs", "2"},
                        environment());
  }
};

/// The prompt is long enough for the library, and the output crosses a page's edge.
inline std::string complete(const EngineServer& server) {
  const std::string request =
      fmt::format(R"({{"prompt": [{}1], "max_tokens": 6, "temperature": 0, "ignore_eos": true}})",
                  "7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,");
  return server.json("/v1/completions", request)["choices"].at(0)["text"].string();
}

inline std::string completion_on_cpu() {
  return complete(EngineServer(fixture("tiny-qwen3")));
}

}  // namespace infersweep::testing
