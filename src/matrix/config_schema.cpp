#include "matrix/config_schema.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "matrix/job.hpp"
#include "matrix/schema.hpp"

namespace infersweep::matrix {
namespace {

using namespace schema;

enum class Scenario { fixed_length, agentic };

void check_context_parallel(const YamlNode& node, Problems& problems) {
  const auto tp = node["tp"].integer().value_or(0);
  const auto dcp_size = node["dcp-size"].integer().value_or(0);
  if (tp > 0 && dcp_size > 0 && tp % dcp_size != 0) {
    problems.add(node.line_of("dcp-size"),
                 fmt::format("'tp' ({}) must be a multiple of 'dcp-size' ({})", tp, dcp_size));
  }
}

void check_concurrencies(const YamlNode& point, Problems& problems) {
  const YamlNode& list = point["conc-list"];
  const YamlNode& start = point["conc-start"];
  const YamlNode& end = point["conc-end"];
  const bool has_list = list.kind == YamlNode::Kind::list ? !list.items.empty() : list.present();
  if (has_list && (start.present() || end.present())) {
    problems.add(point.line_of("conc-list"),
                 "give either 'conc-list' or 'conc-start' and 'conc-end', not both");
  } else if (!has_list && !(start.present() && end.present())) {
    problems.add(point.line,
                 "a point needs 'conc-start' and 'conc-end', or a 'conc-list' with values");
  } else if (start.integer() && end.integer() && *start.integer() > *end.integer()) {
    problems.add(point.line_of("conc-start"),
                 fmt::format("'conc-start' ({}) is above 'conc-end' ({})", start.text, end.text));
  }
}

void check_point(const YamlNode& point, Problems& problems) {
  check_concurrencies(point, problems);
  check_context_parallel(point, problems);
}

void check_router(const YamlNode& router, Problems& problems) {
  if (router["version"].text.starts_with("image:")) {
    problems.add(router.line_of("version"), "a router's 'version' must not begin with 'image:'");
  }
}

void check_scenarios(const YamlNode& scenarios, Problems& problems) {
  if (scenarios["fixed-seq-len"].items.empty() && scenarios["agentic-coding"].items.empty()) {
    problems.add(scenarios.line,
                 "'scenarios' needs a block in 'fixed-seq-len' or 'agentic-coding'");
  }
}

void check_one_router(const YamlNode& entry, const YamlNode& blocks, Problems& problems) {
  for (const YamlPointer& block : blocks.items) {
    for (const YamlPointer& point : (*block)["search-space"].items) {
      if (entry["router"].present() && (*point)["router"].present()) {
        problems.add(point->line_of("router"), "set 'router' on the entry or its points, not both");
      }
    }
  }
}

void check_entry(const YamlNode& entry, Problems& problems) {
  const YamlNode& framework = entry["framework"];
  if (!entry["image"].present() && framework.present() && framework.text != builtin_framework) {
    problems.add(entry.line_of("framework"),
                 fmt::format("the framework {} needs an 'image'{}", framework.describe(),
                             suggestion(framework.text, {builtin_framework})));
  }
  if (entry["seq-len-configs"].present() == entry["scenarios"].present()) {
    problems.add(entry.line_of("scenarios"),
                 "an entry needs exactly one of 'scenarios' and 'seq-len-configs'");
  }
  if (entry["disagg"].boolean() == true && entry["multinode"].boolean() == false) {
    problems.add(entry.line_of("disagg"), "'disagg: true' needs 'multinode: true'");
  }
  check_one_router(entry, entry["seq-len-configs"], problems);
  check_one_router(entry, entry["scenarios"]["fixed-seq-len"], problems);
}

ShapePointer parallel_size() {
  return integer(1, max_parallel_size);
}

ShapePointer router() {
  return record("a router", {required("name", text()), required("version", text())}, check_router);
}

ShapePointer worker() {
  return record(
      "a worker",
      {required("num-worker", integer(0, max_parallel_size)), required("tp", parallel_size()),
       required("ep", parallel_size()), required("dp-attn", boolean()),
       optional("pp", parallel_size()), optional("dcp-size", parallel_size()),
       optional("pcp-size", parallel_size()), optional("hardware", text()),
       optional("additional-settings", possibly_empty_list_of(scalar()))},
      check_context_parallel);
}

ShapePointer point(bool multinode, Scenario scenario) {
  const ShapePointer concurrency = integer(1, max_concurrency);
  std::vector<Field> fields = {optional("conc-start", concurrency),
                               optional("conc-end", concurrency),
                               optional("conc-list", possibly_empty_list_of(concurrency)),
                               optional("spec-decoding", one_of({"none", "mtp", "draft_model"})),
                               optional("router", router())};
  if (multinode) {
    fields.insert(fields.end(), {required("prefill", worker()), required("decode", worker()),
                                 optional("kv-p2p-transfer", text())});
  } else {
    fields.insert(fields.end(),
                  {required("tp", parallel_size()), optional("ep", parallel_size()),
                   optional("dp-attn", boolean()), optional("pp", parallel_size()),
                   optional("dcp-size", parallel_size()), optional("pcp-size", parallel_size())});
  }
  if (scenario == Scenario::agentic) {
    const ShapePointer backend =
        record("an offload back end", {required("name", text()), optional("version", text())});
    fields.insert(fields.end(), {Field{"kv-offloading", one_of({"none", "dram"}), !multinode},
                                 optional("kv-offload-backend", backend)});
  }
  return record(multinode ? "a multi-node point" : "a single-node point", fields, check_point);
}

ShapePointer entry(bool multinode) {
  const ShapePointer length_block =
      record("a length block",
             {required("isl", integer(1, max_length)), required("osl", integer(1, max_length)),
              required("search-space", list_of(point(multinode, Scenario::fixed_length)))});
  const ShapePointer agentic_block = record(
      "an agentic block", {required("search-space", list_of(point(multinode, Scenario::agentic))),
                           optional("dram-utilization", fraction())});
  const ShapePointer scenarios =
      record("the scenarios",
             {optional("fixed-seq-len", possibly_empty_list_of(length_block)),
              optional("agentic-coding", possibly_empty_list_of(agentic_block))},
             check_scenarios);

  std::vector<Field> fields = {
      optional("image", text()),
      required("model", text()),
      required("model-prefix", text()),
      required("precision", text()),
      required("framework", text()),
      required("runner", text()),
      required("multinode", boolean()),
      optional("disagg", boolean()),
      optional("router", router()),
      optional("scenarios", scenarios),
      optional("seq-len-configs", list_of(length_block)),
      // InferenceX has none of these.
      optional("revision", text()),
      optional("weights", one_of({"real", "synthetic"})),
      optional("allow-long-context", boolean()),
  };
  if (multinode) {
    fields.push_back(optional("kv-p2p-transfer", text()));
  }
  return record("a config entry", fields, check_entry);
}

}  // namespace

void check_config_entry(const YamlMember& entry_member, Problems& problems) {
  static const ShapePointer single_node = entry(false);
  static const ShapePointer multi_node = entry(true);
  const std::string& key = entry_member.key;
  if (key.empty() || contains(key, "*") || printable(key, key.size()) != key) {
    problems.add(entry_member.line,
                 fmt::format("the config key '{}' must be one line of text with no '*'",
                             printable(key, 100)));
  }
  const bool multinode = (*entry_member.value)["multinode"].boolean().value_or(false);
  check(entry_member, multinode ? *multi_node : *single_node, problems);
}

}  // namespace infersweep::matrix
