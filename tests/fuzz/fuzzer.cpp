// libFuzzer's entry points. FUZZ_TARGET names the target, and FUZZ_CORPUS a folder for its seeds.

#include <algorithm>

#include "fuzz/target.hpp"
#include "platform/machine.hpp"

namespace infersweep::fuzz {
namespace {

Target chosen_target() {
  const std::string name = environment_variable("FUZZ_TARGET").value_or("");
  const std::vector<Target> targets = all_targets();
  const auto target = std::ranges::find(targets, name, &Target::name);
  if (target == targets.end()) {
    for (const Target& other : targets) {
      fmt::print("{}\n", other.name);
    }
    std::exit(name.empty() ? 0 : exit_usage);
  }
  return *target;
}

}  // namespace
}  // namespace infersweep::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace infersweep;
  const fuzz::Target target = fuzz::chosen_target();
  if (const auto corpus = environment_variable("FUZZ_CORPUS")) {
    int number = 0;
    for (const std::string& seed : target.seeds()) {
      write_file(fs::path(*corpus) / fmt::format("seed-{}", ++number), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  static const infersweep::fuzz::Target target = infersweep::fuzz::chosen_target();
  accepts(target, {bytes, size});
  return 0;
}
