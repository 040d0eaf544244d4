// The GPU kernels' own sources, on the emulator.

#include <map>
#include <regex>

#include "core/strings.hpp"
#include "emulated_gpu.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::gpu_ops_test {
namespace {

using emulator::Order;

bool uses_tiles(std::string_view name) {
  static const std::regex names(
      "linear\\w* (bf16|int8).*|.* narrowed|(attention|latent_attention|select_tokens|latent_mix "
      "prompt|delta_rule prompt).*");
  return std::regex_match(name.begin(), name.end(), names);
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
    check::check_tiny_models(*device, failures.report(), [&](std::string_view name) {
      return is_dense_model(name) || order == Order::shuffled;
    });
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
  REQUIRE(device->info().libraries.at(0) == "the emulated library");
  const auto linear = [](std::string_view name) {
    return name.starts_with("linear") && !contains(name, "int8");
  };
  Failures failures;
  check::check_ops(*device, failures.report(), linear);
  check::check_tiny_models(*device, failures.report());
  failures.check_none();

  behaviour.library_ignores_sums = true;
  check::check_ops(*device, failures.report(), [](std::string_view name) {
    return name.starts_with("linear_add bf16 401x") || name.starts_with("linear_add nvfp4 129x");
  });
  CHECK(failures.names.size() == 2);
}

TEST_CASE("the candidates that are no default agree with the CPU on each kind of tile") {
  const std::vector<std::pair<std::string, std::regex>> candidates = {
      {"wide_gemv",
       std::regex(R"(linear\w* \w+ (33|64|70|100)x.*|experts_add \w+ (45|70) rows.*)")},
      {"gemv", std::regex(R"(experts_add \w+ (1|2) rows.*|mix_experts.*)")},
      {"gemm", std::regex(R"(experts_add \w+ (18|45) rows.*)")},
      {"stream16", std::regex(R"(linear\w* \w+ (1|3|5|17)x.*|experts_add \w+ (1|18) rows.*)")},
      {"stream64", std::regex(R"(linear\w* \w+ (64|70|100)x.*|experts_add \w+ (140|400) rows.*)")},
      {"stream128", std::regex(R"(linear\w* \w+ (70|100|129|130)x.*|experts_add \w+ 140 rows.*)")},
      {"tiles", std::regex("attention .* in fp8")},
      {"absorbed", std::regex("latent_mix prompt among decodes")}};
  for (const std::string& flavour : tile_flavours) {
    emulator::Behaviour behaviour{.order = Order::shuffled};
    const auto device = emulated_gpu({flavour}, behaviour);
    for (const auto& candidate : candidates) {
      INFO(candidate.first << " on " << flavour);
      device->choose({{"*", candidate.first}});
      Failures failures;
      check::check_ops(*device, failures.report(), [&](std::string_view name) {
        // The reference for those rounds its inputs as only the GEMM does.
        return !name.ends_with("narrowed") &&
               std::regex_match(name.begin(), name.end(), candidate.second);
      });
      CHECK(failures.checks > 0);
      failures.check_none();
    }
  }
}

TEST_CASE("libraries for FP8, experts and attention agree with the CPU, or are seen to decline") {
  const std::vector<std::pair<std::string, std::string>> candidates = {
      {"library-fp8", R"(linear\w* fp8 .* narrowed)"},
      {"grouped-library-fp8", "experts_add fp8 90 rows.*"},
      {"attention-library", "attention (prefill over|prompts among).*"},
      {"expanded-library", "latent_mix prompt of full heads.*"}};
  const bool declines = GENERATE(false, true);
  for (const auto& [candidate, cases] : candidates) {
    INFO(candidate);
    emulator::Behaviour behaviour{.order = Order::shuffled};
    const auto device =
        emulated_gpu({.flavour = "mma", .has_library = true, .has_fp8_library = true}, behaviour);
    device->choose({{"*", candidate}});
    behaviour.library_calls = 0;
    behaviour.library_declines = declines;
    const std::regex names(cases);
    Failures failures;
    check::check_ops(*device, failures.report(), [&](std::string_view name) {
      return std::regex_match(name.begin(), name.end(), names);
    });
    failures.check_none();
    CHECK((declines || behaviour.library_calls > 0));
    CHECK(device->info().fallbacks.empty() == !declines);
  }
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

/// For each file with a barrier, cases that need it.
const std::map<std::string, std::string> cases_by_file = {
    {"attention_prefill.cuh", "attention prefill"},
    {"delta.cuh", "delta_rule long chunks"},
    {"delta_chunks.cuh", "delta_rule (KDA )?prompts among decodes"},
    {"delta_scan.cuh", "delta_rule prompts among decodes"},
    {"experts.cuh", "route groups|experts_add bf16 45 rows.*"},
    {"gemm.cuh", "linear bf16 401x.*"},
    {"gemv.cuh", "linear_heads 1x512.*|linear bf16 (33x|2x4200).*"},
    {"indexer.cuh", "select_tokens .*"},
    {"latent_attention.cuh", "latent_attention (full width|long decode|ragged)"},
    {"latent_few_rows.cuh", "latent_mix one row"},
    {"narrow_gemm.cuh", "linear_add fp8 .* narrowed"},
    {"probes.cu", ""},
    {"reduce.cuh", "sample tokens of 5003 at temperature 1 top-k 0 top-p 1 min-p 0 penalty 1"},
    {"residuals.cuh", "attend_residuals 8 of 1100"},
    {"sample.cuh", "sample (tokens of 5003 .* top-k 12 .*|logprobs of 5003 greedily with edits)"},
    {"softmax.cuh", "attention decode at edges"},
    {"stream.cuh", "linear bf16 (17x1024|100x320).*|experts_add int8 18 rows.*"}};

bool passes_in_every_order(emulator::Behaviour& behaviour, const std::string& cases) {
  const std::regex names(cases);
  for (const Order order : {Order::forward, Order::reversed, Order::shuffled}) {
    behaviour.order = order;
    Failures failures;
    try {
      const auto device = emulated_gpu({"mma"}, behaviour);
      if (device->info().failed_self_test) {
        return false;
      }
      // Only the wide gemv has rows enough to need its second barrier.
      device->choose({{"*", cases == cases_by_file.at("gemv.cuh") ? "wide_gemv" : ""}});
      check::check_ops(*device, failures.report(), [&](auto name) {
        return std::regex_match(name.begin(), name.end(), names);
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
  for (const auto& [file, cases] : cases_by_file) {
    REQUIRE(passes_in_every_order(intact, cases));
  }
  REQUIRE(intact.barriers_seen == barriers_in_sources());
  for (const std::string& barrier : intact.barriers_seen) {
    INFO(barrier);
    emulator::Behaviour broken{.skipped_barrier = barrier};
    CHECK_FALSE(
        passes_in_every_order(broken, cases_by_file.at(barrier.substr(0, barrier.find(':')))));
  }
}

}  // namespace
}  // namespace infersweep::testing::gpu_ops_test
