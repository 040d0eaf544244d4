// How models are divided, from their configs alone.

#include "cpu/cpu_device.hpp"
#include "model/capacity.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::engine_shard_test {
namespace {

using model::Range;
using model::Shard;

model::Config config_of(const std::string& name) {
  return model::read_config(JsonField::load(source_path("configs/models") / name / "config.json"));
}

TEST_CASE("the ranks' shares of heads and widths cover each exactly once") {
  for (const char* name :
       {"smollm2-135m", "qwen3-235b-a22b", "qwen3.6-35b-a3b", "glm-5", "gpt-oss-20b"}) {
    const model::Config config = config_of(name);
    for (int ranks = 1; ranks <= 9; ++ranks) {
      INFO(name << " on " << ranks);
      const auto total = [&](Range Shard::* part) {
        int end = 0;
        for (int rank = 0; rank < ranks; ++rank) {
          const Range range = shard_of(config, kernels::WeightFormat::fp8, {ranks}, rank).*part;
          CHECK(range.first == end);
          end += range.count;
        }
        return end;
      };
      CHECK(total(&Shard::query_heads) == config.attention.heads.query_heads + config.latent.heads);
      CHECK(total(&Shard::value_heads) == config.delta.value_heads);
      CHECK(total(&Shard::ffn) == config.ffn_size);
      CHECK(total(&Shard::expert_width) == config.experts.width);
      CHECK(total(&Shard::vocabulary) == config.vocabulary);
    }
  }
}

TEST_CASE(
    "no full-size model has a block of scales cut, and each rank has its share of the bytes") {
  const auto device = kernels::cpu::make_device(1);
  for (const char* name : {"qwen3-235b-a22b", "qwen3.6-35b-a3b", "deepseek-r1", "gpt-oss-120b"}) {
    model::Config config = config_of(name);
    config.layers.resize(4);
    config.vocabulary = 1024;
    for (const auto precision : {kernels::WeightFormat::fp8, kernels::WeightFormat::mxfp4}) {
      const auto plan = [&](model::Topology topology, int rank) {
        return plan_capacity(
            config, {.precision = precision, .max_length = 64, .topology = topology, .rank = rank},
            *device, 1ULL << 50U);
      };
      const std::uint64_t whole = plan({}, 0).weight_bytes;
      for (const int rank : {0, 3, 7}) {
        INFO(name << ", rank " << rank);
        const model::Capacity divided = plan({8, rank == 7 ? 8 : 1}, rank);
        CHECK(divided.weight_bytes < whole / 5);
        CHECK(divided.widened == 0);
      }
    }
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_shard_test
