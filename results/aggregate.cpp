#include "results/aggregate.hpp"

#include <nlohmann/json.hpp>

#include "base/strings.hpp"

namespace infersweep::results {
namespace {

Json labels_of(const matrix::Job& job) {
  const matrix::Setup& setup = job.setup;
  const matrix::Topology& topology = job.topology;
  Json row = {{"hw", setup.runner},
              {"conc", job.concurrency},
              {"image", setup.image},
              {"model", setup.model},
              {"infmax_model_prefix", setup.model_prefix},
              {"framework", setup.framework},
              {"precision", setup.precision},
              {"spec_decoding", topology.spec_decoding},
              {"disagg", false},
              {"recipe_fingerprint", ""},
              {"isl", job.lengths.input},
              {"osl", job.lengths.output}};
  if (topology.router) {
    row["router"] = {{"name", topology.router->name}, {"version", topology.router->version}};
  }
  row.update({{"is_multinode", false},
              {"tp", topology.tp},
              {"pp", topology.pp},
              {"dcp_size", topology.dcp_size},
              {"pcp_size", topology.pcp_size},
              {"ep", topology.ep},
              {"dp_attention", topology.dp_attention ? "true" : "false"}});  // Text in InferenceX.
  return row;
}

void add_latencies(Json& row, const Json& raw) {
  constexpr std::string_view unit = "_ms";
  for (const auto& [key, value] : raw.items()) {
    if (!key.ends_with(unit)) {
      continue;
    }
    const std::string name = key.substr(0, key.size() - unit.size());
    const double milliseconds = value.get<double>();
    row[name] = milliseconds / 1000;
    if (contains(name, "tpot") && milliseconds > 0) {
      row[replace_all(name, "tpot", "intvty")] = 1000 / milliseconds;
    }
  }
}

}  // namespace

Json identity_of(const matrix::Job& job, double range_ratio) {
  Json identity = labels_of(job);
  identity.erase("image");
  identity.erase("recipe_fingerprint");
  if (identity.contains("router")) {
    identity["router"].erase("version");
  }
  identity["weights"] = job.setup.weights();
  identity["random_range_ratio"] = range_ratio;
  return identity;
}

Json aggregate_row(const matrix::Job& job, const Json& raw) {
  Json row = labels_of(job);
  if (raw.is_null()) {
    return row;
  }
  const auto devices = static_cast<double>(job.topology.devices());
  const double total = raw.at("total_token_throughput");
  const double output = raw.at("output_throughput");
  row["tput_per_gpu"] = total / devices;
  row["output_tput_per_gpu"] = output / devices;
  row["input_tput_per_gpu"] = (total - output) / devices;
  add_latencies(row, raw);
  row["power_metric_schema_version"] = 2;
  row["power_valid"] = 0;
  return row;
}

}  // namespace infersweep::results
