#include "cpu/cpu_device.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/parity.hpp"

namespace infersweep::testing::engine_prefix_test {
namespace {

/// A request's prompt depends only on its place, so those of one place begin alike.
void check_reuse_of_prefixes(const fs::path& folder, model::Options options, bool keeps_all) {
  options.max_length = 300;
  const LoadedModel plain(folder, kernels::cpu::make_device(1), options);
  options.caches_prefixes = true;
  const LoadedModel caching(folder, kernels::cpu::make_device(1), options);
  executor::Rank rank(*caching.model);
  scheduler::Engine engine(rank);
  for (const std::vector<int>& lengths :
       {std::vector{140, 64, 200}, {150, 65, 130}, {128, 200, 280}, {140, 64, 200}}) {
    const Served served = serve(engine, lengths, 5);
    CHECK((served.outputs == serve(*plain.model, lengths, 5).outputs));
    CHECK(served.statistics.used_pages == 0);
  }
  CHECK(engine.statistics().reused_tokens >= (keeps_all ? 8 * 64 : 0));
}

TEST_CASE("prefixes are reused and no token changes") {
  for (const char* name : tiny_families) {
    INFO(name);
    const LivelyModel model(name);
    check_reuse_of_prefixes(model.folder(), {.max_sequences = 16, .max_step_tokens = 100}, true);
    check_reuse_of_prefixes(model.folder(), {.max_sequences = 1}, false);
  }
}

TEST_CASE("a server reuses prefixes only when it is told to") {
  for (const bool is_told : {false, true}) {
    const EngineServer server(fixture("tiny-llama"),
                              is_told ? Arguments{"--enable-prefix-caching"} : Arguments{});
    CHECK((answers_of(server, {130}) == answers_of(server, {130})));
    CHECK(server.metric("reused_tokens_total") == (is_told ? 128 : 0));
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_prefix_test
