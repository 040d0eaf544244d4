#include "inferencex/identity.hpp"

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "job/replay_options.hpp"
#include "json/json.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::results {
namespace {

/// `role` is "" or ends in '_'. A role with no GPUs has sizes of 0.
Topology read_sizes(const Fields& row, const std::string& role, int lowest) {
  return {.tp = row.whole(role + "tp", lowest),
          .pp = row.whole_or(role + "pp", 1, lowest),
          .dcp_size = row.whole_or(role + "dcp_size", 1, lowest),
          .pcp_size = row.whole_or(role + "pcp_size", 1, lowest),
          .ep = row.whole_or(role + "ep", 1, lowest),
          .dp_attention = row.boolean_or(role + "dp_attention", false)};
}

Workers read_workers(const Fields& row, const std::string& role, int lowest) {
  return {.count = row.whole(role + "num_workers", 0),
          .topology = read_sizes(row, role, lowest),
          .hardware = std::string(row.text_or(role + "hw", ""))};
}

long gpus_of(const Fields& row, std::string_view key, const Workers& workers, int lowest) {
  if (row.has(key)) {
    return row.whole(key, lowest);
  }
  const Topology& sizes = workers.topology;
  const double gpus = 1.0 * workers.count * sizes.tp * sizes.pp * sizes.pcp_size;
  if (gpus < lowest || gpus > 1e9) {
    row.expected(key, "the number of GPUs");
  }
  return static_cast<long>(gpus);
}

Roles read_roles(const Fields& row) {
  Roles roles{read_workers(row, "prefill_", 1), read_workers(row, "decode_", 0)};
  roles.prefill_gpus = gpus_of(row, "num_prefill_gpu", roles.prefill, 1);
  roles.decode_gpus = gpus_of(row, "num_decode_gpu", roles.decode, 0);
  return roles;
}

/// An agentic point that a sweep skipped has the lengths 1 and 1, as the first release stored it.
Workload read_workload(const Fields& row) {
  Workload workload{{.kind = Scenario::Kind::agentic}};
  if (!is_agentic(row)) {
    workload = {{{row.whole("isl", 1), row.whole("osl", 1)}},
                row.amount("random_range_ratio").value_or(usual_range_ratio)};
  }
  if (const std::string json = row.object("workload"); !json.empty()) {
    const Fields traits(json);
    for (const Fields::Field& trait : traits.all()) {
      workload.traits.push_back({std::string(trait.key), traits.json_of(trait)});
    }
  }
  if (workload.find("skipped") != nullptr && workload.scenario.tag() == "1_1") {
    workload.scenario = {.kind = Scenario::Kind::agentic};
  }
  return workload;
}

/// InferenceX forces the acceptance of every agentic row that speculates, and its rows do not say
/// so. Ours say which it was.
void read_acceptance(const Fields& row, Point& point) {
  const std::string_view stated = row.text_or("acceptance", "forced");
  if (stated != "forced" && stated != "real") {
    row.expected("acceptance", "'forced' or 'real'");
  }
  if (stated == "forced" && to_lower(trim(point.topology.spec_decoding)) != "none" &&
      point.workload.find(forced_acceptance_trait) == nullptr) {
    point.workload.traits.push_back({forced_acceptance_trait, R"("table")"});
  }
}

/// InferenceX names the traces in an object, and its usual corpus needs no mention in a workload.
void read_traces(const Fields& row, Workload& workload) {
  const std::string dataset = row.object("dataset");
  if (dataset.empty() || row.has("weights") || workload.find("dataset") != nullptr) {
    return;  // A row that `results` wrote has its whole workload already.
  }
  const std::string id = JsonField::parse(dataset, "'dataset'")["hf_dataset_name"].plain();
  if (!id.empty() && id != usual_traces_of(read_model_prefix(row))) {
    workload.traits.push_back({"dataset", to_text(id.substr(id.rfind('/') + 1))});
  }
}

void write_agentic_labels(ObjectWriter& out, const Point& point) {
  const std::optional<KvOffload>& offload = point.topology.kv_offload;
  out.add_text("scenario_type", point.workload.scenario.name());
  out.add_text("kv_offloading", offload ? "dram" : "none");
  if (offload) {
    ObjectWriter back_end;
    back_end.add_text("name", offload->back_end);
    out.add_json("kv_offload_backend", back_end.json());
  }
  if (point.topology.spec_decoding != "none") {
    out.add_text("acceptance",
                 point.workload.find(forced_acceptance_trait) != nullptr ? "forced" : "real");
  }
}

void write_sizes(ObjectWriter& out, const std::string& role, const Topology& sizes) {
  out.add_whole(role + "tp", sizes.tp);
  out.add_whole(role + "pp", sizes.pp);
  out.add_whole(role + "dcp_size", sizes.dcp_size);
  out.add_whole(role + "pcp_size", sizes.pcp_size);
  out.add_whole(role + "ep", sizes.ep);
  out.add_text(role + "dp_attention", sizes.dp_attention ? "true" : "false");
}

void write_topology(ObjectWriter& out, const Point& point, bool with_hardware) {
  out.add_boolean("is_multinode", point.roles.has_value());
  if (!point.roles) {
    write_sizes(out, "", point.topology);
    return;
  }
  for (const auto& [role, workers] :
       {std::pair<std::string, Workers>("prefill_", point.roles->prefill),
        {"decode_", point.roles->decode}}) {
    write_sizes(out, role, workers.topology);
    out.add_whole(role + "num_workers", workers.count);
    if (with_hardware && !workers.hardware.empty()) {
      out.add_text(role + "hw", workers.hardware);
    }
  }
  out.add_whole("num_prefill_gpu", point.roles->prefill_gpus);
  out.add_whole("num_decode_gpu", point.roles->decode_gpus);
}

}  // namespace

