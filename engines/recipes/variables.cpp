#include "recipes/variables.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "job/job_load.hpp"
#include "job/replay_options.hpp"

namespace infersweep::recipes {
namespace {

constexpr int usual_draft_tokens = 3;

void add_texts(Variables& variables,
               std::initializer_list<std::pair<const char*, std::string>> texts) {
  for (const auto& [name, text] : texts) {
    variables[name] = Value::of_text(text, name);
  }
}

void add_roles(Variables& variables, const Job& job) {
  const Roles roles = job.roles.value_or(Roles());
  for (const auto& [prefix, workers] :
       {std::pair("prefill-", &roles.prefill), std::pair("decode-", &roles.decode)}) {
    add_sizes(variables, prefix, workers->topology);
    variables[fmt::format("{}workers", prefix)] = Value::of_integer(workers->count);
    variables[fmt::format("{}hardware", prefix)] = Value::of_text(workers->hardware);
  }
  variables["conc-list"] = {.kind = Value::Kind::list, .packed_items = job.row_concurrencies};
  if (!job.row_concurrencies) {
    variables["conc-list"].items = {Value::of_integer(job.concurrency)};
  }
}

}  // namespace

void add_sizes(Variables& variables, const std::string& prefix, const Topology& topology) {
  variables[prefix + "tp"] = Value::of_integer(topology.tp);
  variables[prefix + "pp"] = Value::of_integer(topology.pp);
  variables[prefix + "dcp-size"] = Value::of_integer(topology.dcp_size);
  variables[prefix + "pcp-size"] = Value::of_integer(topology.pcp_size);
  variables[prefix + "ep"] = Value::of_integer(topology.ep);
  variables[prefix + "dp-attn"] = Value::of_boolean(topology.dp_attention);
  variables[prefix + "devices"] = Value::of_integer(topology.devices());
}

int gpus_per_node_of(const Job& job, const Surroundings& surroundings) {
  return surroundings.gpus_per_node.value_or(
      to_lower(hardware_of(job.setup.runner)).starts_with("gb") ? 4 : 8);
}

void add_acceptance_length(Variables& variables, double length) {
  add_texts(variables, {{"acceptance-length", fmt::format("{:g}", length)},
                        {"accepted-drafts", fmt::format("{:g}", length - 1)}});
}

Variables variables_of(const Job& job, const Surroundings& surroundings) {
  const Setup& setup = job.setup;
  const LoadOptions load = load_options_of(job);
  const Router router = job.topology.router.value_or(Router{"none"});
  // A lane's sub-agents send requests side by side.
  const int requests = job.concurrency * (job.scenario.is_agentic() ? 2 : 1);
  const auto ceiling = std::bit_ceil<unsigned>(std::max(requests, 64));
  const KvOffload offload = job.topology.kv_offload.value_or(KvOffload{"none"});
  const long gpus_sharing_a_host = job.roles ? std::min<long>(job.roles->prefill.topology.devices(),
                                                              gpus_per_node_of(job, surroundings))
                                             : job.topology.devices();
  Variables variables = {
      {"folder", Value::of_gap({plan::Text::Part::Kind::folder})},
      {"scratch", Value::of_gap({plan::Text::Part::Kind::scratch})},
      {"allow-long-context", Value::of_boolean(setup.allow_long_context)},
      {"trust-remote-code", Value::of_boolean(setup.trust_remote_code.value_or(false))},
      {"pins-revision", Value::of_boolean(setup.pins_revision)},
      {"multinode", Value::of_boolean(job.roles.has_value())},
      {"agentic", Value::of_boolean(job.scenario.is_agentic())},
      {"has-lanes", Value::of_boolean(load.has_lanes())},
      {"forces-acceptance", Value::of_boolean(job.server_forces_acceptance())},
      {"verifies-drafts",
       Value::of_boolean(job.eval_only || (job.acceptance && !job.has_forced_acceptance()))},
      {"kv-offload-bytes", Value::of_integer(std::llround(offload.gigabytes * 1e9) /
                                             std::max(1L, gpus_sharing_a_host))},
      {"total-cpu-dram-gb", Value::of_integer(static_cast<std::int64_t>(offload.gigabytes))},
      {"disagg", Value::of_boolean(job.disaggregated)},
      {"profile", Value::of_boolean(load.profile)},
      {"eval", Value::of_boolean(job.takes_eval())},
      {"eval-only", Value::of_boolean(job.eval_only)},
      {"isl", Value::of_integer(job.scenario.lengths.input)},
      {"osl", Value::of_integer(job.scenario.lengths.output)},
      {"total-length", Value::of_integer(load.prefix_length + job.scenario.lengths.input +
                                         job.scenario.lengths.output)},
      {"replay-seconds",
       Value::of_integer(std::llround(load.replay.duration.value_or(usual_replay_seconds)))},
      {"conc", Value::of_integer(job.concurrency)},
      {"conc-ceiling", Value::of_integer(ceiling)},
      {"draft-tokens", Value::of_integer(setup.draft_tokens.value_or(usual_draft_tokens))}};
  add_texts(
      variables,
      {{"bin", surroundings.program_folder},
       {"current-folder", surroundings.current_folder},
       {"hub-cache", surroundings.hub_cache},
       {"srt-configs", surroundings.srt_configs},
       {"device", surroundings.device},
       {"interface", surroundings.interface},
       {"rdma-devices", surroundings.rdma_devices},
       {"runner-node", surroundings.node_name.empty() ? setup.runner : surroundings.node_name},
       {"config-key", setup.config_key},
       {"variant", setup.variant},
       {"framework", setup.framework},
       {"image", setup.image},
       {"script", setup.script},
       {"model", setup.model},
       {"model-path", setup.model_path},
       {"model-prefix", setup.model_prefix},
       {"revision", setup.revision},
       {"precision", setup.precision},
       {"runner", setup.runner},
       {"hardware", to_lower(hardware_of(setup.runner))},
       {"weights", setup.weights()},
       {"scenario", job.scenario.name()},
       {"kv-offload-backend", offload.back_end},
       {"kv-offload-version", offload.version},
       {"lengths", job.scenario.tag()},
       {"range-ratio", fmt::format("{}", load.range_ratio)},
       {"spec-decoding", job.topology.spec_decoding},
       {"router", router.name},
       {"router-version", router.version},
       {"kv-p2p-transfer", job.kv_transfer},
       {"recipe-fingerprint", job.recipe_fingerprint},
       {"kv-cache-dtype", setup.kv_cache_dtype.empty() ? "auto" : setup.kv_cache_dtype},
       {"draft-model", setup.draft_model}});
  add_acceptance_length(variables, 1);
  add_sizes(variables, "", job.topology);
  add_roles(variables, job);
  return variables;
}

bool is_knob(const std::string& name) {
  return is_among(name, {"kv-cache-dtype", "draft-model", "draft-tokens", "trust-remote-code"});
}

bool is_fixed(const Job& job, const std::string& knob) {
  const Setup& setup = job.setup;
  return (knob == "kv-cache-dtype" && !setup.kv_cache_dtype.empty()) ||
         (knob == "draft-model" && !setup.draft_model.empty()) ||
         (knob == "draft-tokens" && setup.draft_tokens) ||
         (knob == "trust-remote-code" && setup.trust_remote_code.has_value());
}

}  // namespace infersweep::recipes
