#include "samples/facts.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"

namespace infersweep::results {
namespace {

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  return object.is_object() && object.contains(key) ? object[key] : absent;
}

std::string plain(const Json& value) {
  if (value.is_null()) {
    return "";
  }
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

void add_members(Facts& facts, const std::string& start, const Json& object) {
  if (object.is_object()) {
    for (const auto& [key, value] : object.items()) {
      facts[start + key] = plain(value);
    }
  }
}

Facts facts_in(const Conditions& conditions) {
  // Enroot writes a registry's end as '#'.
  return {
      {"image", replace_all(conditions.image, "#", "/")},    {"model", conditions.model},
      {"recipe_fingerprint", conditions.recipe_fingerprint}, {"router", conditions.router},
      {"kv_p2p_transfer", conditions.kv_transfer},           {"kv_offload", conditions.kv_offload}};
}

/// Leaves out of a command what differs between two launches of one plan.
class Generaliser {
 public:
  explicit Generaliser(const Json& provenance)
      : model_path_(plain(member(member(provenance, "job"), "model_path"))),
        folder_(plain(member(member(provenance, "placement"), "folder"))) {
    for (const Json& process : member(provenance, "processes")) {
      if (member(process, "port").is_number()) {
        ports_.insert(plain(process["port"]));
      }
      for (const Json& port : member(process, "more_ports")) {
        ports_.insert(plain(port));
      }
      ports_.erase("");
      if (const std::string scratch = plain(member(process, "scratch")); !scratch.empty()) {
        scratch_folders_.push_back(scratch);
      }
      if (const std::string address = plain(member(process, "address"));
          !address.empty() && address != "127.0.0.1") {
        addresses_.insert(address);
      }
    }
  }

  std::string operator()(std::string word) const {
    if (word.starts_with('/') && word == model_path_) {
      return "<model>";
    }
    word = folder_.empty() ? word : replace_all(word, folder_, "<folder>");
    for (const std::string& scratch : scratch_folders_) {
      word = replace_all(word, scratch, "<scratch>");
    }
    for (const std::string& address : addresses_) {
      word = replace_all(word, address, "<host>");
    }
    constexpr const char* digits = "0123456789";
    std::string general;
    for (std::size_t at = 0; at < word.size();) {
      const std::size_t start = std::min(word.find_first_of(digits, at), word.size());
      const std::size_t end = std::min(word.find_first_not_of(digits, start), word.size());
      const std::string number = word.substr(start, end - start);
      general.append(word, at, start - at).append(ports_.contains(number) ? "<port>" : number);
      at = end;
    }
    return general;
  }

 private:
  std::string model_path_;
  std::string folder_;
  std::vector<std::string> scratch_folders_;
  std::set<std::string> ports_;
  std::set<std::string, std::greater<>> addresses_;  ///< 10.0.0.12 comes before 10.0.0.1.
};

void add_process(Facts& facts, const Json& process, const Generaliser& general) {
  const std::string start = "launch." + plain(member(process, "name")) + ".";
  std::vector<std::string> argv = to_vector(member(process, "argv"), plain);
  if (!argv.empty() && argv.front().ends_with("/infersweep-engine")) {
    argv.front() = "infersweep-engine";  // Wherever it is installed.
  }
  std::string name = start + "command";
  for (const std::string& word : argv) {
    if (word.starts_with("--")) {
      name = start + general(word);
      facts.try_emplace(name);
    } else {
      std::string& value = facts[name];
      value.append(value.empty() ? "" : " ").append(general(word));
    }
  }
  for (auto& [flag, value] : facts) {
    if (value.empty() && flag.starts_with(start + "--")) {
      value = "set";
    }
  }
  for (const char* key : {"setup", "installed"}) {
    if (const Json& list = member(process, key); !list.empty()) {
      facts[start + key] = general(to_text(list));
    }
  }
  for (const auto& [key, mark] : {std::pair("environment", "$"), std::pair("files", "file ")}) {
    Facts members;
    add_members(members, start + mark, member(process, key));
    for (const auto& [fact, value] : members) {
      facts[fact] = general(value);
    }
  }
}

bool has_group(const Facts& facts, const std::string& name) {
  const std::string group = name.substr(0, name.find('.') + 1);
  const auto first = facts.lower_bound(group);
  return first != facts.end() && first->first.starts_with(group);
}

std::string shell_line(const Json& argv, const Json& environment) {
  std::vector<std::string> words;
  Facts variables;
  add_members(variables, "", environment);
  for (const auto& [name, value] : variables) {
    words.push_back(shell_quote(name) + "=" + shell_quote(value));
  }
  for (const std::string& word : to_vector(argv, plain)) {
    words.push_back(shell_quote(word));
  }
  return join(words, " ");
}

}  // namespace

Provenance::Summary Provenance::summary() const {
  const JsonField root = JsonField::parse(json, "the stored provenance");
  const JsonField version = root["engine"]["version"];
  const JsonField settings = root["job"]["settings"];
  const std::string digest = root["image_digest"].string_or("");
  const std::string by_version = version.present() ? "the engine's version " + version.text() : "";
  return {.resume_hash = root["resume_hash"].string_or(""),
          .model_revision = root["model_revision"].string_or(""),
          .engine = digest.empty() ? by_version : "the image " + digest,
          .job_settings = settings.keys().empty() ? "" : settings.text(),
          .slurm_nodes = root["placement"]["slurm_nodes"].string_or(""),
          .took_eval = root["job"]["eval"].present()};
}

Facts facts_of(const Sample& sample) {
  Facts facts = facts_in(sample.conditions);
  if (!sample.provenance.empty()) {
    const Json provenance = parse_in_order(sample.provenance.json, "stored provenance");
    for (const char* key :
         {"infersweep", "infersweep_commit", "model_revision", "image_digest", "venv", "url"}) {
      facts[key] = plain(member(provenance, key));
    }
    for (const char* group : {"machine", "engine", "load", "environment"}) {
      add_members(facts, std::string(group) + ".", member(provenance, group));
    }
    if (const auto choices = facts.find("engine.kernel_choices"); choices != facts.end()) {
      choices->second =
          fmt::format("{} with the hash {:08x}",
                      count_of(member(provenance["engine"], "kernel_choices").size(), "choice"),
                      stable_hash(choices->second) >> 32U);
    }
    if (member(provenance, "environment").is_object()) {
      facts["environment."] = "recorded";
    }
    if (const Json& srt = member(member(provenance, "recipe"), "srt_slurm"); srt.is_object()) {
      facts["srt_slurm.recipe"] = fmt::format(
          "{} with the hash {:08x}, as srt-slurm {} launches it", plain(member(srt, "name")),
          stable_hash(plain(member(srt, "contents"))) >> 32U, plain(member(srt, "revision")));
    }
    const Generaliser general(provenance);
    if (!sample.conditions.rehearsal.empty() && facts.contains("engine.model")) {
      facts["engine.model"] = "<folder>";  // Each launch has a copy of the miniature.
    }
    for (const Json& process : member(provenance, "processes")) {
      add_process(facts, process, general);
    }
  }
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::string launch_hash_of(const Facts& facts) {
  std::uint64_t hash = 0;
  for (const auto& [name, value] : facts) {
    // An engine that is rebuilt from commit to commit stays one launch, and so gains a history.
    const bool is_setting = name.starts_with("infersweep") || name.starts_with("machine.") ||
                            name.starts_with("environment.") ||
                            (name.starts_with("engine.") && name != "engine.version");
    if (!is_setting) {
      hash = random_bits(random_bits(hash, stable_hash(name)), stable_hash(value));
    }
  }
  return fmt::format("{:016x}", hash);
}

std::vector<Difference> differences_between(const Facts& base, const Facts& head) {
  std::map<std::string, Difference> all;
  for (const auto& [name, value] : base) {
    all[name].base = value;
  }
  for (const auto& [name, value] : head) {
    all[name].head = value;
  }
  std::vector<Difference> differences;
  for (const auto& [name, values] : all) {
    // An imported row says nothing of its machine or flags, which is no difference.
    if (values.base != values.head && has_group(base, name) && has_group(head, name)) {
      differences.push_back({name, values.base, values.head});
    }
  }
  return differences;
}

std::string describe(const Difference& difference) {
  const auto shown = [](const std::string& value) { return value.empty() ? "(none)" : value; };
  return fmt::format("{} differs: {} -> {}", difference.name, shown(difference.base),
                     shown(difference.head));
}

std::string launch_label(const Sample& sample) {
  if (!sample.config_key.empty()) {
    return sample.config_key;
  }
  Facts facts = facts_in(sample.conditions);
  return std::string(trim(facts["image"] + " " + facts["recipe_fingerprint"].substr(0, 8)));
}

std::string kernel_choices_of(std::span<const Sample> samples) {
  Json all = Json::object();
  for (const Sample& sample : samples) {
    const Json provenance = parse_in_order(sample.provenance.json, "stored provenance");
    const Json& engine = member(provenance, "engine");
    for (const Json* worker : {&engine, &member(engine, "prefill")}) {
      Facts choices;
      add_members(choices, "", member(*worker, "kernel_choices"));
      for (const auto& [problem, candidate] : choices) {
        all.emplace(problem, candidate);
      }
    }
  }
  return all.empty() ? "" : to_text(all);
}

std::vector<CommandLine> commands_of(const Sample& sample) {
  const Json provenance = parse_in_order(sample.provenance.json, "stored provenance");
  std::vector<CommandLine> commands;
  const bool has_nodes = member(member(provenance, "placement"), "nodes").size() > 1;
  const std::string folder = plain(member(member(provenance, "placement"), "folder"));
  for (const Json& process : member(provenance, "processes")) {
    Facts files;
    add_members(files, "", member(process, "files"));
    for (const auto& [name, contents] : files) {
      commands.push_back({name, fmt::format("printf %s {} > {}", shell_quote(contents),
                                            shell_quote(fmt::format("{}/{}", folder, name)))});
    }
    auto setup = to_vector(member(process, "setup"),
                           [](const Json& command) { return shell_line(command, Json()); });
    for (const Json& result : member(process, "installed")) {
      setup.push_back("# which gave " + printable(plain(result), 400));
    }
    if (!setup.empty()) {
      commands.push_back({"set-up", join(setup, "\n")});
    }
    commands.push_back({plain(member(process, "name")),
                        shell_line(member(process, "argv"), member(process, "environment")),
                        has_nodes ? plain(member(process, "host")) : ""});
  }
  if (const Json& load = member(provenance, "load_command"); load.is_array()) {
    commands.push_back({"load", shell_line(load, Json())});
  }
  return commands;
}

}  // namespace infersweep::results
