#include "matrix/row_json.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "crypto/sha256.hpp"
#include "matrix/config_fields.hpp"
#include "yaml/schema_json.hpp"

namespace infersweep::matrix {
namespace {

constexpr int context_margin = 256;
constexpr int node_test_context = 2048;
constexpr int agentic_seconds = 3600;

/// Keys that are not named here follow those that are.
std::string_view key_order(const Row& row) {
  if (row.curve->scenario.is_agentic()) {
    return row.config->multinode
               ? "spec-decoding prefill decode conc kv-offloading total-cpu-dram-gb duration "
                 "exp-name disagg scenario-type kv-offload-backend router kv-p2p-transfer"
               : "tp pp dcp-size pcp-size ep dp-attn spec-decoding conc kv-offloading "
                 "total-cpu-dram-gb duration exp-name scenario-type kv-offload-backend router";
  }
  if (row.config->multinode) {
    return "isl osl spec-decoding prefill decode conc max-model-len exp-name disagg run-eval "
           "router "
           "kv-p2p-transfer";
  }
  return row.tests_node ? "isl osl tp ep dp-attn spec-decoding conc max-model-len exp-name disagg "
                          "run-eval"
                        : "isl osl tp pp dcp-size pcp-size conc max-model-len ep dp-attn "
                          "spec-decoding exp-name disagg run-eval router";
}

std::string_view bucket_key_order(const Row& row) {
  if (row.curve->scenario.is_agentic()) {
    return row.config->multinode
               ? "spec-decoding runner prefill decode conc kv-offloading kv-offload-backend router "
                 "kv-p2p-transfer total-cpu-dram-gb duration exp-name disagg scenario-type "
                 "run-eval eval-only eval-conc"
               : "runner tp pp dcp-size pcp-size ep dp-attn spec-decoding conc kv-offloading "
                 "kv-offload-backend router total-cpu-dram-gb duration exp-name scenario-type "
                 "run-eval eval-only";
  }
  return "spec-decoding runner isl osl prefill decode tp pp dcp-size pcp-size ep dp-attn conc "
         "max-model-len exp-name disagg run-eval eval-only eval-conc eval-all-concs router "
         "kv-p2p-transfer";
}

Json arranged(Json fields, std::initializer_list<std::string_view> orders) {
  Json row = Json::object();
  for (const std::string_view order : orders) {
    for (const std::string_view key : split(order, ' ')) {
      if (const auto field = fields.find(std::string(key)); field != fields.end()) {
        row[field.key()] = std::move(*field);
      }
    }
  }
  for (const auto& [key, value] : fields.items()) {
    if (!value.is_null()) {  // Moving leaves a null.
      row[key] = std::move(value);
    }
  }
  return row;
}

std::string name_of(const Workers& workers) {
  const Topology& topology = workers.topology;
  return fmt::format("{}x{}{}{}", workers.count, topology.tp,
                     topology.ep == 1 ? "" : fmt::format("ep{}", topology.ep),
                     topology.dp_attention ? "dpa" : "");
}

std::string experiment_name(const Row& row) {
  const Curve& curve = *row.curve;
  const std::string& prefix = row.config->setup.model_prefix;
  if (!curve.scenario.is_agentic()) {
    return fmt::format("{}_{}", prefix, row.tests_node ? "test" : curve.scenario.tag());
  }
  const std::string offload =
      curve.offload_back_end().empty() ? "" : "_kvdram-" + curve.offload_back_end();
  if (row.config->multinode) {
    return fmt::format("{}_p{}_d{}_conc{}{}", prefix, name_of(curve.prefill), name_of(curve.decode),
                       row.named_concurrency, offload);
  }
  const std::string& speculation = curve.topology.spec_decoding;
  return fmt::format("{}_tp{}_conc{}{}{}", prefix, curve.topology.tp, row.named_concurrency,
                     offload.empty() ? "_kvnone" : offload,
                     speculation == "none" ? "" : "_spec-" + speculation);
}

/// All but the concurrencies, the name and the evals.
Json topology_fields(const Row& row) {
  const Config& config = *row.config;
  const Curve& curve = *row.curve;
  const auto defaults =
      config.dialect == Dialect::april ? schema::Defaults::early_only : schema::Defaults::all;
  Json fields = schema::to_json(*config.entry, entry_shape(config.multinode), defaults);
  fields.update(schema::to_json(
      *curve.source, curve_shape(config.multinode, curve.scenario.is_agentic()), defaults));
  fields["runner"] = row.runner;
  if (!config.multinode) {
    fields["ep"] = row.ep;
  }
  if (!curve.scenario.is_agentic()) {
    fields["isl"] = curve.scenario.lengths.input;
    fields["osl"] = curve.scenario.lengths.output;
    fields["max-model-len"] = row.tests_node ? node_test_context
                                             : curve.scenario.lengths.input +
                                                   curve.scenario.lengths.output + context_margin;
    return fields;
  }
  const double gigabytes = curve.topology.kv_offload.value_or(KvOffload()).gigabytes;
  const auto whole = static_cast<std::int64_t>(gigabytes);
  fields["total-cpu-dram-gb"] =
      static_cast<double>(whole) == gigabytes ? Json(whole) : Json(gigabytes);
  fields["duration"] = curve.seconds.value_or(agentic_seconds);
  if (curve.topology.kv_offload && (*curve.source)["offloading"].present()) {
    fields["kv-offloading"] = "dram";
    fields["kv-offload-backend"] = {{"name", curve.offload_back_end()}};
  }
  fields["scenario-type"] = "agentic-coding";
  if (!config.multinode) {
    fields.erase("disagg");
  }
  return fields;
}

}  // namespace

Json to_json(const Row& row) {
  Json fields = topology_fields(row);
  fields["conc"] =
      row.config->multinode ? Json(row.concurrencies) : Json(row.concurrencies.front());
  fields["exp-name"] = experiment_name(row);
  if (row.tests_node && row.config->multinode) {
    for (const char* role : {"prefill", "decode"}) {
      fields[role].emplace("additional-settings", Json::array());
      fields[role] =
          arranged(std::move(fields[role]), {"num-worker tp ep dp-attn additional-settings"});
    }
  }
  if (row.run_eval) {
    fields["run-eval"] = *row.run_eval;
  }
  if (row.eval_concurrency) {
    fields["eval-conc"] = *row.eval_concurrency;
  }
  if (row.evals_all_concurrencies) {
    fields["eval-all-concs"] = true;
  }
  if (row.eval_only) {
    fields["eval-only"] = true;
  }
  return arranged(std::move(fields),
                  {"image model model-prefix precision framework runner", key_order(row)});
}

Json to_bucket_json(const Row& row) {
  Json fields = to_json(row);
  const bool is_april = row.config->dialect == Dialect::april;
  if (row.config->multinode) {
    for (const char* role : {"prefill", "decode"}) {
      fields[role].emplace("additional-settings", Json::array());
      fields[role] = arranged(std::move(fields[role]),
                              {"num-worker tp pp dcp-size pcp-size ep dp-attn hardware"});
    }
  }
  if (!row.curve->scenario.is_agentic()) {
    fields.emplace("eval-only", false);
    if (row.config->multinode) {
      fields.emplace(is_april ? "eval-conc" : "eval-all-concs", is_april ? Json() : Json(false));
    }
  }
  if (!row.eval_only && !is_april) {
    fields["recipe-fingerprint"] = fingerprint_of(row);
  }
  return arranged(std::move(fields),
                  {"image model model-prefix precision framework", bucket_key_order(row)});
}

std::string fingerprint_of(const Row& row) {
  if (row.config->dialect == Dialect::april) {
    return "";
  }
  nlohmann::json fields = topology_fields(row);
  if (!row.curve->scenario.is_agentic()) {
    fields["run-eval"] = false;
  }
  return sha256_of_text(fields.dump(-1, ' ', /*ensure_ascii=*/true));
}

std::string topology_key(const Row& row) {
  return nlohmann::json(topology_fields(row)).dump();  // This type sorts its keys.
}

}  // namespace infersweep::matrix
