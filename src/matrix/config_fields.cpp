#include "matrix/config_fields.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "matrix/config_rules.hpp"
#include "matrix/load_block.hpp"
#include "matrix/overrides.hpp"
#include "yaml/schema_json.hpp"

// A field goes into the matrix's rows wherever it is set, unless it is not_output(). A late default
// is one that InferenceX's April rows lack.

namespace infersweep::matrix {
namespace {

using namespace schema;
using Fields = std::vector<Field>;

/// Which curves a block takes. In a template, `multinode` may not be known yet.
enum class Nodes { single, multi, either };

void append(Fields& fields, const Fields& more) {
  fields.insert(fields.end(), more.begin(), more.end());
}

ShapePointer parallel_size() {
  return integer(1, max_parallel_size);
}

Field router() {
  return optional("router",
                  record("a router", {required("name", text()), required("version", text())},
                         rules::check_router),
                  "The proxy in front of the workers; on the entry or on its curves");
}

Field kv_transfer() {
  return optional("kv-p2p-transfer", text(),
                  "How KV moves between workers; on a multi-node entry or on its curves");
}

ShapePointer acceptance_length() {
  return choice_of({amount(65), one_of({"real"})},
                   [](const YamlNode& value) { return !value.number().has_value(); });
}

Fields parallel_fields(bool of_worker) {
  const Field ep = optional("ep", parallel_size(), "Expert parallel size");
  const Field dp_attention = optional("dp-attn", boolean(), "Data-parallel attention");
  const auto in_full = [&](const Field& field, const char* usual) {
    return of_worker ? required(field.name, field.shape, field.help) : field.by_default(usual);
  };
  return {
      required("tp", parallel_size(), "Tensor parallel size"),
      in_full(ep, "1"),
      in_full(dp_attention, "false"),
      optional("pp", parallel_size(), "Pipeline parallel size").by_late_default("1"),
      optional("dcp-size", parallel_size(), "Decode context parallel size").by_late_default("1"),
      optional("pcp-size", parallel_size(), "Prefill context parallel size").by_late_default("1"),
  };
}

ShapePointer worker() {
  Fields fields = {
      required("num-worker", integer(0, max_parallel_size), "Workers of this role; 0 for none"),
      optional("hardware", text(), "This role's GPU, on both roles or neither"),
      optional("additional-settings", possibly_empty_list_of(text()), "NAME=value variables"),
  };
  append(fields, parallel_fields(/*of_worker=*/true));
  return record("a worker", fields, rules::check_worker);
}

ShapePointer curve(Nodes nodes, bool agentic) {
  if (nodes == Nodes::either) {
    return choice_of({curve(Nodes::single, agentic), curve(Nodes::multi, agentic)},
                     [](const YamlNode& value) {
                       return value["prefill"].present() || value["decode"].present();
                     });
  }
  const ShapePointer concurrency = integer(1, max_concurrency);
  Fields fields = {
      optional("conc-start", concurrency, "The first concurrency, which doubles").not_output(),
      optional("conc-end", concurrency, "The last concurrency").not_output(),
      optional("conc-list", possibly_empty_list_of(concurrency), "In place of a start and an end")
          .not_output(),
      optional("spec-decoding", one_of({"none", "mtp", "draft_model"})).by_default("none"),
      router(),
  };
  append(fields, nodes == Nodes::single ? parallel_fields(/*of_worker=*/false)
                                        : Fields{required("prefill", worker()),
                                                 required("decode", worker()), kv_transfer()});
  if (agentic) {
    const ShapePointer back_end =
        record("an offload back end", {required("name", text()), optional("version", text())},
               rules::check_router);
    append(fields,
           {optional("kv-offloading", one_of({"none", "dram"})).by_default("none"),
            optional("kv-offload-backend", back_end, "Exactly with 'kv-offloading: dram'"),
            optional("total-cpu-dram-gb", amount(1'000'000),
                     "Host memory for offloaded KV, in place of the block's share")
                .not_output(),
            optional("offloading", one_of({"none", "cpu", "lmcache", "lmcache-mp", "hicache"}),
                     "The back end, as InferenceX named it in June 2026")
                .not_output()});
  }
  return record(std::string(nodes == Nodes::multi ? "a multi-node" : "a single-node") +
                    (agentic ? " agentic curve" : " curve"),
                fields, rules::check_curve);
}

Fields scenario_fields(Nodes nodes) {
  const std::string kind = nodes == Nodes::either  ? ""
                           : nodes == Nodes::multi ? " of a multi-node entry"
                                                   : " of a single-node entry";
  const ShapePointer length_block =
      record("a length block" + kind,
             {required("isl", integer(1, max_length), "Tokens in a prompt"),
              required("osl", integer(1, max_length), "Tokens in an output"),
              required("search-space", list_of(curve(nodes, /*agentic=*/false)))});
  const ShapePointer agentic_block = record(
      "an agentic block" + kind,
      {required("search-space", list_of(curve(nodes, /*agentic=*/true))),
       optional("dram-utilization", fraction(), "The share of host memory for offloaded KV"),
       optional("duration", integer(1, 1'000'000), "Seconds of each replay, unless the load says")},
      rules::check_agentic_block);
  const ShapePointer scenarios =
      record("the scenarios" + kind,
             {optional("fixed-seq-len", possibly_empty_list_of(length_block)),
              optional("agentic-coding", possibly_empty_list_of(agentic_block))},
             rules::check_scenarios);
  return {optional("scenarios", scenarios, "The workloads").not_output(),
          optional("seq-len-configs", list_of(length_block), "The older form of 'scenarios'")
              .not_output()};
}

Fields entry_fields(Nodes nodes) {
  Fields fields = {
      optional("image", text(), "The container; 'builtin' needs none").by_default(""),
      required("model", text(), "A hub id or a folder"),
      required("model-prefix", text(), "The model's short name"),
      required("precision", text(), "Such as bf16, fp8 or fp4"),
      required("framework", text(), "The engine"),
      required("runner", text(), "The label of the machines"),
      required("multinode", boolean(), "Whether curves have prefill and decode workers")
          .not_output(),
      optional("disagg", boolean(), "Whether prefill and decode run apart").by_default("false"),
      router(),
      // InferenceX has none of these.
      optional("revision", text(), "A branch, tag or commit on the hub"),
      optional("weights", one_of({"real", "synthetic", "mock"}),
               "synthetic draws seeded random weights; mock launches Dynamo's mock workers"),
      optional("allow-long-context", boolean(), "Lets lengths pass the trained context"),
      optional("trust-remote-code", boolean(), "Lets the engine run the model's own Python code"),
      optional("load", load_block_shape(), "Options of the load generator").not_output(),
      optional("kv-cache-dtype", one_of({"auto", "bf16", "fp8"}), "The KV cache's format"),
      optional("draft-tokens", integer(1, 64), "Tokens that speculation drafts at a time"),
      optional("draft-model", text(), "For 'spec-decoding: draft_model'"),
      optional("acceptance-length", acceptance_length(),
               "Tokens that each step of speculation is made to yield, or 'real'"),
      optional("overrides", one_or_more(layer_shape()), "Changes to the launch").not_output(),
      optional("variants", variants_shape(), "Launches to compare, as a list or a grid")
          .not_output(),
      optional("script", text(), "A launcher that measures by itself").not_output(),
      optional("url", text(), "A server that is running already").not_output(),
  };
  append(fields, scenario_fields(nodes));
  if (nodes != Nodes::single) {
    fields.push_back(kv_transfer());
  }
  return fields;
}

bool is_axis(const std::string& name) {
  return std::ranges::find(axis_names, name) != axis_names.end();
}

ShapePointer make_template_shape() {
  Fields settings = entry_fields(Nodes::either);
  settings.push_back(optional("key-suffix", text(), "Ends the generated keys, such as mtp"));
  for (Field& field : settings) {
    field.required = false;
  }

  Fields fields;
  Fields selectors;
  Fields inclusion;
  for (const Field& field : settings) {
    const bool selects = is_axis(field.name) || field.name == "model-prefix";
    inclusion.push_back(selects ? optional(field.name, one_or_more(text()), field.help) : field);
    if (selects) {
      selectors.push_back(inclusion.back());
    }
    fields.push_back(field);
    if (is_axis(field.name)) {
      Fields own = {required(field.name, text(), field.help)};
      std::ranges::copy_if(settings, std::back_inserter(own),
                           [](const Field& other) { return !is_axis(other.name); });
      const ShapePointer item =
          choice_of({text(), record("a " + field.name + " with settings", own)},
                    [](const YamlNode& value) { return value.kind == YamlNode::Kind::map; });
      fields.back().shape = choice_of({text(), list_of(item)}, [](const YamlNode& value) {
        return value.kind == YamlNode::Kind::list;
      });
    }
  }
  append(fields, {optional("exclude", possibly_empty_list_of(record("an exclude rule", selectors)),
                           "Drops the combinations that match a rule"),
                  optional("include", possibly_empty_list_of(record("an include rule", inclusion)),
                           "Sets fields on the combinations that match a rule, or adds new ones")});
  return record("a template", fields);
}

}  // namespace

const Shape& entry_shape(bool multinode) {
  static const std::array shapes = {
      record("a config entry", entry_fields(Nodes::single), rules::check_entry),
      record("a multi-node config entry", entry_fields(Nodes::multi), rules::check_entry)};
  return *shapes[multinode ? 1 : 0];
}

const Shape& curve_shape(bool multinode, bool agentic) {
  static const std::array fixed = {curve(Nodes::single, false), curve(Nodes::multi, false)};
  static const std::array traced = {curve(Nodes::single, true), curve(Nodes::multi, true)};
  return *(agentic ? traced : fixed)[multinode ? 1 : 0];
}

const Shape& template_shape() {
  static const ShapePointer shape = make_template_shape();
  return *shape;
}

Json config_json_schema() {
  Json definitions = Json::object();
  const auto refer_to = [&](const Shape& shape) { return to_json_schema(shape, definitions); };
  const auto has = [](const char* field, const Json& value) {
    return Json{{"required", {field}}, {"properties", {{field, value}}}};
  };
  const auto either = [](const Json& condition, const Json& then, const Json& otherwise) {
    return Json{{"if", condition}, {"then", then}, {"else", otherwise}};
  };
  const Json list = {{"type", "array"}};
  Json signs_of_axes = Json::array({has("include", list), has("exclude", list)});
  for (const char* axis : axis_names) {
    signs_of_axes.push_back(has(axis, list));
  }
  const Json whole = either(has("multinode", {{"const", true}}), refer_to(entry_shape(true)),
                            refer_to(entry_shape(false)));
  const Json partial = refer_to(template_shape());

  Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                 {"title", "An infersweep master config"},
                 {"type", "object"}};
  const auto entries_are = [](const Json& entry) -> Json {
    // Keys that only hold anchors may hold anything.
    return {{"patternProperties", {{"^([.]|x-)", true}}}, {"additionalProperties", entry}};
  };
  schema.update(either({{"required", {defaults_key}}}, entries_are(partial),
                       entries_are(either({{"anyOf", signs_of_axes}}, partial, whole))));
  schema["definitions"] = definitions;
  return schema;
}

}  // namespace infersweep::matrix
