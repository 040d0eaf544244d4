#include "srt/recipe_shape.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "plan/slurm_options.hpp"
#include "yaml/schema.hpp"

namespace infersweep::srt {
namespace {

using namespace schema;

ShapePointer by_role(const ShapePointer& shape) {
  return record("a setting for each role", {optional("prefill", shape), optional("decode", shape),
                                            optional("aggregated", shape)});
}

ShapePointer true_or(const ShapePointer& mapping) {
  return choice_of({boolean(), mapping},
                   [](const YamlNode& value) { return value.kind == YamlNode::Kind::map; });
}

ShapePointer resources_shape() {
  constexpr int max_workers = 1024;
  constexpr int max_node_gpus = 72;
  std::vector<Field> fields = {
      required("gpu_type", text()), optional("gpus_per_node", integer(1, max_node_gpus)),
      optional("spread_workers", boolean()), optional("het_jobs", boolean())};
  for (const std::string role : {"prefill", "decode", "agg"}) {
    fields.push_back(optional(role + "_nodes", integer(0, max_nodes - 1)));
    fields.push_back(optional(role + "_workers", integer(0, max_workers)));
    fields.push_back(
        optional("gpus_per_" + role, integer(1, std::int64_t{max_nodes} * max_node_gpus)));
  }
  return record("the resources", fields);
}

ShapePointer backend_shape() {
  const ShapePointer free_form = dictionary_of(anything());
  const ShapePointer variables = dictionary_of(scalar());
  const ShapePointer mooncake =
      record("Mooncake's store", {optional("container", text()), optional("env", variables),
                                  optional("master_extra_args", possibly_empty_list_of(text())),
                                  optional("store_config", free_form)});
  return record(
      "the back end",
      {optional("type", one_of({"sglang", "vllm", "trtllm"})),
       optional("sglang_config", by_role(free_form)), optional("vllm_config", by_role(free_form)),
       optional("trtllm_config", by_role(free_form)), optional("prefill_environment", variables),
       optional("decode_environment", variables), optional("aggregated_environment", variables),
       optional("connector", text()), optional("dp_launch_mode", one_of({"per_gpu", "per_node"})),
       optional("mooncake_kv_store", mooncake),
       optional("kv_events_config", true_or(by_role(true_or(free_form)))),
       optional("publish_events_and_metrics", boolean())});
}

ShapePointer recipe_shape() {
  const ShapePointer variables = dictionary_of(scalar());
  const ShapePointer count = integer(1, 1 << 20);
  const ShapePointer placement = one_of({"head", "first_decode", "last_decode"});
  const ShapePointer frontend =
      record("the front end",
             {optional("type", one_of({"dynamo", "sglang", "vllm"})),
              optional("enable_multiple_frontends", boolean()),
              optional("num_additional_frontends", integer(0, max_nodes)),
              optional("args", dictionary_of(anything())), optional("env", variables),
              optional("nginx_container", text()), optional("nginx_session_affinity", boolean()),
              optional("nginx_session_affinity_header", text()),
              optional("orchestrator_placement", placement)});
  const ShapePointer dynamo =
      record("Dynamo's settings", {optional("install", boolean()), optional("hash", text()),
                                   optional("wheel", text()), optional("version", text()),
                                   optional("request_plane", one_of({"tcp", "nats", "http"}))});
  const ShapePointer benchmark = record(
      "the benchmark",
      {required("type", one_of({"sa-bench", "custom"})), optional("isl", count),
       optional("osl", count), optional("concurrencies", one_or_more(text())),
       optional("req_rate", text()), optional("use_chat_template", boolean()),
       optional("custom_tokenizer", text()), optional("num_prompts_mult", count),
       optional("random_range_ratio", text()), optional("num_warmup_mult", integer(0, 1 << 20)),
       optional("command", scalar()), optional("env", variables),
       optional("client_placement", placement), optional("warmup_req_rate", text()),
       optional("tokenizer_mode", text()), optional("aiperf_server_metrics", boolean())});
  return record(
      "an srt-slurm recipe",
      {optional("name", text()),
       required("model",
                record("the model", {required("path", text()), required("container", text()),
                                     optional("precision", text())})),
       required("resources", resources_shape()), optional("backend", backend_shape()),
       optional("frontend", frontend), optional("dynamo", dynamo),
       optional("infra",
                record("the infrastructure", {optional("etcd_nats_dedicated_node", boolean()),
                                              optional("nats_max_payload_mb", integer(1, 64))})),
       optional("health_check",
                record("the health check", {optional("max_attempts", count),
                                            optional("interval_seconds", integer(1, 900))})),
       required("benchmark", benchmark), optional("sbatch_directives", variables),
       optional("srun_options", variables),
       optional("slurm", record("Slurm's settings", {optional("time_limit", text())})),
       optional("setup_script", text()), optional("environment", variables),
       optional("extra_mount", possibly_empty_list_of(text())), optional("identity", anything()),
       optional("enable_config_dump", boolean()),
       optional("profiling", record("the profiling", {optional("type", one_of({"none"}))})),
       optional("telemetry", anything())});
}

/// Some values become parts of a path, a requirement of pip's or nginx's configuration.
void check_plain(const YamlNode& node, const char* key, std::string_view signs,
                 Problems& problems) {
  const std::string& text = node[key].text;
  const auto is_plain = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || signs.find(static_cast<char>(letter)) != std::string::npos;
  };
  if (!std::ranges::all_of(text, is_plain) || contains(text, "..") || text.starts_with('/')) {
    problems.add(
        node.line_of(key),
        fmt::format("'{}' must be a plain name of letters, digits and any of \"{}\", not {}", key,
                    signs, node[key].describe()));
  }
}

void check_names(const YamlNode& node, bool are_variables, Problems& problems) {
  if (node.text.find('\0') != std::string::npos) {
    problems.add(node.line, "no process can be given a NUL character");
  }
  for (const YamlPointer& item : node.items) {
    check_names(*item, false, problems);
  }
  for (const YamlMember& member : node.members) {
    if (member.key.empty() || member.key.find('\0') != std::string::npos ||
        (are_variables && contains(member.key, "="))) {
      problems.add(member.line, "a name must not be empty or hold '=' or a NUL character");
    }
    check_names(*member.value, member.key == "env" || member.key.ends_with("environment"),
                problems);
  }
}

void check_slurm_options(const YamlNode& options, plan::SlurmProgram program, Problems& problems) {
  for (const YamlMember& option : options.members) {
    const std::string_view reserved = plan::reserved_option_for(program, "--" + option.key);
    if (option.key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") !=
            std::string::npos ||
        option.key.starts_with('-')) {
      problems.add(option.line, fmt::format("'{}' is not the name of an option of Slurm's",
                                            printable(option.key)));
    } else if (!reserved.empty()) {
      problems.add(option.line,
                   fmt::format("a recipe cannot set Slurm's {}, since the runner decides what is "
                               "started, where, and where its output goes",
                               reserved));
    }
  }
}

}  // namespace

void check_shape(const YamlPointer& recipe, Problems& problems) {
  static const ShapePointer shape = recipe_shape();
  const YamlNode& root = *recipe;
  check({"the recipe", root.line, recipe}, *shape, problems);
  check_names(root, false, problems);
  check_plain(root, "setup_script", "._-/", problems);
  check_plain(root["frontend"], "nginx_session_affinity_header", "-", problems);
  for (const char* key : {"hash", "wheel", "version"}) {
    check_plain(root["dynamo"], key, ".+_-", problems);
  }
  check_slurm_options(root["sbatch_directives"], plan::SlurmProgram::sbatch, problems);
  check_slurm_options(root["srun_options"], plan::SlurmProgram::srun, problems);
}

}  // namespace infersweep::srt
