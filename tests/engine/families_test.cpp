// The families at full size from their configs, and at tiny size behind the server.

#include "model/tensor_table.hpp"
#include "reference/reference_device.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/parity.hpp"

namespace infersweep::testing::engine_families_test {
namespace {

std::int64_t parameters_of(const std::string& folder) {
  const JsonField file = JsonField::load(source_path("configs/models") / folder / "config.json");
  const auto device = kernels::reference::make_device();
  kernels::Arena sizer;
  const model::TensorTable table =
      model::make_tensor_table(model::read_config(file), {}, *device, sizer);
  return static_cast<std::int64_t>(table.parameters());
}

TEST_CASE("the tensor table accounts for every parameter of each full-size model") {
  // Those published for the checkpoints. R1's leaves out its draft layer.
  const std::map<std::string, std::int64_t> published = {
      {"deepseek-r1", 671'026'419'200},   {"qwen3-235b-a22b", 235'093'634'560},
      {"qwen3-30b-a3b", 30'532'122'624},  {"mixtral-8x7b", 46'702'792'704},
      {"mistral-7b-v0.3", 7'248'023'552}, {"qwen2.5-7b", 7'615'616'512},
      {"phi-3-mini-4k", 3'821'079'552},   {"gpt-oss-120b", 116'829'156'672},
      {"gpt-oss-20b", 20'914'757'184}};
  std::map<std::string, std::int64_t> by_transformers;
  for (const JsonField& counted : expected("parameters")["cases"].items()) {
    by_transformers[counted["model"].string()] = counted["parameters"].integer(1, 1LL << 50);
  }
  std::map<std::string, std::int64_t> ours;
  for (const fs::path& folder : list_folder(source_path("configs/models"))) {
    if (is_folder(folder)) {
      ours[folder.filename()] = parameters_of(folder.filename());
    }
  }
  CHECK(ours == by_transformers);
  CHECK(std::ranges::includes(ours, published));
}

/// Asks for tokens to follow the whole prompt of the fixture's expectation.
std::vector<int> complete(const EngineServer& server, const JsonField& expectation) {
  const std::string request =
      fmt::format(R"({{"model":"m","prompt":{},"max_tokens":4,"temperature":0,"ignore_eos":true,)"
                  R"("return_token_ids":true}})",
                  expectation["prompt"].text());
  return server.json("/v1/completions", request)["choices"].at(0)["token_ids"].integers(0, 1 << 20);
}

TEST_CASE("each family serves the token that transformers ranks first") {
  for (const std::string name : all_families()) {
    INFO(name);
    const JsonField expectation = expected(name + "-logits");
    const JsonField last = expectation["cases"].items().back();
    const std::vector<int> tokens = complete(EngineServer(fixture(name)), expectation);
    REQUIRE(tokens.size() == 4);
    CHECK(tokens.front() == last["tokens"].at(0).int32(0, 1 << 20));
  }
}

TEST_CASE("the server says which formats it really runs") {
  struct Case {
    std::string model;
    Arguments flags;
    std::string precision;
    std::vector<std::string> formats;
    std::string cache = "bf16";
  };
  for (const Case& tried : std::vector<Case>{
           {"tiny-qwen3-moe", {"--precision", "fp8"}, "fp8", {"bf16", "fp8"}},
           {"tiny-qwen3.5", {"--precision", "int8"}, "int8", {"bf16", "int8"}},
           {"tiny-deepseek", {"--precision", "fp4"}, "fp4", {"bf16", "fp8", "nvfp4"}},
           {"tiny-gpt-oss",
            {"--precision", "fp4", "--fp4-format", "mxfp4"},
            "fp4",
            {"bf16", "fp8", "mxfp4"}},
           {"tiny-glm", {"--kv-cache-dtype", "fp8"}, "bf16", {"bf16"}, "fp8"},
           {"tiny-deepseek", {"--precision", "int4"}, "int4", {"bf16", "fp8", "int4"}},
           {"kimi-k2.5-int4", {}, "int4", {"bf16", "int4"}},
           {"glm-fp8-blocks", {}, "fp8", {"bf16", "fp8"}},
           {"gpt-oss-mxfp4", {"--precision", "fp4"}, "fp4", {"bf16", "mxfp4"}},
           {"qwen3.5-modelopt-mixed",
            {"--kv-cache-dtype", "fp8"},
            "fp4",
            {"bf16", "fp8", "nvfp4"},
            "fp8"},
       }) {
    INFO(tried.model);
    const EngineServer server(fixture(tried.model), tried.flags);
    const JsonField facts = server.json("/version");
    std::vector<std::string> formats = facts["weight_formats"].keys();
    std::ranges::sort(formats);
    CHECK(formats == tried.formats);
    CHECK(facts["precision"].string() == tried.precision);
    CHECK(facts["kv_cache_dtype"].string() == tried.cache);
    CHECK(facts["arithmetic"].string() == (tried.precision == "int8" ? "int8" : "bf16"));
    CHECK(complete(server, expected(tried.model + "-logits")).size() == 4);
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_families_test
