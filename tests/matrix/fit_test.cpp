#include "fit/warnings.hpp"
#include "matrix/inputs.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::matrix_fit_test {
namespace {

TEST_CASE("the model shapes have their published sizes") {
  struct Published {
    const char* model;
    double billions;  ///< Of parameters, as their makers round them.
    double cached_per_token;
  };
  fit::Catalogue catalogue;
  for (const auto& [name, billions, cached] :
       std::vector<Published>{{"HuggingFaceTB/SmolLM2-135M-Instruct", 0.135, 11'520},
                              {"meta-llama/Llama-3.1-8B", 8.03, 65'536},
                              {"Qwen/Qwen3-0.6B", 0.6, 57'344},
                              {"Qwen/Qwen3-30B-A3B", 30.5, 49'152},
                              {"Qwen/Qwen3-235B-A22B-Instruct-2507-FP8", 235, 96'256},
                              {"nvidia/Qwen3.6-35B-A3B-NVFP4", 35, 10'240},
                              {"Qwen/Qwen3.5-397B-A17B", 397, 15'360},
                              {"nvidia/DeepSeek-R1-0528-FP4-V2", 671, 35'136},
                              {"amd/GLM-5.1-MXFP4", 744, 44'928 + 9'984},
                              {"openai/gpt-oss-20b", 20.9, 12'288},
                              {"openai/gpt-oss-120b", 116.8, 18'432}}) {
    INFO(name);
    const fit::KnownModel* model = catalogue.model_of({.model = name, .model_path = name});
    REQUIRE(model != nullptr);
    CHECK(model->shape.parameters / 1e9 == Approx(billions).epsilon(0.011));
    CHECK(model->shape.cached_per_token == cached);
  }
  CHECK(catalogue.model_of({.model = "deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", .model_path = "x"}) ==
        nullptr);
  CHECK(catalogue.model_of({.model = "zai-org/GLM-5.9", .model_path = "x"}) == nullptr);
  // GLM-5.2's layers share indexers, so it caches less than GLM-5.1.
  const fit::KnownModel* later =
      catalogue.model_of({.model = "zai-org/GLM-5.2", .model_path = "x"});
  REQUIRE(later != nullptr);
  CHECK(later->shape.cached_per_token < 44'928 + 9'984);
}

TEST_CASE("a shape's absent keys have the defaults of transformers") {
  for (const auto& [model, member] :
       {std::pair("deepseek-r1", R"("first_k_dense_replace": 3,)"),
        std::pair("glm-5", R"("n_shared_experts": 1,)"),
        std::pair("gpt-oss-20b", R"("head_dim": 64,)"),
        std::pair("qwen3.6-35b-a3b", R"("full_attention_interval": 4,)")}) {
    INFO(model);
    const fs::path whole = source_path("configs/models") / model / "config.json";
    const TempFolder folder;
    const fs::path without = folder.write("config.json", read_text(whole));
    edit_file(without, member, "");
    CHECK(fit::read_model_shape(JsonField::load(without)).parameters ==
          fit::read_model_shape(JsonField::load(whole)).parameters);
  }
}

std::string warnings_of(const std::string& model, const std::string& precision,
                        const std::string& runner, const std::string& point) {
  const TempFolder folder;
  const matrix::Inputs inputs = matrix::load_inputs({{folder.write(
      "c.yaml", fmt::format("k: {{ model: '{}', model-prefix: m, precision: {}, runner: {},\n"
                            "  framework: f, image: i, multinode: {}, seq-len-configs: [\n"
                            "  {{ isl: 8192, osl: 1024, search-space: [{{ {} }}] }}] }}",
                            model, precision, runner, contains(point, "prefill"), point))}});
  fit::Catalogue catalogue;
  Problems warnings;
  fit::warn_about_rows(matrix::select_rows(inputs.configs, {}, {}), catalogue, warnings);
  return join(warnings.lines(), "\n");
}

TEST_CASE("weights and KV cache that cannot fit get a warning") {
  const std::string model = "deepseek-ai/DeepSeek-R1";
  check_contains(
      warnings_of(model, "fp8", "h100", "tp: 4, conc-list: [1]"),
      "c.yaml:3: k: the weights of deepseek-r1 cannot fit: they need 156.2 GiB of the 80.0");
  CHECK(warnings_of(model, "fp8", "h200", "tp: 4, pp: 2, conc-list: [1]").empty());

  // Each rank holds all of the latent cache: 256 x 9,216 x 35,136 bytes.
  const std::string ladder = "tp: 8, conc-start: 4, conc-end: 512";
  check_contains(warnings_of(model, "fp8", "cluster:h200-a", ladder),
                 "from conc 256 the weights and KV cache of deepseek-r1 cannot fit: they need 78.1 "
                 "GiB + 77.2 GiB");
  CHECK(warnings_of(model, "fp8", "h200", ladder + ", dp-attn: true").empty());
  CHECK(warnings_of(model, "fp8", "h200", ladder + ", dcp-size: 8").empty());
  CHECK(warnings_of(model, "fp8", "unknown", "tp: 1, conc-list: [1]").empty());
  CHECK(warnings_of("org/unknown", "fp8", "h100", "tp: 3, conc-list: [1]").empty());
}

TEST_CASE("each role of a multi-node curve is held to its own GPUs") {
  const auto roles = [](int decoders, const char* prefill_gpu) {
    return warnings_of(
        "DeepSeek-R1", "fp8", "b200",
        fmt::format("conc-list: [256], prefill: {{ num-worker: 1, tp: 4, ep: 1, dp-attn: no, "
                    "hardware: {} }},"
                    " decode: {{ num-worker: {}, tp: 8, ep: 1, dp-attn: no, hardware: h200 }}",
                    prefill_gpu, decoders));
  };
  CHECK(roles(2, "b200").empty());
  check_contains(roles(1, "b200"), "k: decode: from conc 256");
  check_contains(roles(2, "h200"), "k: prefill: the weights");
}

TEST_CASE("heads that do not divide and a precision that the chip lacks get a warning") {
  check_contains(warnings_of("SmolLM2-135M", "bf16", "cpu", "tp: 2, conc-list: [1]"),
                 "the 9 attention heads of smollm2-135m do not divide by tp 2");
  CHECK(warnings_of("Qwen3-30B-A3B", "bf16", "h200", "tp: 8, conc-list: [1]").empty());
  const TempFolder own;
  own.write("config.json",
            replace_all(read_text(source_path("configs/models/qwen3-0.6b/config.json")), "\": 16",
                        "\": 24"));
  check_contains(warnings_of(own.path(), "bf16", "cpu", "tp: 6, conc-list: [1]"), "the 8 KV heads");

  check_contains(warnings_of("org/unknown", "fp4", "mi300x", "tp: 1, conc-list: [1]"),
                 "c.yaml:1: k: the MI300X lacks fp4");
  CHECK(warnings_of("org/unknown", "fp4", "mi355x", "tp: 1, conc-list: [1]").empty());
}

}  // namespace
}  // namespace infersweep::testing::matrix_fit_test
