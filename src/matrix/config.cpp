#include "matrix/config.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "matrix/axes.hpp"
#include "matrix/config_fields.hpp"
#include "matrix/load_block.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::matrix {
namespace {

// The readers below see only entries that passed the schema.

int count_or_one(const YamlNode& node) {
  return static_cast<int>(node.integer().value_or(1));
}

/// A relative path is looked for in the working folder, then beside the config.
std::string locate(const std::string& name, const fs::path& config_file,
                   bool (*exists)(const fs::path&)) {
  std::vector<fs::path> candidates = {name, config_file.parent_path() / name};
  if (const auto home = environment_variable("HOME"); home && name.starts_with("~/")) {
    candidates.push_back(fs::path(*home) / name.substr(2));
  }
  const auto found = std::ranges::find_if(candidates, exists);
  return name.empty() || found == candidates.end() ? name : fs::absolute(*found).string();
}

std::string locate_model(const std::string& model, const fs::path& config_file) {
  return locate(model, config_file, model.ends_with(".gguf") ? is_file : is_folder);
}

Setup read_setup(const YamlMember& member, const fs::path& file) {
  const YamlNode& entry = *member.value;
  Setup setup{.config_key = member.key,
              .image = entry["image"].text,
              .model = entry["model"].text,
              .model_path = locate_model(entry["model"].text, file),
              .model_prefix = entry["model-prefix"].text,
              .revision = entry["revision"].text,
              .precision = entry["precision"].text,
              .framework = entry["framework"].text,
              .runner = entry["runner"].text,
              .synthetic = entry["weights"].text == "synthetic",
              .mock = entry["weights"].text == mock_weights,
              .allow_long_context = entry["allow-long-context"].boolean().value_or(false),
              .load = read_load_block(entry["load"], file),
              .kv_cache_dtype = entry["kv-cache-dtype"].text,
              .draft_tokens = entry["draft-tokens"].integer(),
              .draft_model = locate_model(entry["draft-model"].text, file),
              .trust_remote_code = entry["trust-remote-code"].boolean(),
              .pins_revision = !entry["revision"].text.empty(),
              .script = locate(entry["script"].text, file, is_file),
              .url = entry["url"].text};
  if (entry["overrides"].present()) {
    setup.overrides.push_back({file, entry.find("overrides")->value});
  }
  return setup;
}

Topology read_parallelism(const YamlNode& node) {
  return {.tp = count_or_one(node["tp"]),
          .pp = count_or_one(node["pp"]),
          .dcp_size = count_or_one(node["dcp-size"]),
          .pcp_size = count_or_one(node["pcp-size"]),
          .ep = count_or_one(node["ep"]),
          .dp_attention = node["dp-attn"].boolean().value_or(false)};
}

Topology read_topology(const YamlNode& entry, const YamlNode& item) {
  Topology topology = read_parallelism(item);
  if (item["spec-decoding"].present()) {
    topology.spec_decoding = item["spec-decoding"].text;
  }
  const YamlNode& router = entry["router"].present() ? entry["router"] : item["router"];
  if (router.present()) {
    topology.router = Router{router["name"].text, router["version"].text};
  }
  if (const YamlNode& back_end = item["kv-offload-backend"]; back_end.present()) {
    topology.kv_offload = KvOffload{back_end["name"].text, back_end["version"].text,
                                    item["total-cpu-dram-gb"].number().value_or(0)};
  }
  if (const YamlNode& back_end = item["offloading"];
      back_end.present() && back_end.text != "none") {
    constexpr double gigabytes_of_workflow = 600;  // That month's workflow gave every script this.
    topology.kv_offload = KvOffload{
        .back_end = back_end.text, .gigabytes = gigabytes_of_workflow, .is_sized_by_script = true};
  }
  return topology;
}

Workers read_workers(const YamlNode& role) {
  return {.count = static_cast<int>(role["num-worker"].integer().value_or(0)),
          .topology = read_parallelism(role),
          .hardware = role["hardware"].text};
}

Curve read_curve(const YamlNode& entry, const YamlNode& block, const YamlPointer& source) {
  const YamlNode& item = *source;
  Curve curve{
      .line = item.line,
      .scenario = {{static_cast<int>(block["isl"].integer().value_or(0)),
                    static_cast<int>(block["osl"].integer().value_or(0))},
                   block["isl"].present() ? Scenario::Kind::fixed_length : Scenario::Kind::agentic},
      .topology = read_topology(entry, item),
      .prefill = read_workers(item["prefill"]),
      .decode = read_workers(item["decode"]),
      .is_range = item["conc-start"].present(),
      .dram_utilization = block["dram-utilization"].number().value_or(0),
      .seconds = block["duration"].integer(),
      .source = source};
  if (curve.is_range) {
    curve.listed = {count_or_one(item["conc-start"]), count_or_one(item["conc-end"])};
  }
  for (const YamlPointer& value : item["conc-list"].items) {
    curve.listed.push_back(count_or_one(*value));
  }
  return curve;
}

bool is_multinode(const YamlNode& entry) {
  return entry["multinode"].boolean().value_or(false);
}

Config read_config(const YamlMember& member, const std::string& group, const fs::path& file) {
  const YamlNode& entry = *member.value;
  Config config{.setup = read_setup(member, file),
                .group = group,
                .file = file.string(),
                .dialect = entry["scenarios"].present() ? Dialect::august : Dialect::april,
                .multinode = is_multinode(entry),
                .disaggregated = entry["disagg"].boolean().value_or(false),
                .entry = member.value,
                .variants = read_variants(entry["variants"])};
  int block_number = 0;
  for (const YamlNode* blocks : {&entry["seq-len-configs"], &entry["scenarios"]["fixed-seq-len"],
                                 &entry["scenarios"]["agentic-coding"]}) {
    for (const YamlPointer& block : blocks->items) {
      for (const YamlPointer& item : (*block)["search-space"].items) {
        config.curves.emplace_back(read_curve(entry, *block, item)).block = block_number;
      }
      ++block_number;
    }
  }
  return config;
}

class ConfigReader {
 public:
  explicit ConfigReader(Problems& problems) : problems_(problems) {}

