// The engine's choice of kernels by measurement, with libraries that stand in for the vendors'.

#include <regex>

#include "check/stopwatch.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "cpu/cpu_device.hpp"
#include "platform/clock.hpp"
#include "stand_in_machine.hpp"

namespace infersweep::testing::gpu_choosing_test {
namespace {

/// Our own kernel and the library are both candidates for this product of the model.
constexpr const char* sum_problem = "linear bf16 72 to 40, 32 rows";

struct TunedMachine {
  TempFolder cache;

  [[nodiscard]] Machine with(const std::string& fault) const {
    return {.architecture = "gfx950",
            .fault = fault,
            .more = {{"INFERSWEEP_GPU_TUNING", "auto"},
                     {"INFERSWEEP_GPU_LIBRARY", "auto"},
                     {"INFERSWEEP_GPU_CACHE", cache.path()}}};
  }

  [[nodiscard]] EngineServer serve(const std::string& fault, const Arguments& flags = {}) const {
    return EngineServer(
        fixture("tiny-qwen3"),
        joined({"--device", "hip", "--max-num-seqs", "1", "--max-num-batched-tokens", "32"}, flags),
        with(fault).environment());
  }

  [[nodiscard]] fs::path journal() const {
    for (const auto& file : fs::directory_iterator(cache.path())) {
      if (file.path().extension() == ".jsonl") {
        return file.path();
      }
    }
    return {};
  }

