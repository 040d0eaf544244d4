// Against what srt-slurm itself starts, and against InferenceX's own rows.

#include <regex>
#include <set>

#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "json/json_files.hpp"
#include "planning.hpp"
#include "support/program.hpp"

namespace infersweep::testing::recipes_srt_reference_test {
namespace {

/// Puts the node's name for its address, and a mark for each port, path and random name.
struct Masker {
  std::map<std::string, int> nodes;  ///< These are our processes' nodes.

  [[nodiscard]] std::string of(std::string word, const std::string& before) const {
    if (is_among(before,
                 {"--model-path", "--model", "serve", "--dump-config-to", "--extra-engine-args",
                  "MOONCAKE_CONFIG_PATH", "TRTLLM_EPLB_SHM_NAME", "--host"}) ||
        (to_lower(before).ends_with("port") && before != "NCCL_GRAPH_MIXING_SUPPORT" &&
         word != "0" && (parse_integer(word) || word.ends_with("port>")))) {
      return "*";
    }
    for (const auto& [name, node] : nodes) {
      word = replace_all(word, fmt::format("<{}.host>", name), fmt::format("n{}", node));
    }
    for (int node = 20; node > 0; --node) {
      word = replace_all(word, fmt::format("10.0.0.{}", node), fmt::format("n{}", node - 1));
    }
    if (!contains(word, ":") && !contains(word, "port=")) {
      return word;
    }
    static const std::regex port(R"((n\d+:|\*:|port=)(\d+|<[^>]*port>))");
    return std::regex_replace(word, port, "$1*");
  }

  [[nodiscard]] Words of_argv(const Words& argv) const {
    Words words;
    for (std::size_t index = 0; index < argv.size(); ++index) {
      words.push_back(of(argv[index], index == 0 ? "" : argv[index - 1]));
    }
    return words;
  }

  [[nodiscard]] Words of_variables(const JsonField& variables, const Words& unset = {}) const {
    Words words;
    for (const std::string& name : variables.keys()) {
      if (std::ranges::count(unset, name) == 0) {
        words.push_back(name + "=" + of(variables[name].string(), name));
      }
    }
    return words;
  }
};

/// Removes the flags that the plan's notes say were added.
Words without_additions(Words argv, const std::string& notes) {
  for (const auto& [flag, values] : {std::pair("--enable-metrics", 0),
                                     {"--enable-cache-report", 0},
                                     {"--enable-prompt-tokens-details", 0},
                                     {"--prometheus-host", 1},
                                     {"--prometheus-port", 1}}) {
    if (const auto found = std::ranges::find(argv, flag);
        found != argv.end() && contains(notes, flag)) {
      argv.erase(found, found + 1 + values);
    }
  }
  return argv;
}

JsonField plan_of(const JsonField& golden, const fs::path& data) {
  const TempFolder folder;
  const bool is_agentic = contains(golden["recipe"].string(), "agentic");
  const std::string revision = golden["srt_slurm"].string();
  const std::string selector = golden["selector"].string();
  folder.write("site.yaml", fmt::format("models: {{m: /models/MODEL}}\nsrt-slurm: {{revision: {}}}",
                                        revision.starts_with("v1") ? "v1.0.50"
                                        : revision == "a98738de9b" ? "a98738de"
                                                                   : revision));
  folder.write("c.yaml",
               fmt::format(R"(e:
  {{image: i, model: m, model-prefix: m, runner: any, precision: fp8, framework: dynamo-vllm, multinode: true,
  disagg: true, kv-p2p-transfer: nixl, scenarios: {{{}: [{{{} search-space: [{{conc-list: [1], {}
    prefill: {{num-worker: 1, tp: 1, ep: 1, dp-attn: false, additional-settings: ["CONFIG_FILE={}{}"]}},
    decode: {{num-worker: 1, tp: 1, ep: 1, dp-attn: false}}}}]}}]}}}}
)",
                           is_agentic ? "agentic-coding" : "fixed-seq-len",
                           is_agentic ? "" : "isl: 8192, osl: 1024,",
                           is_agentic ? "kv-offloading: none," : "", golden["recipe"].string(),
                           selector.empty() ? "" : ":" + selector));
  const Finished run =
      run_to_end({"infersweep", "run", "--config-files", "c.yaml", "--site", "site.yaml",
                  "--recipe-dir", data, "--dry-run", "--format", "json"},
                 folder.path());
  INFO(run.errors);
  REQUIRE(run.code == 0);
  return run.json().at(0);
}

/// Returns the name of our process for a step's log, such as "prefill-1" for "n2_prefill_w1.out".
std::string worker_of(const std::string& log) {
  const auto parts = split(log, '_');
  if (parts.size() < 3 || !parts[2].starts_with('w')) {
    return log.starts_with("mooncake") ? "mooncake" : "frontend";
  }
  return parts[1] == "agg"
             ? "server"
             : fmt::format("{}-{}", parts[1], parts[2].substr(1, parts[2].find('.') - 1));
}

void check_files(const JsonField& ours, const JsonField& golden, const Masker& masker) {
  for (const std::string& name : ours["files"].keys()) {
    const std::string text = ours["files"][name].string();
    const std::string theirs =
        name.ends_with(".options.yaml")
            ? fmt::format("trtllm_config_{}.yaml", name.substr(0, name.find('-')))
            : name;
    CHECK(canonical(*parse_yaml(masker.of(text, ""))) ==
          canonical(*parse_yaml(masker.of(golden["files"][theirs].text(), ""))));
  }
}

void check_against(const JsonField& golden, const JsonField& plan) {
  Masker masker;
  std::map<std::string, JsonField> services;
  std::vector<JsonField> ours;
  for (const JsonField& process : plan["processes"].items()) {
    const std::string name = process["name"].string();
    masker.nodes[name] = process["node"].int32(0, 99);
    if (is_among(name, {"etcd", "nats", "nginx"})) {
      services.emplace(name, process);
    } else {
      ours.push_back(process);
    }
  }
  std::ranges::stable_partition(ours, [](const JsonField& process) {
    return !process["name"].string().starts_with("frontend");
  });
  std::size_t next = 0;
  for (const JsonField& step : golden["steps"].items()) {
    const std::string log = step["log"].string();
    INFO(log);
    if (log.ends_with("_nginx.out")) {
      CHECK(fmt::format("n{}", masker.nodes.at("nginx")) == step["nodes"].at(0).string());
    }
    if (log.ends_with("_nginx.out") || is_among(log, {"infra.out", "benchmark.out"})) {
      continue;
    }
    const JsonField& process = ours.at(next++);
    CHECK(process["name"].string().starts_with(worker_of(log)));
    Words nodes;
    for (int offset = 0; offset < process["nodes"].int32(1, 99); ++offset) {
      nodes.push_back(fmt::format("n{}", process["node"].int32(0, 99) + offset));
    }
    CHECK(nodes == step["nodes"].plain_items());
    CHECK(process["tasks"].text() == step["ntasks"].text());
    const std::string notes = plan["notes"].text();
    CHECK(masker.of_argv(without_additions(process["argv"].plain_items(), notes)) ==
          masker.of_argv(without_additions(step["argv"].plain_items(), notes)));
    CHECK(masker.of_variables(process["environment"]) ==
          masker.of_variables(step["env"], step["unset"].plain_items()));
    check_files(process, golden, masker);
  }
  CHECK(next == ours.size());
  REQUIRE(services.contains("nginx") == golden["nginx_upstreams"].present());
  for (const std::string& upstream : golden["nginx_upstreams"].plain_items()) {
    CHECK(contains(masker.of(services.at("nginx")["files"]["nginx.conf"].string(), ""),
                   fmt::format("server {};", masker.of(upstream, ""))));
  }
}

TEST_CASE("twelve recipes plan what srt-slurm starts, in the revision that the site names") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path folder = data->parent_path() / "data/srt";
  const JsonRecords lines(folder / GENERATE("commands.jsonl", "commands-pinned.jsonl"));
  REQUIRE(lines.size() == 12);
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const JsonField golden = lines.at(line);
    INFO(golden["recipe"].string() << " at " << golden["srt_slurm"].string());
    const JsonField plan = plan_of(golden, folder);
    INFO(plan["reason"].string());
    REQUIRE(plan["plan"].string() == "tuned");
    check_against(golden, plan);
  }
}