bool is_agentic(const Fields& row) {
  const auto is_zero = [&](const char* key) {
    const Fields::Field* field = row.find(key);
    return field != nullptr && field->kind == Fields::Kind::number && field->number == 0;
  };
  return row.text_or("scenario_type", "").starts_with("agentic") ||
         (is_zero("isl") && is_zero("osl"));
}

std::optional<KvOffload> read_offload(const Fields& row) {
  if (row.text_or("kv_offloading", "none") == "none") {
    return std::nullopt;
  }
  KvOffload offload{.gigabytes = row.amount("allocated_cpu_dram_gb").value_or(0)};
  const Fields::Field* field = row.find("kv_offload_backend");
  if (field != nullptr && field->kind == Fields::Kind::object) {
    const std::string json = row.json_of(*field);
    const Fields back_end(json);
    offload.back_end = back_end.name("name");
    offload.version = back_end.text_or("version", "");
  } else {
    offload.back_end = row.name("kv_offload_backend");
  }
  return offload;
}

std::string read_model_prefix(const Fields& row) {
  const std::string_view prefix =
      row.text_or("infmax_model_prefix", row.text_or("model_prefix", ""));
  return prefix.empty() ? model_prefix_of(row.name("model")) : std::string(prefix);
}

Point read_point(const Fields& row) {
  Point point{.hardware = std::string(row.name("hw")),
              .model = std::string(row.text_or("model", "")),
              .model_prefix = read_model_prefix(row),
              .framework = std::string(row.name("framework")),
              .precision = std::string(row.name("precision")),
              .disaggregated = row.boolean_or("disagg", false),
              .concurrency = row.whole("conc", 1),
              .workload = read_workload(row),
              .weights = std::string(row.text_or("weights", "real")),
              .variant = std::string(row.text_or("variant", ""))};
  if (row.boolean_or("is_multinode", row.has("prefill_tp") && !row.has("tp"))) {
    // Every multi-node job has a router, and only later rows name it. So it belongs to the launch.
    point.roles = read_roles(row);
  } else {
    point.topology = read_sizes(row, "", 1);
    if (const std::string router = row.object("router"); !router.empty()) {
      point.topology.router = {.name = std::string(Fields(router).name("name"))};
    }
  }
  point.topology.spec_decoding = row.text_or("spec_decoding", "none");
  if (is_agentic(row)) {
    point.topology.kv_offload = read_offload(row);
    read_traces(row, point.workload);
    read_acceptance(row, point);
  }
  return point;
}

Point read_point(std::string_view identity) {
  return read_point(Fields(identity));
}

std::string identity_of(const Point& point) {
  ObjectWriter out;
  out.add_text("hw", point.hardware);
  out.add_whole("conc", point.concurrency);
  out.add_text("model", point.model);
  out.add_text("infmax_model_prefix", point.model_prefix);
  out.add_text("framework", point.framework);
  out.add_text("precision", point.precision);
  out.add_text("spec_decoding", point.topology.spec_decoding);
  out.add_boolean("disagg", point.disaggregated);
  const bool has_lengths =
      !point.workload.scenario.is_agentic() || point.workload.find("skipped") != nullptr;
  if (has_lengths) {
    out.add_whole("isl", std::max(1, point.workload.scenario.lengths.input));
    out.add_whole("osl", std::max(1, point.workload.scenario.lengths.output));
  } else {
    write_agentic_labels(out, point);
  }
  if (point.topology.router) {
    ObjectWriter router;
    router.add_text("name", point.topology.router->name);
    out.add_json("router", router.json());
  }
  write_topology(out, point, /*with_hardware=*/true);
  out.add_text("weights", point.weights);
  if (has_lengths) {
    out.add_json("random_range_ratio", point.workload.range_ratio_text());
  }
  if (!point.workload.traits.empty()) {
    ObjectWriter traits;
    for (const Trait& trait : point.workload.traits) {
      traits.add_json(trait.name, trait.json);
    }
    out.add_json("workload", traits.json());
  }
  if (!point.variant.empty()) {
    out.add_text("variant", point.variant);
  }
  return out.json();
}

std::string topology_of(const Point& point) {
  ObjectWriter out;
  write_topology(out, point, /*with_hardware=*/false);
  return out.json();
}

std::string key_of(const Point& point) {
  return identity_of(canonical(point));
}

Point without_secrets(const Point& point) {
  const std::string identity = identity_of(point);
  const std::string hidden = SecretHider().in_json(identity);
  return hidden == identity ? point : read_point(hidden);
}

}  // namespace infersweep::results
