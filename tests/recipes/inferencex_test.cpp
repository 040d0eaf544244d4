// Against what InferenceX's own scripts launch.

#include <set>

#include "job/job_load.hpp"
#include "planning.hpp"
#include "planning/job_hashes.hpp"
#include "support/program.hpp"

namespace infersweep::testing::recipes_inferencex_test {
namespace {

matrix::InputFiles files_of(const fs::path& era) {
  return {{era / "amd-master.yaml", era / "nvidia-master.yaml"}, era / "runners.yaml"};
}

Words texts_of(const JsonField& list) {
  Words words;
  for (const JsonField& word : list.items()) {
    words.push_back(word.string());
  }
  return words;
}

/// Each flag with its values, less those of hosts and ports, and with no file's name.
std::multiset<Words> flags_of(const Words& argv) {
  std::vector<Words> flags(1);
  for (const std::string& word : argv) {
    if (word.starts_with('-')) {
      flags.emplace_back();
    }
    const bool names_file = word.starts_with("--extra_llm_api_options=");
    flags.back().push_back(names_file ? "--extra_llm_api_options=" : word);
  }
  std::erase_if(flags, [](const Words& flag) {
    return is_among(split(flag.front(), '=').front(), {"--host", "--port", "--server-port"});
  });
  return {flags.begin(), flags.end()};
}

void check_launch(const plan::PlannedProcess& ours, const JsonField& theirs) {
  CHECK(flags_of(words_of(ours.argv)) == flags_of(texts_of(theirs["argv"])));

  CHECK(ours.environment.size() == theirs["env"].keys().size());
  for (const auto& [name, value] : ours.environment) {
    CHECK(value.symbolic() == theirs["env"][name].string());
  }

  REQUIRE(ours.setup.size() <= 1);
  CHECK((ours.setup.empty() ? Words() : words_of(ours.setup[0])) == texts_of(theirs["setup"]));

  REQUIRE(ours.files.size() == theirs["files"].keys().size());
  for (const std::string& name : theirs["files"].keys()) {
    CHECK(canonical(*parse_yaml(ours.files.begin()->second.symbolic())) ==
          canonical(*parse_yaml(theirs["files"][name].string())));
  }
}

void check_load(const sweep::JobPlan& plan, const Words& theirs) {
  const Words ours = bench_command_of(plan.job, "", 0);
  const auto has = [](const Words& words, const char* flag) {
    return std::ranges::count(words, flag) > 0;
  };
  for (const char* flag : {"--random-range-ratio", "--num-prompts", "--max-concurrency"}) {
    CHECK(*std::next(std::ranges::find(ours, flag)) == *std::next(std::ranges::find(theirs, flag)));
  }
  // Their library adds the first of these flags to the second.
  CHECK(has(ours, "--use-chat-template") ==
        (has(theirs, "--use-chat-template") || has(theirs, "--dsv4")));
  CHECK(has(ours, "--dsv4") == has(theirs, "--dsv4"));
  CHECK(plan.obstacle.empty());
}

bool is_point(const Job& job, const JsonField& point) {
  return fmt::format("{} {} {} {} {} {}", job.scenario.lengths.input, job.scenario.lengths.output,
                     job.topology.tp, job.topology.ep, job.topology.dp_attention,
                     job.concurrency) == fmt::format("{} {} {} {} {} {}", point["isl"].text(),
                                                     point["osl"].text(), point["tp"].text(),
                                                     point["ep"].text(), point["dp-attn"].text(),
                                                     point["conc"].text());
}

TEST_CASE("InferenceX's entries plan what its scripts launch") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  std::map<std::string, std::vector<sweep::JobPlan>> plans;
  std::set<std::uint64_t> launches;
  int points = 0;
  const std::string lines = read_text(*data / "launches.jsonl");
  for (const std::string_view line : split(trim(lines), '\n')) {
    const JsonField theirs = JsonField::parse(line, "a launch");
    const std::string key = theirs["config-key"].string();
    if (!plans.contains(key)) {
      plans[key] = Planning().of(files_of(*data / theirs["dir"].string()), {key});
    }
    const auto ours = std::ranges::find_if(
        plans[key], [&](const sweep::JobPlan& plan) { return is_point(plan.job, theirs); });
    REQUIRE(ours != plans[key].end());
    INFO(ours->job.title());
    REQUIRE(ours->launch.processes.size() == 1);
    check_launch(ours->launch.processes[0], theirs);
    check_load(*ours, texts_of(theirs["load"]));
    launches.insert(sweep::server_key_of(*ours));
    plans[key].erase(ours);
    ++points;
  }
  CHECK(points == 54);
  CHECK(launches.size() == 27);
  for (const auto& unmatched : plans) {
    CHECK(unmatched.second.empty());
  }
}

TEST_CASE("DeepSeek-V4's tuning wraps its prompts, under the label of any chat template") {
  const auto job_with = [](const char* prefix, const char* load) {
    return Planning()
        .of(fmt::format(R"(e: {{model: m, model-prefix: {}, precision: fp4, framework: vllm, {}
  image: i, runner: b200, multinode: false, seq-len-configs: [{{isl: 1024, osl: 1024,
  search-space: [{{tp: 8, spec-decoding: mtp, conc-list: [4]}}]}}]}})",
                        prefix, load))
        .at(0)
        .job;
  };
  const Job tuned = job_with("dsv4", "");
  CHECK(load_options_of(tuned).deepseek_v4_encoder);
  CHECK(workload_of(tuned).label() ==
        workload_of(job_with("other", "load: {use-chat-template: true},")).label());
  CHECK(workload_of(job_with("dsv4", "load: {use-chat-template: false},")).traits.empty());
}

TEST_CASE("InferenceX's disaggregated SGLang rows get the nodes that their settings name") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const std::string era = GENERATE("2026-04", "2026-08");
  const std::vector<sweep::JobPlan> plans =
      Planning().of(files_of(*data / era),
                    {"dsr1-fp4-mi355x-sglang-disagg", "dsr1-fp4-mi355x-sglang-disagg-mtp"});
  REQUIRE_FALSE(plans.empty());
  CHECK(layout_of(plans.front().launch) == "prefill-0@0x8 decode-0@1x8 router@0x0");
  for (const sweep::JobPlan& plan : plans) {
    INFO(plan.job.title());
    std::map<std::string, std::set<int>> nodes;
    const std::string drafts = plan.job.settings.at("DECODE_MTP_SIZE");
    for (const plan::PlannedProcess& process : plan.launch.processes) {
      const std::string role(split(process.name, '-').front());
      const std::string argv = join(words_of(process.argv), " ");
      nodes[role].insert(process.node);
      CHECK(contains(argv, "--disaggregation-mode " + role) == (role != "router"));
      CHECK(contains(argv, "--speculative-num-steps " + drafts) ==
            (role == "decode" && drafts != "0"));
    }
    CHECK(std::to_string(nodes["prefill"].size()) == plan.job.settings.at("PREFILL_NODES"));
    CHECK(std::to_string(nodes["decode"].size()) == plan.job.settings.at("DECODE_NODES"));
    CHECK(*nodes["prefill"].rbegin() < *nodes["decode"].begin());
    CHECK(nodes["router"] == std::set{0});
  }
}

}  // namespace
}  // namespace infersweep::testing::recipes_inferencex_test
