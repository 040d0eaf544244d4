#pragma once

#include "../runners/rig.hpp"

namespace infersweep::testing {

/// A team's repository in InferenceX's shape. Its library calls the same programs in the same way.
struct Checkout : Rig {
  Checkout() {
    folder.write("benchmarks/lib.sh", R"(
export PORT=${PORT:-8888}
await() {
  tail -f /dev/null &
  until curl --silent --fail "http://0.0.0.0:$1/health"; do sleep 5; done
  kill $!
  wait $! || true
}
measure() {
  python3 "$PWD/utils/bench_serving/benchmark_serving.py" --model "$MODEL" --backend vllm \
    --base-url "http://0.0.0.0:$PORT" --dataset-name random --random-input-len "$ISL" \
    --random-output-len "$OSL" --random-range-ratio "$RANDOM_RANGE_RATIO" --max-concurrency "$CONC" \
    --num-prompts "${PROMPTS:-$((CONC * 10))}" --num-warmups $((CONC * 2)) --request-rate inf \
    --ignore-eos --save-result --result-filename "$RESULT_FILENAME.json" "$@"
}
replay() {
  uv venv --python 3.11 /tmp/client
  uv pip install --python /tmp/client/bin/python -e /workspace/utils/aiperf
  /tmp/client/bin/hf download --repo-type dataset "${TRACES:-semianalysisai/cc-traces-weka-062126}"
  /tmp/client/bin/aiperf profile --url "http://localhost:$PORT" --concurrency "$CONC" \
    --benchmark-duration "$DURATION" --public-dataset some_loader "$@"
}
)");
  }

  /// The body begins on line 2. `name` is like "fixed_seq_len/tiny_bf16_cpu".
  fs::path write_script(const std::string& name, const std::string& body) const {
    return folder.write("benchmarks/single_node/" + name + ".sh",
                        "source \"$(dirname \"$0\")/../../lib.sh\"\n" + body);
  }

  /// `curves` stand within a list's brackets, and each key in `more` is followed by a comma.
  static std::string entry(const std::string& prefix, const std::string& framework,
                           const std::string& curves, const std::string& more = "") {
    const bool is_agentic = contains(curves, "offloading");
    return fmt::format(
        "{0}-{1}: {{image: i, model: maker/Model, model-prefix: {0}, precision: bf16, runner: "
        "cpu,\n"
        "  framework: {1}, multinode: false, {3}\n  scenarios: {{{4}search-space: [{2}]}}]}}}}\n",
        prefix, framework, curves, more,
        is_agentic ? "agentic-coding: [{" : "fixed-seq-len: [{isl: 40, osl: 10, ");
  }

  [[nodiscard]] Finished import(const std::string& configs, const Arguments& flags = {}) const {
    return run_to_end(joined({"infersweep", "import-launchers", "--config-files",
                              folder.write("c.yaml", configs), "--out", "out"},
                             flags),
                      folder.path(), environment);
  }

  /// Runs `validate` or `run` on the configs, with the imported tunings.
  [[nodiscard]] Finished use(const std::string& command, const std::string& configs,
                             const Arguments& flags = {}) const {
    return run_to_end(
        joined({"infersweep", command, "--config-files", folder.write("c.yaml", configs),
                "--recipe-dir", "out", "--site", "site.yaml"},
               flags),
        folder.path(), environment);
  }

  [[nodiscard]] std::vector<JsonField> plans(const std::string& configs,
                                             const Arguments& flags = {}) const {
    const Finished run = use("run", configs, joined({"--dry-run", "--format", "json"}, flags));
    INFO(run.errors);
    REQUIRE(run.code == 0);
    return run.json().items();
  }

  [[nodiscard]] std::string tuning(const std::string& name) const {
    return read_text(folder / "out/tuned" / (name + ".yaml"));
  }
};

inline std::string argv_in(const JsonField& plan, std::size_t process = 0) {
  return join(plan["processes"].items().at(process)["argv"].plain_items(), " ");
}

}  // namespace infersweep::testing
