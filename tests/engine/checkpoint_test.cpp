// What the engine's command line says about models that it cannot run.

#include "core/ranges.hpp"
#include "core/statistics.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::testing::engine_checkpoint_test {
namespace {

void check_refused(const fs::path& model, std::string_view cause, const Arguments& flags = {}) {
  Arguments argv = {"infersweep-engine", "serve", "--port", "0", "--model", model};
  argv.insert(argv.end(), flags.begin(), flags.end());
  const Finished engine = run_to_end(argv, {}, {{"HF_HUB_OFFLINE", "1"}});
  CHECK(engine.code == 1);
  check_contains(std::string(last_line(engine.errors)), cause);
}

TEST_CASE("a damaged checkpoint is refused with its cause") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  const fs::path weights = model / "model.safetensors";

  for (const std::uintmax_t size : {fs::file_size(weights) - 1, std::uintmax_t{100}}) {
    fs::resize_file(weights, size);
    check_refused(model, "model.safetensors is truncated");
  }
  fs::resize_file(weights, 0);
  check_refused(model, "model.safetensors");
  write_file(weights, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
  check_refused(model, "Git LFS pointer");
  write_file(weights, "<html><body>Sign in to download this model</body></html>");
  check_refused(model, "is not a safetensors file");
  fs::remove(weights);
  check_refused(model, "has no model.safetensors");
}

TEST_CASE("a missing shard is named") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-llama");
  REQUIRE(fs::remove(model / "model-00002-of-00002.safetensors"));
  check_refused(model, "model-00002-of-00002.safetensors");
}

TEST_CASE("a config that is wrong or does not match its checkpoint is refused with its cause") {
  struct Edit {
    const char* from;
    const char* to;
    const char* cause;
  };
  for (const Edit& edit : {
           Edit{R"("hidden_size": 48)", R"("hidden_size": 64)", "does not match its config.json"},
           Edit{R"("num_hidden_layers": 2)", R"("num_hidden_layers": 3)", "it lacks the tensor"},
           Edit{R"("num_hidden_layers": 2)", R"("num_hidden_layers": 1)", "has no place for"},
           Edit{R"("mlp_bias": true)", R"("mlp_bias": false)", "has no place for"},
           Edit{R"("llama",)", R"("mamba",)",
                "'mamba' is not supported; this engine runs: deepseek_v3, "},
           Edit{R"("silu")", R"("gelu")", "hidden_act 'gelu' is not supported"},
           Edit{R"("llama3")", R"("longrope")", "'longrope' is not supported"},
           Edit{R"("num_key_value_heads": 2)", R"("num_key_value_heads": 3)", "must divide"},
           Edit{R"("vocab_size": 411)", R"("vocab_size": -1)", "vocab_size must be"},
           Edit{R"("vocab_size": 411)", R"("vocab_size": 300)", "vocab_size of only 300"},
           Edit{R"("vocab_size": 411)", R"("vocab_size": 411,)", "config.json"},
       }) {
    const TempFolder folder;
    const fs::path model = folder.copy_fixture("tiny-llama");
    edit_file(model / "config.json", edit.from, edit.to);
    check_refused(model, edit.cause);
  }
}

TEST_CASE("a model too large for memory is refused before any weight is made") {
  const TempFolder folder;
  folder.write("config.json", R"({"model_type": "llama", "num_hidden_layers": 1000,
      "hidden_size": 65536, "intermediate_size": 262144, "num_attention_heads": 512,
      "vocab_size": 100000})");
  check_refused(folder.path(), "too large for memory", {"--load-format", "dummy"});
}

