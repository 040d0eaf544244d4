#include "matrix/expand.hpp"

#include <rapidcheck.h>

#include "support/catch.hpp"
#include "support/program.hpp"

namespace infersweep::testing {
namespace {

using namespace matrix;

Config config_named(const std::string& key) {
  return {.setup = {.config_key = key},
          .curves = {{.lengths = {1024, 1024}, .concurrencies = {8, 4}},
                     {.lengths = {128, 32}, .concurrencies = {4}}}};
}

std::vector<std::string> titles(const Filters& filters) {
  std::vector<std::string> found;
  for (const Job& job :
       expand({config_named("a-bf16"), config_named("b-bf16"), config_named("a-int8")}, filters)
           .jobs) {
    found.push_back(job.title());
  }
  return found;
}

TEST_CASE("the ladder doubles and ends on its last value") {
  CHECK(concurrency_ladder(4, 48) == std::vector<int>{4, 8, 16, 32, 48});
  CHECK(rc::check([] {
    const int start = *rc::gen::inRange(1, 1000);
    const int end = *rc::gen::inRange(start, 100'000);
    const std::vector<int> ladder = concurrency_ladder(start, end);
    RC_ASSERT(ladder.front() == start && ladder.back() == end);
    for (std::size_t index = 1; index < ladder.size(); ++index) {
      RC_ASSERT(ladder[index] > ladder[index - 1] && ladder[index] <= 2 * ladder[index - 1]);
    }
  }));
}

TEST_CASE("filters choose jobs and keep their order") {
  using Titles = std::vector<std::string>;
  CHECK(titles({}).size() == 9);
  CHECK(titles({.config_keys = {"b-bf16"}}) ==
        Titles{"b-bf16 1k1k tp1 conc8", "b-bf16 1k1k tp1 conc4", "b-bf16 128_32 tp1 conc4"});
  CHECK(titles({.config_keys = {"a-int8", "?-bf*", "a-*"}, .length_tags = {"128_32"}}) ==
        Titles{"a-int8 128_32 tp1 conc4", "a-bf16 128_32 tp1 conc4", "b-bf16 128_32 tp1 conc4"});
  CHECK(titles({.config_keys = {"b*"}, .concurrencies = {8, 64}}) ==
        Titles{"b-bf16 1k1k tp1 conc8"});
}

TEST_CASE("filters that match nothing say what there is") {
  check_contains(error_of([] { titles({.config_keys = {"a-bf61"}}); }), "did you mean 'a-bf16'");
  check_contains(error_of([] { titles({.config_keys = {"a-bf16", "z*"}}); }), "matches 'z*'");
  check_contains(error_of([] { titles({.concurrencies = {3}}); }), "1k1k at conc 8 4");
}

std::string describe(const Job& job) {
  const Topology& topology = job.topology;
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {}", job.setup.image,
                     job.setup.model, job.setup.model_prefix, job.setup.precision,
                     job.setup.framework, job.setup.runner, job.lengths.input, job.lengths.output,
                     topology.tp, job.concurrency, topology.ep, topology.dp_attention,
                     topology.spec_decoding, topology.pp, topology.dcp_size, topology.pcp_size,
                     topology.router ? topology.router->name : "");
}

std::string describe(const JsonField& row) {
  std::string text;
  for (const char* key : {"image", "model", "model-prefix", "precision", "framework", "runner",
                          "isl", "osl", "tp", "conc", "ep", "dp-attn", "spec-decoding"}) {
    text += (row[key].is_string() ? row[key].string() : row[key].text()) + " ";
  }
  for (const char* key : {"pp", "dcp-size", "pcp-size"}) {
    text += fmt::format("{} ", row[key].int32_or(1, 1, 1024));
  }
  return text + row["router"]["name"].string_or("");
}

void check_against_inferencex(const fs::path& folder, const std::string& name,
                              const Filters& filters) {
  INFO(folder << " " << name);
  const JsonField rows =
      run_to_end({"gzip", "-dc", folder / "expected" / (name + ".json.gz")}).json();
  std::vector<std::string> theirs;
  for (const JsonField& row : rows.items()) {
    if (row["tp"].present() && row["isl"].present()) {
      theirs.push_back(describe(row));
    }
  }
  std::vector<std::string> ours;
  const auto configs = load_configs({folder / "amd-master.yaml", folder / "nvidia-master.yaml"});
  for (const Job& job : expand(configs, filters).jobs) {
    ours.push_back(describe(job));
  }
  REQUIRE_FALSE(theirs.empty());
  CHECK(ours == theirs);
}

TEST_CASE("InferenceX's configs expand to its own single-node rows") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path april = *data / "2026-04";
  const fs::path august = *data / "2026-08";
  check_against_inferencex(april, "no-evals", {});
  check_against_inferencex(august, "no-evals", {});
  check_against_inferencex(
      april, "test-config-wildcards",
      {{"gptoss-fp4-h200-vllm", "*-h?00-vllm", "dsr1-fp[48]-mi355x-sglang-disagg*"}});
  check_against_inferencex(april, "test-config-conc-seq-lens",
                           {{"dsr1-fp4-b200-*"}, {"8k1k"}, {4, 64, 512}});
  check_against_inferencex(august, "test-config-conc-seq-lens",
                           {{"dsv4-fp4-b200-*"}, {"8k1k"}, {4, 64, 512}});
}

}  // namespace
}  // namespace infersweep::testing
