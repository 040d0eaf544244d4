#include "recipes/srt_layers.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "srt/acceptance.hpp"
#include "srt/values.hpp"

namespace infersweep::recipes {
namespace {

using srt::Backend;
using srt::Frontend;

/// Nothing in it is an expression, and a null stays, since it turns a default of the engine's off.
Document literal_document(const YamlNode& node, const std::string& location) {
  Document document{.kind = Document::Kind::scalar,
                    .scalar = Template::of_text(node.text, location)};
  if (node.kind == YamlNode::Kind::map || node.kind == YamlNode::Kind::list) {
    document.kind = node.kind == YamlNode::Kind::map ? Document::Kind::map : Document::Kind::list;
  } else if (!node.quoted && !contains(node.text, "\n")) {
    document.verbatim = node.present() ? node.text : "null";
  }
  for (const YamlPointer& item : node.items) {
    document.children.push_back(literal_document(*item, location));
  }
  for (const YamlMember& member : node.members) {
    document.children.emplace_back(literal_document(*member.value, location)).key = member.key;
  }
  return document;
}

/// The launch gives these their values, since they hold its leased ports and its devices.
bool is_given_by_launch(const std::string& variable) {
  return is_among(
      variable,
      {"ETCD_ENDPOINTS", "NATS_SERVER", "DYN_SYSTEM_PORT", "CUDA_VISIBLE_DEVICES",
       "DYN_VLLM_KV_EVENT_PORT", "VLLM_NIXL_SIDE_CHANNEL_HOST", "VLLM_NIXL_SIDE_CHANNEL_PORT",
       "VLLM_PORT", "MOONCAKE_MASTER", "MOONCAKE_TE_META_DATA_SERVER", "TRTLLM_EPLB_SHM_NAME"});
}

class SrtLayers {
 public:
  SrtLayers(const srt::Recipe& source, const Job& job, const std::string& revision,
            std::vector<std::string>& notes)
      : source_(source),
        job_(job),
        repeats_model_(revision == "sa-submission-q2-2026"),
        notes_(notes) {}

  std::vector<Layer> make() {
    const std::optional<double> forced =
        job_.server_forces_acceptance() ? std::optional(job_.acceptance->length) : std::nullopt;
    const bool changes_acceptance = forced != srt::forced_length_in(source_);
    if (changes_acceptance) {
      note(forced ? fmt::format("the acceptance length is forced to {:g}", *forced)
                  : "the recipe's forced acceptance length is left out");
    }
    for (srt::Role role : source_.roles) {
      role.environment.members.insert(role.environment.members.end(), common_variables().begin(),
                                      common_variables().end());
      add_role(changes_acceptance ? srt::with_acceptance(source_, role, forced) : role);
    }
    add_frontend();
    add_mooncake();
    return std::move(layers_);
  }

 private:
  [[nodiscard]] const std::vector<YamlMember>& common_variables() const {
    return source_.root["environment"].members;
  }

  [[nodiscard]] std::string location_of(int line) const {
    return fmt::format("{}:{}", source_.file, line);
  }

  void note(const std::string& text) {
    if (std::ranges::count(notes_, text) == 0) {
      notes_.push_back(text);
    }
  }

  Layer& add_layer(const std::string& process) {
    return layers_.emplace_back(
        Layer{.location = location_of(source_.root.line), .process = process});
  }

  /// srt-slurm fills in "{node}" and "{node_id}" for the workers of SGLang and vLLM.
  void add_variables(Layer& layer, const std::vector<YamlMember>& variables) {
    const bool has_gaps = layer.process.empty() && source_.backend != Backend::trtllm;
    for (const YamlMember& variable : variables) {
      if (is_given_by_launch(variable.key)) {
        note(fmt::format("the recipe's {} is left out, since the launch sets it", variable.key));
        continue;
      }
      std::string pattern = replace_all(variable.value->text, "${", "$${");
      if (has_gaps && !contains(variable.value->text, "$")) {
        pattern = replace_all(replace_all(pattern, "{node}", "${server.host}"), "{node_id}",
                              "${node-id}");
      }
      layer.environment[variable.key] = Template(pattern, location_of(variable.line));
    }
  }

  /// True is a bare flag, false and null are none, and a list gives several values.
  void add_flag(Layer& layer, const std::string& name, const YamlNode& value) const {
    const std::optional<bool> truth = srt::truth_of(value);
    if (!value.present() || truth == false) {
      return;
    }
    Flag flag{.name = "--" + name, .is_list = true, .is_appended = true};
    const auto add_word = [&](const YamlNode& word) {
      flag.values.push_back(Template::of_text(srt::word_of(word), location_of(word.line)));
    };
    for (const YamlPointer& item : value.items) {
      add_word(*item);
    }
    if (!truth && value.kind != YamlNode::Kind::list) {
      add_word(value);
    }
    layer.flags.push_back(std::move(flag));
  }

