#include <random>

#include "fuzz/target.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::fuzz_replay_test {
namespace {

TEST_CASE("each fuzzed parser accepts its seeds, and refuses them cut short or takes them whole") {
  for (const fuzz::Target& target : fuzz::all_targets()) {
    INFO(target.name);
    std::mt19937 random(1);
    int refused = 0;
    for (const std::string& seed : target.seeds()) {
      INFO(seed);
      CHECK_NOTHROW(target.take(seed));
      for (int trial = 0; trial < 20; ++trial) {
        refused += accepts(target, seed.substr(0, random() % seed.size())) ? 0 : 1;
      }
    }
    CHECK(refused > 0);
  }
}

TEST_CASE("what the fuzzer has found does no more harm") {
  int finds = 0;
  for (const fuzz::Target& target : fuzz::all_targets()) {
    for (const fs::path& file : list_folder(fuzz::source_path("tests/fuzz/finds") / target.name)) {
      INFO(file);
      CHECK_NOTHROW(accepts(target, fuzz::source_file(file)));
      ++finds;
    }
  }
  CHECK(finds > 0);
}

}  // namespace
}  // namespace infersweep::testing::fuzz_replay_test
