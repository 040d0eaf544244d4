#include "cpu/cpu_device.hpp"
#include "model/slot_cache.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/parity.hpp"

namespace infersweep::testing::engine_offload_test {
namespace {

TEST_CASE("the slot that was used longest ago gives way") {
  model::SlotCache cache(5, 2);
  const int first = cache.claim(0);
  const int second = cache.claim(1);
  cache.touch(first);
  CHECK(cache.claim(2) == second);
  CHECK(cache.slot_of(1) == model::SlotCache::nowhere);
  CHECK(cache.slot_of(0) == first);
  cache.vacate(second);
  CHECK(cache.claim(3) == second);
}

void check_offload(const fs::path& folder) {
  const Arguments limits = {"--max-model-len", "160", "--max-num-seqs", "3", "--threads", "1"};
  const std::vector<Output> resident = answers_of(EngineServer(folder, limits));
  for (const auto& [slots, share] : {std::pair("2", "1"), {"5", "0.5"}, {"100", "1"}}) {
    INFO(slots << " slots, " << share << " copied");
    const EngineServer server(folder, joined(limits, {"--offload-experts", "--expert-slots", slots,
                                                      "--expert-copy-share", share}));
    check_alike(resident, answers_of(server));
    const double hit_rate =
        server.metric("expert_hits_total") / server.metric("expert_lookups_total");
    CHECK(hit_rate < 1);
    CHECK((slots != std::string("100") || hit_rate > 0.5));
  }
}

TEST_CASE("experts that pass through a few slots give the same log-probabilities") {
  for (const char* name : tiny_families) {
    INFO(name);
    check_offload(LivelyModel(name).folder());
  }
  for (const char* name : quantised_families) {
    INFO(name);
    check_offload(fixture(name));
  }
}

TEST_CASE("the choice between copying and computing an expert follows from a measurement") {
  const JsonField facts =
      EngineServer(fixture("tiny-qwen3-moe"), {"--offload-experts", "--expert-slots", "4"})
          .json("/version");
  const double copying = facts["expert_copy_gb_s"].number(1e-6, 1e6);
  const double computing = facts["expert_cpu_gb_s"].number(1e-6, 1e6);
  CHECK(facts["expert_copy_share"].number(0, 1) ==
        Approx(computing < 2 * copying ? 1 : copying / (copying + computing)));
}

TEST_CASE("a model without experts cannot offload them") {
  check_contains(error_of([] {
                   LoadedModel(fixture("tiny-llama"), kernels::cpu::make_device(1),
                               {.offload = model::Offload()});
                 }),
                 "the model has no experts");
}

}  // namespace
}  // namespace infersweep::testing::engine_offload_test