  std::vector<Config> take() { return std::move(configs_); }

  void read(const fs::path& file) {
    const YamlPointer root = read_yaml(file, problems_);
    if (!root) {
      return;
    }
    const bool has_defaults = root->find(defaults_key) != nullptr;
    if (root->members.size() == (has_defaults ? 1 : 0)) {
      problems_.add(root->line, "a master config must map config keys to entries, but this " +
                                    (root->kind == YamlNode::Kind::map ? "has none"
                                                                       : "is " + root->describe()));
    }
    AxisExpander axes(*root, problems_);
    for (const YamlMember& written : root->members) {
      if (written.key != defaults_key && !problems_.full()) {
        for (const YamlMember& entry : axes.expand(written)) {
          add(entry, written.key, file);
        }
      }
    }
  }

 private:
  void add(const YamlMember& entry, const std::string& group, const fs::path& file) {
    const std::size_t earlier_problems = problems_.sightings();
    const std::string& key = entry.key;
    if (key.empty() || contains(key, "*") || printable(key, key.size()) != key) {
      problems_.add(entry.line,
                    fmt::format("the config key '{}' must be one line of text with no '*'",
                                printable(key, 100)));
    }
    const auto [first, is_new] = key_locations_.emplace(key, problems_.location(entry.line));
    if (!is_new) {
      problems_.add(
          entry.line,
          fmt::format("the config key '{}' is already defined at {}{}", printable(key),
                      first->second,
                      key == group ? "" : "; tell them apart with 'model-prefix' or 'key-suffix'"));
    }
    schema::check(entry, entry_shape(is_multinode(*entry.value)), problems_);
    if (problems_.sightings() == earlier_problems) {
      configs_.push_back(read_config(entry, group, file));
    }
  }

  Problems& problems_;
  std::vector<Config> configs_;
  std::map<std::string, std::string> key_locations_;
};

}  // namespace

std::vector<int> Curve::concurrencies(int step) const {
  return is_range ? concurrency_ladder(listed.front(), listed.back(), step) : listed;
}

long Config::gpus_of(const Curve& curve) const {
  return multinode ? curve.prefill.gpus() + curve.decode.gpus() : curve.topology.devices();
}

std::string Config::location_of(const Curve& curve) const {
  return fmt::format("{}:{}", file, curve.line);
}

std::vector<Config> read_configs(const std::vector<fs::path>& files, Problems& problems) {
  ConfigReader reader(problems);
  for (const fs::path& file : files) {
    reader.read(file);
  }
  return reader.take();
}

std::vector<int> concurrency_ladder(int start, int end, int step) {
  std::vector<int> values = {start};
  while (values.back() < end) {
    values.push_back(
        static_cast<int>(std::min<std::int64_t>(std::int64_t{values.back()} * step, end)));
  }
  return values;
}

}  // namespace infersweep::matrix
