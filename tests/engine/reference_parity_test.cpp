// scripts/check-traps requires that each mistake it knows makes one of these tests fail.

#include "reference/reference_device.hpp"
#include "support/catch.hpp"
#include "support/parity.hpp"

namespace infersweep::testing::engine_reference_parity_test {
namespace {

std::unique_ptr<kernels::Device> make_reference() {
  return kernels::reference::make_device();
}

TEST_CASE("tiny models give the logits of transformers on the reference device") {
  check_dense_fixtures(make_reference);
}

TEST_CASE("each family and format gives the logits of transformers on the reference device") {
  check_family_and_format_fixtures(make_reference);
}

TEST_CASE("the reference device starts a sequence afresh in a used state slot") {
  check_reuse("tiny-qwen3.5", make_reference);
}

TEST_CASE("a config may list several end tokens") {
  const JsonField file = JsonField::load(fixture("tiny-glm") / "config.json");
  CHECK(model::read_config(file).eos_tokens == std::vector{1, 2, 3});
}

}  // namespace
}  // namespace infersweep::testing::engine_reference_parity_test