  /// Returns the journal's result for a candidate of `sum_problem`.
  [[nodiscard]] JsonField result_of(std::string_view candidate) const {
    const std::string text = read_text(journal());
    for (const std::string_view line : split(trim(text), '\n')) {
      JsonField entry = JsonField::parse(line, "the journal");
      if (entry["event"].string() == "result" && entry["problem"].string() == sum_problem &&
          entry["candidate"].string() == candidate) {
        return entry;
      }
    }
    fail("the journal has no result for {}", candidate);
  }
};

std::string fallbacks_of(const EngineServer& server) {
  return server.json("/version")["fallbacks"].text();
}

std::string choices_of(const EngineServer& server) {
  return server.json("/version")["kernel_choices"].text();
}

TEST_CASE("a wrong or crashing library is passed over, and the reason is recorded") {
  const auto [fault, reason] = GENERATE(std::pair("library-ignores-sums", "its results are wrong"),
                                        std::pair("library-crash", "Segmentation fault"));
  const TunedMachine machine;
  EngineServer server = machine.serve(fault);
  CHECK(complete(server) == completion_on_cpu());
  CHECK(server.json("/version")["kernel_choices"][sum_problem].string() != "library");
  check_contains(fallbacks_of(server), "the kernel 'library' is passed over");
  check_contains(fallbacks_of(server), reason);
  check_contains(server.program().errors(), reason);
}

TEST_CASE("a slow library is passed over, unless it is pinned") {
  const TunedMachine machine;
  {
    const EngineServer server = machine.serve("library-slow");
    const std::string chosen = server.json("/version")["kernel_choices"][sum_problem].string();
    CHECK(chosen != "library");
    CHECK(machine.result_of("library")["seconds"].number(0, 1e9) >
          machine.result_of(chosen)["seconds"].number(0, 1e9));
  }
  const TempFolder folder;
  const auto pinning = [&](const char* candidate) {
    return machine.serve(
        "", {"--gpu-choices",
             folder.write("pins.json", fmt::format(R"({{"{}": "{}"}})", sum_problem, candidate))});
  };
  const EngineServer pinned = pinning("library");
  CHECK(pinned.json("/version")["kernel_choices"][sum_problem].string() == "library");
  CHECK(complete(pinned) == completion_on_cpu());
  check_contains(fallbacks_of(pinning("gone")), "cannot run here; the first is 'gone'");
  check_contains(
      fallbacks_of(machine.serve("", {"--gpu-choices", folder.write("none.json", "{}")})),
      "none.json pins no shape of this model");
  const std::string typo = fmt::format(R"({{"{}": "library", "linaer": "gemv"}})", sum_problem);
  EngineServer mistyped = machine.serve("", {"--gpu-choices", folder.write("typo.json", typo)});
  check_contains(mistyped.program().errors(), "lacks 1 pinned shape; the first is 'linaer'");
}

TEST_CASE("a pin of prompt attention holds for a model with sinks") {
  const TunedMachine machine;
  const TempFolder folder;
  const char* problem = "prompt attention fp8, 4 on 2 heads of 32 with sinks";
  const auto bench = [&](const std::string& fault, const char* candidate) {
    return machine.with(fault).run(
        {"infersweep-engine",
         "bench",
         "--device",
         "hip",
         "--model",
         fixture("tiny-gpt-oss"),
         "--kv-cache-dtype",
         "fp8",
         "--gpu-library",
         "none",
         "--input-len",
         "128",
         "--output-len",
         "2",
         "--repetitions",
         "1",
         "--format",
         "json",
         "--gpu-choices",
         folder.write("pins.json", fmt::format(R"({{"{}": "{}"}})", problem, candidate))});
  };
  check_contains(bench("", "widened-tiles").output, R"(with sinks": "widened-tiles")");

  // The journal is complete by now, so a fault in widening meets only the engine itself.
  CHECK(bench("widen_pages", "tiles").code == 0);
  CHECK(bench("widen_pages", "widened-tiles").code == 1);
}

TEST_CASE("the stopwatch times only one call of an op that is very slow") {
  const auto device = kernels::cpu::make_device(1);
  int last_index = 0;
  const auto slow_op = [&](int index) {
    last_index = std::max(last_index, index);
    sleep_seconds(0.01);
  };
  CHECK(check::Stopwatch(*device).seconds_of(50, slow_op, 0.001) >= 0.01);
  CHECK(last_index == 0);
}

TEST_CASE("a file that holds no choice of kernels is refused") {
  const TunedMachine machine;
  const TempFolder folder;
  const Finished steps = machine.with("").run(
      {"infersweep-engine", "steps", "--device", "hip", "--model", fixture("tiny-qwen3"),
       "--batch-sizes", "1", "--context", "8", "--input-len", "8", "--gpu-choices",
       folder.write("pins.json", R"({"kernel_choices": null})")});
  CHECK(steps.code == 1);
  check_contains(steps.errors, "--gpu-choices takes an object that maps shapes to kernels");
}

TEST_CASE("kernels are measured once, and a journal that was cut short is completed") {
  const TunedMachine machine;
  const std::string first = choices_of(machine.serve(""));
  const std::string journal = read_text(machine.journal());
  CHECK(choices_of(machine.serve("")) == first);
  CHECK(read_text(machine.journal()) == journal);

  const std::string most = journal.substr(0, journal.size() - 150);
  write_file(machine.journal(), most);
  CHECK(fallbacks_of(machine.serve("")) == "[]");
  CHECK(read_text(machine.journal()).starts_with(most + "\n{"));
}

TEST_CASE("no kernel of ours is found wrong at the shapes of a quantised model with experts") {
  const TunedMachine machine;
  const Finished steps = machine.with("").run(
      {"infersweep-engine", "steps", "--device", "hip", "--model", fixture("tiny-deepseek"),
       "--precision", "fp8", "--layers", "1", "--batch-sizes", "1", "--context", "8", "--input-len",
       "130", "--format", "json"});
  INFO(steps.errors);
  REQUIRE(steps.code == 0);
  CHECK(steps.json()["fallbacks"].text() == "[]");
  for (const char* kind : {"linear fp8", "experts fp8", "latent"}) {
    check_contains(steps.json()["kernel_choices"].text(), kind);
  }
}

TEST_CASE("a sweep stores the choice of kernels, and rerun pins it") {
  const TunedMachine machine;
  const Workspace workspace;
  const Entry entry{.isl = 12, .osl = 2, .concurrencies = "1", .runner = "hip"};
  (void)machine.with("").run(workspace.sweep_command({entry}), workspace.folder.path());
  const JsonField first = workspace.rows().at(0);

  // By this journal, the library is the fastest kernel wherever it is a candidate.
  const std::string journal = read_text(machine.journal());
  const std::regex seconds(R"(("candidate":"library","seconds":)[^}]+)");
  const bool had_library =
      contains(first["provenance"]["engine"]["kernel_choices"].text(), "library");
  write_file(machine.journal(),
             std::regex_replace(journal, seconds, had_library ? "$01 9" : "$01 0"));
  REQUIRE(read_text(machine.journal()) != journal);

  const Finished rerun =
      machine.with("").run({"infersweep", "rerun", "--name", "again"}, workspace.folder.path());
  INFO(rerun.errors);
  (void)machine.with("").run(workspace.sweep_command({entry}), workspace.folder.path());
  const auto choices = to_vector(workspace.rows(), [](const JsonField& row) {
    return row["provenance"]["engine"]["kernel_choices"].text();
  });
  REQUIRE(choices.size() == 3);
  CHECK(choices[1] == choices[0]);
  CHECK(choices[2] != choices[0]);
}

}  // namespace
}  // namespace infersweep::testing::gpu_choosing_test