TEST_CASE("each of August's rows whose recipe exists is tuned, and its disagreements are named") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path srt = data->parent_path() / "data/srt";
  const fs::path era = *data / "2026-08";
  const TempFolder folder;
  REQUIRE(run_to_end({"tar", "-xzf", srt / "all-recipes.tar.gz"}, folder.path()).code == 0);
  const Finished run =
      run_to_end({"infersweep", "run", "--config-files", era / "amd-master.yaml",
                  era / "nvidia-master.yaml", "--runner-config", era / "runners.yaml",
                  "--recipe-dir", folder.path(), "--dry-run", "--format", "json"});
  REQUIRE(run.code == 0);
  std::map<std::string, JsonField> points;
  for (const JsonField& point : run.json().items()) {
    points.emplace(point["row"].text(), point);
  }
  std::map<std::string, int> counts;
  const JsonRecords rows(srt / "rows.jsonl");
  for (std::size_t line = 0; line < rows.size(); ++line) {
    const JsonField row = rows.at(line);
    const JsonField& point = points.at(row["row"].text());
    INFO(row.text() << point["reason"].string());
    CHECK(point["plan"].string() == (row["source"].present() ? "tuned" : "refused"));
    CHECK(contains(point["reason"].string(),
                   "there is no srt-slurm recipe " + row["recipe"].string()) !=
          row["source"].present());
    CHECK_FALSE(contains(point["notes"].text(), "says tp"));
    for (const char* kind :
         {"says concurrency", "per-GPU figures", "says the image", "worker, which labels"}) {
      counts[kind] += contains(point["notes"].text(), kind) ? 1 : 0;
    }
  }
  CHECK(rows.size() == 595);
  CHECK(counts == std::map<std::string, int>{{"says concurrency", 16},
                                             {"per-GPU figures", 22},
                                             {"says the image", 2},
                                             {"worker, which labels", 35}});
}

}  // namespace
}  // namespace infersweep::testing::recipes_srt_reference_test