TEST_CASE("flags that the engine cannot honour are refused") {
  const fs::path model = fixture("tiny-qwen3");
  check_refused(model, "past the model's trained context of 512", {"--max-model-len", "513"});
  check_refused(model, "--fp4-format is mxfp4, but the weights would be fp8",
                {"--precision", "fp8", "--fp4-format", "mxfp4"});
  CHECK(run_to_end({"infersweep-engine", "serve", "--model", model, "--precision", "fp6"}).code ==
        2);
  check_refused(model, "must be 1", {"--pipeline-parallel-size", "2"});
  check_refused(model, "cannot hold one sequence",
                {"--max-model-len", "512", "--kv-cache-memory-bytes", "1000"});
  check_refused("/no/such/folder", "neither a folder nor a hub id");
  CHECK(run_to_end({"infersweep-engine", "serve", "--model", model, "--threads", "0"}).code == 2);
}

TEST_CASE("a quantised checkpoint is never run at another precision") {
  for (const char* precision : {"bf16", "int8", "fp4"}) {
    check_refused(fixture("glm-fp8-blocks"),
                  fmt::format("the checkpoint is fp8, and cannot run as --precision {}", precision),
                  {"--precision", precision});
  }
  check_refused(fixture("gpt-oss-mxfp4"),
                "the checkpoint is mxfp4, and cannot run as --precision fp8",
                {"--precision", "fp8"});
  check_refused(fixture("gpt-oss-mxfp4"), "--fp4-format is nvfp4, but the weights would be mxfp4",
                {"--precision", "fp4", "--fp4-format", "nvfp4"});
}

TEST_CASE("synthetic weights are seeded and normal with deviation 0.02") {
  const weights::TensorSpec tensor{"model.layers.0.mlp.up_proj.weight", {500, 400}};
  const auto read = [&](std::uint64_t seed, std::uint64_t first, std::size_t count) {
    std::vector<float> values(count);
    weights::make_synthetic(seed)->read(tensor, first, values);
    return std::vector<double>(values.begin(), values.end());
  };
  std::vector<double> values = read(0, 0, 200'000);
  CHECK(read(0, 1001, 5) == std::vector<double>(values.begin() + 1001, values.begin() + 1006));
  CHECK(read(1, 0, 5) != read(0, 0, 5));
  CHECK(mean(values) == Approx(0).margin(2e-4));
  CHECK(population_deviation(values) == Approx(0.02).epsilon(0.01));
  std::ranges::sort(values);
  CHECK(percentile(values, 99) == Approx(0.02 * 2.326).epsilon(0.02));
}

TEST_CASE("steps times some layers of one rank, and gives each step's floors") {
  const Arguments steps = {"infersweep-engine", "steps", "--model",   fixture("tiny-deepseek"),
                           "--batch-sizes",     "1,4",   "--context", "20",
                           "--input-len",       "30",    "--format",  "json"};
  const Finished timed =
      run_to_end(joined(steps, {"--layers", "1", "--tensor-parallel-size", "2"}));
  INFO(timed.errors);
  REQUIRE(timed.code == 0);
  const JsonField report = timed.json();
  CHECK(report["layers"].text() == "1");
  CHECK(to_vector(report["steps"].items(), [](const JsonField& step) {
          return step["tokens"].text();
        }) == std::vector<std::string>{"1", "4", "30"});
  CHECK(report["steps"].at(1)["memory_floor_seconds"].number(0, 1) >
        report["steps"].at(0)["memory_floor_seconds"].number(0, 1));
  check_contains(run_to_end(joined(steps, {"--layers", "99"})).errors,
                 "--layers is 99, and the model has");
}

TEST_CASE("bench reports speeds and their shares of the measured limits") {
  const Finished bench =
      run_to_end({"infersweep-engine", "bench", "--model", fixture("tiny-llama"), "--load-format",
                  "dummy", "--input-len", "70", "--output-len", "5", "--batch-size", "3",
                  "--repetitions", "1", "--format", "json"});
  REQUIRE(bench.code == 0);
  const JsonField report = bench.json();
  CHECK(report["weights"].string() == "synthetic");
  for (const char* key :
       {"prefill_tok_s", "decode_tok_s", "prefill_matrix_share", "decode_bandwidth_share"}) {
    CHECK(report[key].number(0, 1e12) > 0);
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_checkpoint_test
