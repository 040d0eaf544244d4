// Whole models on the emulator, with captured decode steps.

#include <cmath>

#include "cpu/cpu_device.hpp"
#include "emulated_gpu.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/lively_model.hpp"
#include "support/speculation.hpp"
#include "support/steering.hpp"

namespace infersweep::testing::gpu_model_test {
namespace {

TEST_CASE("tiny models give the logits of transformers on emulated GPUs") {
  const std::string name = GENERATE("tiny-llama", "tiny-qwen3");
  for (const std::string& flavour : tile_flavours) {
    INFO(name << " on " << flavour);
    emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
    check_parity(fixture(name), expected(name + "-logits"), [&] {
      return emulated_gpu({.flavour = flavour, .has_library = flavour == "mma"}, behaviour);
    });
  }
}

DeviceMaker maker_of(const std::string& flavour, emulator::Behaviour& behaviour) {
  return [flavour, &behaviour] { return emulated_gpu({flavour}, behaviour); };
}

TEST_CASE("each family gives the logits of transformers on emulated GPUs") {
  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  for (const std::string& flavour : tile_flavours) {
    for (const char* name :
         {"tiny-qwen3-moe", "tiny-qwen3.5", "tiny-deepseek", "tiny-glm", "tiny-gpt-oss"}) {
      check_stored_parity(name, maker_of(flavour, behaviour));
    }
  }
}

// These have longer prompts. The op cases try their kernels on every kind of tile.
TEST_CASE("the later families give the logits of transformers on emulated GPUs of both widths") {
  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  for (const char* name : {"tiny-deepseek-v4", "tiny-minimax-m3", "tiny-kimi-k3"}) {
    check_stored_parity(name, maker_of("mfma32", behaviour));
  }
  for (const char* name : all_families()) {
    check_stored_parity(name, maker_of("mma", behaviour));
  }
}

TEST_CASE("quantised checkpoints give the logits of their decoded weights on emulated GPUs") {
  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  for (const char* name : quantised_families) {
    check_stored_parity(name, maker_of("wmma", behaviour));
    check_stored_parity(name, maker_of("mfma32", behaviour));
  }
  for (const char* name : quantised_llamas) {
    check_stored_parity(name, maker_of("mma", behaviour));
  }
}

TEST_CASE("a GPU narrows inputs only for a checkpoint that was made for it, and only if allowed") {
  using enum kernels::WeightFormat;
  using Formats = std::set<kernels::WeightFormat>;
  emulator::Behaviour behaviour;
  const auto narrowed = [&](const char* flavour, const char* name, model::Options options = {}) {
    text::ModelSource source(fixture(name), "", {}, {});
    const auto device = emulated_gpu({flavour}, behaviour);
    return model::plan_capacity(model::load_config(source), options, *device,
                                device->available_bytes())
        .narrowed;
  };
  CHECK(narrowed("mma", "glm-fp8-blocks") == Formats{fp8});
  CHECK(narrowed("mma", "glm-fp8-blocks", {.narrows_inputs = false}).empty());
  CHECK(narrowed("wmma", "glm-fp8-blocks").empty());
  CHECK(narrowed("mma", "llama-modelopt-nvfp4") == Formats{nvfp4});
  CHECK(narrowed("mfma32", "llama-modelopt-nvfp4").empty());
  CHECK(narrowed("mfma32", "llama-quark-mixed") == Formats{fp8, mxfp4});
  CHECK(narrowed("mma", "gpt-oss-mxfp4").empty());
  CHECK(narrowed("mma", "qwen3.5-modelopt-mixed") == Formats{fp8});  // Its NVFP4 is W4A16.
  CHECK(narrowed("mma", "tiny-llama", {.precision = mxfp4}) == Formats{mxfp4});
}

/// Compares up to the first token that differs, which must be a tie within rounding. Returns how
/// many were equal.
int count_alike(const Output& left, const Output& right) {
  constexpr double rounding = 0.05;
  REQUIRE(left.size() == right.size());
  int equal = 0;
  for (; equal < std::ssize(left); ++equal) {
    CHECK(std::abs(left[equal].second - right[equal].second) < rounding);
    if (left[equal].first != right[equal].first) {
      break;
    }
  }
  return equal;
}

TEST_CASE("a GPU's greedy tokens do not depend on the batch or chunking or preemption") {
  const std::vector<int> lengths = {60, 1, 30, 31, 100, 5, 64};
  constexpr int max_tokens = 12;
  const auto serve_on = [&](std::unique_ptr<kernels::Device> device, model::Options options) {
    options.max_length = 100 + max_tokens;
    const LoadedModel loaded(fixture("tiny-qwen3"), std::move(device), options);
    return serve(*loaded.model, lengths, max_tokens);
  };
  const Served on_cpu = serve_on(kernels::cpu::make_device(1), {.max_sequences = 1});

  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  const LoadedModel sizing(fixture("tiny-qwen3"), emulated_gpu({"mma"}, behaviour),
                           {.max_length = 100 + max_tokens, .max_sequences = 1});
  const std::uint64_t one_request = sizing.model->capacity().kv_cache_bytes;
  for (const model::Options& options :
       {model::Options{.max_sequences = 1}, model::Options{.max_sequences = 7},
        model::Options{.max_sequences = 7, .max_step_tokens = 7},
        model::Options{.max_sequences = 7, .kv_cache_bytes = one_request}}) {
    const Served served = serve_on(emulated_gpu({"mma"}, behaviour), options);
    CHECK((served.statistics.preemptions > 0) == (options.kv_cache_bytes > 0));
    int equal = 0;
    for (const int greedy : {0, 1, 3, 4, 6}) {
      equal += count_alike(served.outputs[greedy], on_cpu.outputs[greedy]);
    }
    CHECK(equal > 4 * max_tokens);
  }
}

TEST_CASE("an emulated GPU steers tokens and scores a prompt as transformers does") {
  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  for (const char* flavour : {"mma", "mfma32"}) {
    const LoadedModel loaded(fixture("tiny-qwen3"), emulated_gpu({flavour}, behaviour),
                             {.max_length = 160, .max_sequences = 6, .max_step_tokens = 100});
    check_steering_parity(*loaded.model);
  }
}

TEST_CASE("captured speculation on a GPU steers and scores as the CPU does without it") {
  const LivelyModel model("tiny-deepseek", 4);
  const model::Options options{.max_length = 48, .max_sequences = 3};
  const LoadedModel plain(model.folder(), kernels::cpu::make_device(1), options);
  executor::Rank on_cpu(*plain.model);
  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  model::Options speculative = options;
  speculative.draft_tokens = 2;
  Speculator speculator(model.folder(), emulated_gpu({"mma"}, behaviour), speculative);
  const Served served = serve_steered(speculator.rank(), {9, 1, 4}, 10);
  check_alike(serve_steered(on_cpu, {9, 1, 4}, 10).outputs, served.outputs, 0.05);
  CHECK(served.statistics.accepted_drafts > 0);
}

TEST_CASE("each family's MTP head gives the logits of its reference on an emulated GPU") {
  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  for (const char* name : families_with_heads) {
    check_head_parity(name, maker_of("mma", behaviour));
  }
}

TEST_CASE("speculation on a GPU is captured, and gives the CPU's tokens") {
  const std::vector<int> lengths = {28, 3, 9};
  const LivelyModel draft("tiny-qwen3-moe", 4);
  for (const auto& [name, draft_folder] : {std::pair("tiny-qwen3.5", fs::path()),
                                           {"tiny-deepseek", {}},
                                           {"tiny-gpt-oss", draft.folder()}}) {
    INFO(name);
    const LivelyModel model(name, 4);
    const LoadedModel plain(model.folder(), kernels::cpu::make_device(1),
                            {.max_length = 48, .max_sequences = 1});
    emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
    Speculator speculator(model.folder(), emulated_gpu({"mma"}, behaviour),
                          {.max_length = 48, .max_sequences = 4, .draft_tokens = 2}, draft_folder);
    const Served served = serve(speculator.rank(), lengths, 8);
    check_alike(serve(*plain.model, lengths, 8).outputs, served.outputs, 0.05);
    CHECK(served.statistics.accepted_drafts > 0);
    // After the prefill, a step verifies once and drafts twice.
    CHECK(std::cmp_greater_equal(behaviour.graph_launches, 3 * (served.statistics.steps - 1)));
  }
}

TEST_CASE("a GPU's pages and snapshots come back from the host tier as they left") {
  const LivelyModel model("tiny-qwen3.5");
  Prompt first(40, 5);
  Prompt later = first;
  later.back() = 6;
  const std::vector<std::vector<Prompt>> rounds = {{first}, {Prompt(40, 7)}, {later}};
  emulator::Behaviour behaviour{.order = emulator::Order::shuffled};
  model::Options options{.max_length = 64, .max_sequences = 1, .caches_prefixes = true};
  std::uint64_t page_bytes = 0;
  const auto served = [&] {
    const LoadedModel loaded(model.folder(), emulated_gpu({"mma"}, behaviour), options);
    executor::Rank rank(*loaded.model);
    page_bytes = rank.limits().page_bytes;
    return serve_rounds(rank, rounds, 2);
  };
  const Served on_device = served();
  options.kv_cache_bytes = 2 * page_bytes;
  options.snapshots = 1;
  options.host_cache_bytes = 1 << 22;
  const Served offloaded = served();
  CHECK((offloaded.outputs == on_device.outputs));
  CHECK(on_device.statistics.cached_device_tokens == 32);
  CHECK(offloaded.statistics.cached_host_tokens == 32);
}

TEST_CASE("Qwen3.6-35B in NVFP4 fits a GPU of 16 GB only with its experts offloaded") {
  emulator::Behaviour behaviour;
  const auto device = emulated_gpu({.flavour = "wmma", .memory_bytes = 16'000'000'000}, behaviour);
  const model::Config config = model::read_config(
      JsonField::load(source_path("configs/models/qwen3.6-35b-a3b/config.json")));
  model::Options options{.precision = kernels::WeightFormat::nvfp4,
                         .max_length = 9216,
                         .max_sequences = 4,
                         .max_step_tokens = 2048};
  const auto plan = [&] {
    return plan_capacity(config, options, *device, device->available_bytes());
  };
  check_contains(error_of(plan), "too large for memory");
  options.offload.emplace();
  const model::Capacity capacity = plan();
  CHECK(capacity.max_sequences == 4);
  CHECK(capacity.pages == 4 * 9216 / capacity.page_tokens);
  CHECK(capacity.expert_slots > 40 * 256 / 2);
}

TEST_CASE("each decode step is one graph launch and its padding touches no page") {
  emulator::Behaviour behaviour;
  const auto serve_three = [&](int max_sequences) {
    const LoadedModel loaded(fixture("tiny-llama"), emulated_gpu({"mma"}, behaviour),
                             {.max_length = 64, .max_sequences = max_sequences});
    behaviour.graph_launches = 0;
    Served served = serve(*loaded.model, {30, 20, 25}, 9);
    CHECK(behaviour.graph_launches == 8);  // The first tokens come from the prefill.
    return served.outputs;
  };
  // Three sequences have a graph of their own size, or else run in that of four.
  const bool padding_changes_nothing = serve_three(3) == serve_three(4);
  CHECK(padding_changes_nothing);
}

// A launch costs microseconds even in a graph, so a fusion that comes undone should be noticed.
TEST_CASE("a decode step launches as many kernels as the manual says") {
  const auto [name, launches] = GENERATE(
      std::pair("tiny-qwen3", 23), std::pair("tiny-qwen3-moe", 38), std::pair("tiny-gpt-oss", 29),
      std::pair("tiny-qwen3.5", 62), std::pair("tiny-deepseek", 44), std::pair("tiny-glm", 38));
  INFO(name);
  emulator::Behaviour behaviour;
  const LoadedModel loaded(fixture(name), emulated_gpu({"mma"}, behaviour),
                           {.max_length = 64, .max_sequences = 1});
  const auto launches_for = [&](int tokens) {
    behaviour.launches = behaviour.paddings = 0;
    serve(*loaded.model, {3}, tokens);
    return behaviour.launches - behaviour.paddings;
  };
  launches_for(1);  // Also runs what loading left in the queue.
  CHECK(launches_for(2) - launches_for(1) == launches);
}

}  // namespace
}  // namespace infersweep::testing::gpu_model_test
