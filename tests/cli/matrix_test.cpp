#include "workspace.hpp"

namespace infersweep::testing::cli_matrix_test {
namespace {

const std::string runners = R"(labels:
  cluster:x: [x_0, x_1]
  y: [y_0]
hardware:
  cluster:x: { available-cpu-dram-mib: 1953125, gpus-per-node: 8 }
)";

/// Has c.yaml and runners.yaml.
struct MatrixWorkspace : Workspace {
  explicit MatrixWorkspace(std::string_view from = "", std::string_view to = "") {
    folder.write("c.yaml", read_text(source_path("tests/matrix/august.yaml")));
    folder.write("runners.yaml", runners);
    if (!from.empty()) {
      edit_file(folder / "c.yaml", from, to);
    }
  }

  [[nodiscard]] Finished matrix(std::string_view words) const {
    Arguments argv = {"infersweep", "matrix"};
    for (const std::string_view word : split(words, ' ')) {
      argv.emplace_back(word);
    }
    argv.insert(argv.end(), {"--config-files", "c.yaml"});
    return run(argv);
  }

  /// One field of each row.
  [[nodiscard]] std::string column(std::string_view words, const char* field) const {
    std::vector<std::string> values;
    for (const JsonField& row : matrix(words).json().items()) {
      values.push_back(row[field].present() ? row[field].text() : "-");
    }
    return join(values, " ");
  }
};

TEST_CASE("matrix prints each kind of row in InferenceX's form") {
  const MatrixWorkspace workspace;
  const std::string head =
      R"({"image": "img:1", "model": "org/Mod\u00e8le", "model-prefix": "m", "precision": "fp8", )"
      R"("framework": "vllm", "runner": "cluster:x", )";
  // The host has exactly 2,048 GB, of which 0.7 x 2 / 8 is 358.4.
  CHECK(
      workspace.matrix("test-config --config-keys one --conc 02 96").output ==
      "[" + head +
          R"("isl": 8192, "osl": 1024, "tp": 4, "pp": 1, "dcp-size": 1, "pcp-size": 1, "conc": 96, )"
          R"("max-model-len": 9472, "ep": 4, "dp-attn": false, "spec-decoding": "none", )"
          R"("exp-name": "m_8k1k", "disagg": false, "run-eval": true}, )" +
          head +
          R"("tp": 2, "pp": 1, "dcp-size": 1, "pcp-size": 1, "ep": 1, "dp-attn": false, )"
          R"("spec-decoding": "none", "conc": 2, "kv-offloading": "dram", "total-cpu-dram-gb": 358, )"
          R"("duration": 3600, "exp-name": "m_tp2_conc2_kvdram-native", )"
          R"("scenario-type": "agentic-coding", "kv-offload-backend": {"name": "native"}, )"
          R"("run-eval": false}])"
          "\n");
  check_contains(
      workspace.matrix("full-sweep --multi-node").output,
      R"("decode": {"tp": 8, "num-worker": 1, "ep": 8, "dp-attn": true, "pp": 1, "dcp-size": 1, )"
      R"("pcp-size": 1}, "conc": [32, 16, 128], "max-model-len": 9472, "exp-name": "m_8k1k", )"
      R"("disagg": true, "run-eval": true, "router": {"name": "r", "version": "1.0"}, )"
      R"("kv-p2p-transfer": "nixl", "eval-conc": 128}])");
  CHECK(workspace.matrix("full-sweep --precision none").output == "[]\n");
}

TEST_CASE("matrix selects evals, bounds and nodes as InferenceX does") {
  const MatrixWorkspace workspace;
  CHECK(workspace.column("full-sweep", "conc") == "8 16 32 64 96 2 4 [8,64] [32,16,128]");
  CHECK(workspace.column("full-sweep --evals-only", "conc") == "64 96 4 [32,16,128]");
  CHECK(workspace.column("full-sweep --all-evals --multi-node", "conc") == "[8,16,32,64,128]");
  CHECK(workspace.column("full-sweep --no-evals --max-conc 2", "run-eval") ==
        "false - false false");
  CHECK(workspace.column("full-sweep --min-conc 10 --max-conc 50 --step-size 3", "conc") ==
        "10 30 50 [50] [32,16]");
  CHECK(workspace.column("test-config --config-keys o* --conc 8 --runner-node-filter x",
                         "runner") == R"("cluster:x" "x_0" "x_1")");
}

TEST_CASE("April's dialect is told by content and has its own rows") {
  const MatrixWorkspace workspace("nixl\n  scenarios:\n    fixed-seq-len:",
                                  "nixl\n  seq-len-configs:");
  const JsonField row = workspace.matrix("full-sweep --multi-node --evals-only").json().at(0);
  CHECK(row["eval-conc"].text() == "32");
  CHECK_FALSE(row["decode"]["pp"].present());

  edit_file(workspace.folder / "c.yaml", "- isl: 8192", "- isl: 1024");
  workspace.folder.write("runners.yaml", "y: [y_0, y_1]");
  CHECK(workspace.column("runner-model-sweep --runner-type y", "conc") == "[8] [8]");
  CHECK(workspace.column("runner-model-sweep --runner-type y --runner-node-filter _1",
                         "exp-name") == R"("m_test")");
}

TEST_CASE("matrix tells wrong usage from bad data, and then prints no row") {
  const MatrixWorkspace workspace;
  workspace.folder.write("bare.yaml", "labels: { y: [y_0] }");
  const std::vector<std::tuple<const char*, int, const char*>> refusals = {
      {"full-sweep --step-size 1", 2, "--step-size"},
      {"full-sweep --max-conc 1.5", 2, "whole number"},
      {"full-sweep --min-conc 9 --max-conc 8", 2, "--min-conc 9 is above"},
      {"full-sweep --no-evals --all-evals", 2, "excludes"},
      {"full-sweep --seq-lens 2k", 2, "1k1k"},
      {"test-config", 2, "--config-keys"},
      {"test-config --config-keys mony", 1, "did you mean 'many'"},
      {"full-sweep --runner-type cluster:z", 1, "did you mean 'cluster:x'"},
      {"full-sweep --runner-config absent.yaml", 1, "absent.yaml"},
      {"full-sweep --runner-config bare.yaml", 1,
       "c.yaml:15: 'kv-offloading: dram' needs the 'hardware'"},
      {"runner-model-sweep --runner-type y --runner-node-filter z", 1, "no node"},
  };
  for (const auto& [words, code, message] : refusals) {
    const Finished finished = workspace.matrix(words);
    INFO(words);
    CHECK(finished.code == code);
    CHECK(finished.output.empty());
    check_contains(finished.errors, message);
  }
}

TEST_CASE("the table shows curves, points and GPUs") {
  const std::string table = MatrixWorkspace().matrix("full-sweep --format table").output;
  check_contains(table, "tp4 ep4                       4       5  8 16 32 64* 96*\n");
  check_contains(table, "2 x tp4 + 1 x tp8 ep8 dpa    16       3  32 16 128*\n");
  check_contains(table, "y               2       5                  16\n");
  check_contains(table, "4 curves with 12 points, in 9 rows\n");
}

TEST_CASE("validate gives errors and warnings in one pass, and warnings change nothing") {
  const MatrixWorkspace workspace("runner: y", "runner: h100");
  const Finished sound = workspace.run({"infersweep", "validate", "c.yaml"});
  CHECK(sound.code == 0);
  CHECK(sound.output == "valid: 2 configs, 9 jobs\n");
  check_contains(sound.errors, "warning: c.yaml:20: many: the H100 lacks fp4");
  CHECK(workspace.column("full-sweep --multi-node", "precision") == R"("fp4" "fp4")");

  edit_file(workspace.folder / "c.yaml", "tp: 2", "tp: 16");
  const Finished broken =
      workspace.run({"infersweep", "validate", "c.yaml", workspace.folder.write("d.yaml", "d: 1")});
  CHECK(broken.code == 1);
  for (const char* part :
       {"the H100 lacks fp4", "c.yaml:15: the curve needs 16 GPUs", "d.yaml:1:"}) {
    check_contains(broken.errors, part);
  }
}

TEST_CASE("the shipped JSON Schema is current, and an outside validator agrees with ours") {
  const fs::path schema = source_path("configs/schema.json");
  {
    INFO("To renew it: infersweep schema > configs/schema.json");
    CHECK((run_to_end({"infersweep", "schema"}).output == read_text(schema)));
  }
  const TempFolder folder;
  Arguments files = {source_path("tests/matrix/august.yaml"),
                     source_path("configs/examples/axes.yaml")};
  for (const fs::path& file : fs::directory_iterator(source_path("configs"))) {
    if (file.extension() == ".yaml") {
      files.push_back(file);
    }
  }
  const std::size_t sound_files = files.size();
  const std::vector<std::pair<const char*, const char*>> slips = {
      {"tp: 4", "tp: 0"},
      {"tp: 4", "tp: 1.5"},
      {"dp-attn", "dp_attn"},
      {"  model: org/M\n", ""},
      {"multinode: true", "multinode: false"},
      {"0.7", "7"},
      {"runner: y", "runner: []"}};
  for (const auto& [from, to] : slips) {
    files.push_back(folder.write(fmt::format("{}.yaml", files.size()),
                                 replace_all(read_text(files[0]), from, to)));
  }

  Arguments argv = {test_python(), source_path("tests/references/check_schema.py"), schema};
  argv.insert(argv.end(), files.begin(), files.end());
  const JsonField theirs = run_to_end(argv).json();
  for (std::size_t index = 0; index < files.size(); ++index) {
    INFO(read_text(files[index]));
    CHECK(theirs.at(index).boolean() == (index < sound_files));
    CHECK(run_to_end({"infersweep", "validate", files[index]}).code ==
          (index < sound_files ? 0 : 1));
  }
}

}  // namespace
}  // namespace infersweep::testing::cli_matrix_test
