#include "fit/miniature.hpp"

#include "fit/model_shape.hpp"
#include "job/rehearsal.hpp"
#include "shapes/shapes.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::matrix_miniature_test {
namespace {

JsonField config_of(const Miniature& miniature) {
  return JsonField::parse(miniature.files.at("config.json"), "the miniature");
}

TEST_CASE("each known model's miniature is small, and has all its kinds of layer") {
  for (const fs::path& folder : list_folder(source_path("configs/models"))) {
    if (!is_folder(folder)) {
      continue;
    }
    INFO(folder);
    const fit::ModelShape whole = fit::read_model_shape(JsonField::load(folder / "config.json"));
    const fit::ModelShape small =
        fit::read_model_shape(config_of(fit::miniature_of({"m", folder}, {.precision = "bf16"})));
    CHECK(small.parameters < 3e6);
    for (const auto feature : {&fit::ModelShape::routed_parameters, &fit::ModelShape::state_bytes,
                               &fit::ModelShape::cached_per_token, &fit::ModelShape::window,
                               &fit::ModelShape::attended_tokens}) {
      CHECK((small.*feature > 0) == (whole.*feature > 0));
    }
    if (folder.filename() == "minimax-m3") {
      CHECK(small.attended_tokens == kernels::block_token_multiple);  // No block can be shorter.
    } else {
      CHECK(std::max(small.window, small.attended_tokens) < 0.8 * shortest_rehearsed_prompt);
    }
  }
}

TEST_CASE("a checkpoint's miniature keeps its own formats and lists of layers") {
  const TempFolder folder;
  const std::string shape = read_text(source_path("configs/models/glm-5/config.json"));
  folder.write(
      "config.json",
      R"({"mlp_layer_types": ["dense", "dense", "sparse", "sparse"], "eos_token_id": 154820,)" +
          shape.substr(shape.find('{') + 1));
  const Setup setup{.precision = "fp4", .runner = "mi355x"};
  CHECK(fit::miniature_of({"m", folder.path(), true}, setup).fp4_format == "mxfp4");

  folder.write("hf_quant_config.json", R"({"quantization": {"quant_algo": "NVFP4"}})");
  const Miniature miniature = fit::miniature_of({"m", folder.path(), true}, setup);
  CHECK(miniature.fp4_format.empty());
  check_contains(miniature.files.at("hf_quant_config.json"), "NVFP4");
  CHECK(config_of(miniature)["mlp_layer_types"].text() == R"(["dense","dense","sparse"])");
  CHECK_FALSE(config_of(miniature)["eos_token_id"].present());

  edit_file(folder / "config.json", "glm_moe_dsa", "mamba");
  check_contains(error_of([&] { fit::miniature_of({"m", folder.path(), true}, setup); }),
                 "'mamba'");
}

}  // namespace
}  // namespace infersweep::testing::matrix_miniature_test