  /// Returns whether srt-slurm leaves the option out, since the layout decides it.
  [[nodiscard]] bool is_decided_by_layout(const std::string& name, const srt::Role& role) const {
    if (source_.backend == Backend::sglang) {
      return !repeats_model_ && is_among(name, {"model-path", "served-model-name"});
    }
    if (source_.frontend == Frontend::vllm) {
      return is_among(
          name, {"connector", "headless", "host", "port", "master-addr", "nnodes", "node-rank"});
    }
    const bool has_ranks = srt::option_of(role.options, "data-parallel-size").present();
    const bool is_by_node = source_.root["backend"]["dp_launch_mode"].text == "per_node";
    return name == "connector" || (has_ranks && name == "data-parallel-rpc-port") ||
           (has_ranks && is_by_node &&
            is_among(name, {"data-parallel-size-local", "data-parallel-start-rank",
                            "data-parallel-hybrid-lb", "headless"}));
  }

  /// Returns what stands for a fixed address or path among SGLang's options, or "".
  [[nodiscard]] std::string leased_value_for(const std::string& name, const srt::Role& role) const {
    if (source_.backend != Backend::sglang) {
      return "";
    }
    if (name == "model-path") {
      return "${model-path}";
    }
    if (name == "disaggregation-bootstrap-port" && role.name == "prefill") {
      return "${leader.bootstrap-port}";
    }
    return name == "host" ? "${server.host}" : name == "port" ? "${http-port}" : "";
  }

  void add_options(Layer& layer, const srt::Role& role) {
    std::vector<YamlMember> options = role.options.members;
    const auto yes =
        std::make_shared<YamlNode>(YamlNode{.kind = YamlNode::Kind::scalar, .text = "true"});
    if (source_.frontend == Frontend::vllm && role.options.find("served-model-name") == nullptr) {
      options.push_back({"served-model-name", role.options.line, yes});
    }
    std::ranges::sort(options, {}, &YamlMember::key);
    for (const YamlMember& option : options) {
      const std::string name = replace_all(option.key, "_", "-");
      if (is_decided_by_layout(name, role) || !option.value->present()) {
        continue;
      }
      std::string pattern = leased_value_for(name, role);
      if (!pattern.empty()) {
        note(fmt::format("--{} has the launch's own value", name));
      } else if (option.value == yes) {
        pattern = "${served-name}";
      } else if (name == "api-server-count" && source_.frontend == Frontend::vllm) {
        // A rank without a server refuses it.
        pattern = fmt::format("${{if(node-rank == 0, '{}', '')}}",
                              parse_integer(option.value->text).value_or(1));
      } else {
        add_flag(layer, name, *option.value);
        continue;
      }
      layer.flags.push_back({.name = "--" + name,
                             .values = {Template(pattern, location_of(option.line))},
                             .is_appended = true});
    }
    // Our checks need the engine's metrics and its counts of cached tokens.
    const std::vector<std::string> reporting =
        source_.backend == Backend::sglang
            ? std::vector<std::string>{"enable-metrics", "enable-cache-report"}
        : source_.frontend == Frontend::vllm
            ? std::vector<std::string>{"enable-prompt-tokens-details"}
            : std::vector<std::string>();
    for (const std::string& name : reporting) {
      if (!srt::option_of(role.options, name).present()) {
        add_flag(layer, name, *yes);
        note(fmt::format("--{} is added, so that the engine reports what it does", name));
      }
    }
  }

  void add_role(const srt::Role& role) {
    Layer& layer = add_layer("");
    layer.when.matches = {
        {"role", Template::of_expression("role", layer.location), {our_name_of(role)}}};
    add_variables(layer, role.environment.members);
    add_variables(layer, source_.root["backend"]["mooncake_kv_store"]["env"].members);
    if (job_.setup.mock) {
      return;
    }
    if (source_.backend == Backend::trtllm) {
      layer.documents["options.yaml"] = role.options.present()
                                            ? literal_document(role.options, layer.location)
                                            : Document{.kind = Document::Kind::map};
    } else {
      add_options(layer, role);
    }
  }

  void add_frontend() {
    const YamlNode& frontend = source_.root["frontend"];
    Layer& layer = add_layer("frontend");
    if (source_.frontend == Frontend::dynamo) {
      add_variables(layer, common_variables());
    }
    add_variables(layer, frontend["env"].members);
    for (const YamlMember& argument : frontend["args"].members) {
      if (is_among(argument.key, {"http-port", "http-host", "port", "host"})) {
        note(fmt::format("the front end's --{} is left out, since the launch sets it",
                         argument.key));
      } else {
        add_flag(layer, argument.key, *argument.value);
      }
    }
    if (source_.frontend == Frontend::sglang) {
      note(
          "--prometheus-host and --prometheus-port are added, so that the router's metrics have a "
          "leased port");
    }
  }

  void add_mooncake() {
    Layer& layer = add_layer("mooncake");
    for (const std::string& word :
         source_.root["backend"]["mooncake_kv_store"]["master_extra_args"].texts()) {
      layer.flags.push_back({.name = word, .is_list = true, .is_appended = true});
    }
  }

  const srt::Recipe& source_;
  const Job& job_;
  bool repeats_model_;  ///< SGLang is told of its model again by any option that names it.
  std::vector<std::string>& notes_;
  std::vector<Layer> layers_;
};

}  // namespace

std::string our_name_of(const srt::Role& role) {
  return role.name == "aggregated" ? "server" : role.name;
}

std::vector<Layer> layers_of(const srt::Recipe& source, const Job& job, const std::string& revision,
                             std::vector<std::string>& notes) {
  return SrtLayers(source, job, revision, notes).make();
}

}  // namespace infersweep::recipes
