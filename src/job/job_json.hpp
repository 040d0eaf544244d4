#pragma once

// The one serialised form of a job. A sample's provenance stores it, and a worker is sent it.

#include <nlohmann/json.hpp>

#include "job/job.hpp"

namespace infersweep {

/// Calls `visit` with the name and the value of each member that is serialised. Stored provenance
/// has these names, so they never change. A job's overrides and the other concurrencies of its row
/// are left out, since they have gone into its launch plan.
template <class Visit>
void for_each_field(Job& job, const Visit& visit) {
  Setup& setup = job.setup;
  visit("model_path", setup.model_path);
  visit("revision", setup.revision);
  visit("allow_long_context", setup.allow_long_context);
  visit("load", setup.load);
  visit("kv_cache_dtype", setup.kv_cache_dtype);
  visit("draft_model", setup.draft_model);
  visit("script", setup.script);
  visit("draft_tokens", setup.draft_tokens);
  visit("trust_remote_code", setup.trust_remote_code);
  visit("settings", job.settings);
  visit("miniature", setup.miniature);
  visit("config_key", setup.config_key);
  visit("image", setup.image);
  visit("model", setup.model);
  visit("model_prefix", setup.model_prefix);
  visit("precision", setup.precision);
  visit("framework", setup.framework);
  visit("runner", setup.runner);
  visit("synthetic", setup.synthetic);
  visit("mock", setup.mock);
  visit("pins_revision", setup.pins_revision);
  visit("url", setup.url);
  visit("variant", setup.variant);
  visit("untuned", setup.untuned);
  visit("extrapolated", setup.extrapolated);
  visit("topology", job.topology);
  visit("scenario", job.scenario);
  visit("concurrency", job.concurrency);
  visit("roles", job.roles);
  visit("disaggregated", job.disaggregated);
  visit("kv_transfer", job.kv_transfer);
  visit("recipe_fingerprint", job.recipe_fingerprint);
  visit("acceptance", job.acceptance);
  visit("run_eval", job.run_eval);
  visit("eval_only", job.eval_only);
}

/// Serialises a part of a job under the names of its members.
#define INFERSWEEP_FIELD(member) visit(#member, part.member);
#define INFERSWEEP_FIELDS(Type, ...)                                         \
  template <class Visit>                                                     \
  void for_each_field(Type& part, const Visit& visit) {                      \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(INFERSWEEP_FIELD, __VA_ARGS__)) \
  }

NLOHMANN_JSON_SERIALIZE_ENUM(Scenario::Kind, {{Scenario::Kind::fixed_length, "fixed-seq-len"},
                                              {Scenario::Kind::agentic, "agentic-coding"}})

NLOHMANN_JSON_SERIALIZE_ENUM(Acceptance::Kind, {{Acceptance::Kind::real, "real"},
                                                {Acceptance::Kind::table, "table"},
                                                {Acceptance::Kind::given, "given"}})

INFERSWEEP_FIELDS(Acceptance, kind, length)
INFERSWEEP_FIELDS(KvOffload, back_end, version, gigabytes, is_sized_by_script)
INFERSWEEP_FIELDS(Router, name, version)
INFERSWEEP_FIELDS(Miniature, shape, files, precision, fp4_format, kv_cache_dtype, mistake)
INFERSWEEP_FIELDS(Topology, tp, pp, dcp_size, pcp_size, ep, dp_attention, spec_decoding, router,
                  kv_offload)
INFERSWEEP_FIELDS(Workers, count, topology, hardware)
INFERSWEEP_FIELDS(Roles, prefill, decode, prefill_gpus, decode_gpus)
INFERSWEEP_FIELDS(Lengths, input, output)
INFERSWEEP_FIELDS(Scenario, lengths, kind)

struct IgnoreField {
  void operator()(const char* name, const auto& member) const;
};

template <class Part>
concept PartOfJob = requires(Part part) { for_each_field(part, IgnoreField()); };

/// An optional member that is not set is left out.
template <class Tree, PartOfJob Part>
void to_json(Tree& tree, Part part) {
  for_each_field(part, [&](const char* name, const auto& member) {
    if constexpr (!requires { member.has_value(); }) {
      tree[name] = member;
    } else if (member) {
      tree[name] = *member;
    }
  });
}

/// A member that the tree lacks keeps its value. Throws the library's exception for a wrong type.
template <class Tree, PartOfJob Part>
void from_json(const Tree& tree, Part& part) {
  for_each_field(part, [&](const char* name, auto& member) {
    if (!tree.contains(name)) {
      return;
    }
    if constexpr (requires { member.has_value(); }) {
      tree.at(name).get_to(member.emplace());
    } else {
      tree.at(name).get_to(member);
    }
  });
}

}  // namespace infersweep
