// The GPU kernels' own sources, on the emulator.

#include <regex>

#include "base/strings.hpp"
#include "emulated_gpu.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {
namespace {

using emulator::Order;

bool uses_tiles(std::string_view name) {
  return name.starts_with("linear") || name.starts_with("attention");
}

/// Every case runs shuffled. The other orders repeat only the kernels that differ between flavours,
/// but for mma and mfma16, which between them have both lane counts.
void check_in_every_order(const emulator::Chip& chip) {
  for (const Order order : {Order::forward, Order::reversed, Order::shuffled}) {
    INFO("order " << static_cast<int>(order));
    emulator::Behaviour behaviour{.order = order};
    const auto device = emulated_gpu(chip, behaviour);
    REQUIRE(device->info().fallbacks.empty());
    REQUIRE(chip.flavour.starts_with(device->info().kernels));
    const bool runs_all =
        order == Order::shuffled || chip.flavour == "mma" || chip.flavour == "mfma16";
    Failures failures;
    check::check_ops(*device, failures.report(),
                     [&](std::string_view name) { return runs_all || uses_tiles(name); });
    check::check_tiny_model(*device, failures.report());
    CHECK(failures.checks > 100);
    failures.check_none();
  }
}

TEST_CASE("the ops and a tiny model agree with the CPU on emulated mma tiles") {
  check_in_every_order({"mma"});
}

TEST_CASE("the ops and a tiny model agree with the CPU on emulated MFMA tiles of depth 16") {
  check_in_every_order({"mfma16"});
}

TEST_CASE("the ops and a tiny model agree with the CPU on emulated MFMA tiles of depth 32") {
  check_in_every_order({"mfma32"});
}

TEST_CASE("the ops and a tiny model agree with the CPU on emulated WMMA tiles") {
  check_in_every_order({"wmma"});
}

TEST_CASE("the ops and a tiny model agree with the CPU on portable tiles of 32 lanes") {
  check_in_every_order({"portable32"});
}

TEST_CASE("the ops and a tiny model agree with the CPU on portable tiles of 64 lanes") {
  check_in_every_order({"portable64"});
}

TEST_CASE("linear layers agree with the CPU when a library makes the large products") {
  emulator::Behaviour behaviour;
  const auto device = emulated_gpu({.flavour = "mma", .has_library = true}, behaviour);
  REQUIRE(device->info().library == "the emulated library");
  const auto bf16_linear = [](std::string_view name) {
    return name.starts_with("linear") && contains(name, "bf16");
  };
  Failures failures;
  check::check_ops(*device, failures.report(), bf16_linear);
  check::check_tiny_model(*device, failures.report());
  failures.check_none();

  behaviour.library_ignores_sums = true;
  check::check_ops(*device, failures.report(), bf16_linear);
  CHECK(!failures.names.empty());
}

TEST_CASE("the op cases fail when a matrix instruction swaps two lanes") {
  for (const char* flavour : {"mma", "mfma16", "mfma32", "wmma"}) {
    for (const char* name : {"linear bf16 16x63", "linear int8 401x", "attention ragged"}) {
      INFO(flavour << ", " << name);
      emulator::Behaviour behaviour;
      const auto device = emulated_gpu({flavour}, behaviour);
      behaviour.swaps_matrix_lanes = true;
      Failures failures;
      check::check_ops(*device, failures.report(),
                       [&](std::string_view candidate) { return candidate.starts_with(name); });
      CHECK(failures.names.size() == 1);
    }
  }
}

/// "file:line" of every barrier in the kernels' sources.
std::set<std::string> barriers_in_sources() {
  std::set<std::string> sites;
  for (const auto& file : fs::directory_iterator(source_path("kernels/gpu/device"))) {
    const std::string text = read_text(file.path());
    int number = 0;
    for (const std::string_view line : split(text, '\n')) {
      ++number;
      if (trim(line).starts_with("barrier();")) {
        sites.insert(file.path().filename().string() + ":" + std::to_string(number));
      }
    }
  }
  return sites;
}

bool passes_in_every_order(emulator::Behaviour& behaviour) {
  static const std::regex one_of_each_kernel(
      "linear bf16 (33|401)x.*|attention (prefill|decode at edges)|"
      "sample tokens of 5003 at temperature 1 top-k 0 top-p 1");
  for (const Order order : {Order::forward, Order::reversed, Order::shuffled}) {
    behaviour.order = order;
    Failures failures;
    try {
      check::check_ops(*emulated_gpu({"mma"}, behaviour), failures.report(), [](auto name) {
        return std::regex_match(name.begin(), name.end(), one_of_each_kernel);
      });
    } catch (const Error&) {
      return false;  // The self-test noticed.
    }
    if (!failures.names.empty()) {
      return false;
    }
  }
  return true;
}

TEST_CASE("a test fails without any one of the kernels' barriers") {
  emulator::Behaviour intact;
  REQUIRE(passes_in_every_order(intact));
  REQUIRE(intact.barriers_seen == barriers_in_sources());
  for (const std::string& barrier : intact.barriers_seen) {
    INFO(barrier);
    emulator::Behaviour broken{.skipped_barrier = barrier};
    CHECK_FALSE(passes_in_every_order(broken));
  }
}

}  // namespace
}  // namespace infersweep::testing
