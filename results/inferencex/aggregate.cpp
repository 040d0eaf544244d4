#include "inferencex/aggregate.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "job/job_load.hpp"
#include "job/rehearsal.hpp"
#include "samples/point.hpp"

namespace infersweep::results {
namespace {

void add_sizes(Json& row, const std::string& prefix, const Topology& topology) {
  row[prefix + "tp"] = topology.tp;
  row[prefix + "pp"] = topology.pp;
  row[prefix + "dcp_size"] = topology.dcp_size;
  row[prefix + "pcp_size"] = topology.pcp_size;
  row[prefix + "ep"] = topology.ep;
  row[prefix + "dp_attention"] = topology.dp_attention ? "true" : "false";  // Text in InferenceX.
}

void add_roles(Json& row, const Roles& roles) {
  const Topology unused = {.tp = 0, .ep = 0, .dp_attention = roles.decode.topology.dp_attention};
  add_sizes(row, "prefill_", roles.prefill.topology);
  row["prefill_num_workers"] = roles.prefill.count;
  add_sizes(row, "decode_", roles.decode_gpus == 0 ? unused : roles.decode.topology);
  row["decode_num_workers"] = roles.decode.count;
  row["num_prefill_gpu"] = roles.prefill_gpus;
  row["num_decode_gpu"] = roles.decode_gpus;
}

/// What really ran under a rehearsal's labels.
Json rehearsal_of(const Job& job) {
  const Job run = as_run(job);
  return {{"shape", job.setup.miniature->shape},
          {"framework", run.setup.framework},
          {"hw", run.setup.runner},
          {"isl", run.lengths.input},
          {"osl", run.lengths.output},
          {"conc", run.concurrency}};
}

Json labels_of(const Job& job) {
  const Setup& setup = job.setup;
  const Topology& topology = job.topology;
  Json row = {{"hw", setup.runner},
              {"conc", job.concurrency},
              {"image", setup.image},
              {"model", setup.model},
              {"infmax_model_prefix", setup.model_prefix},
              {"framework", setup.framework},
              {"precision", setup.precision},
              {"spec_decoding", topology.spec_decoding},
              {"disagg", job.disaggregated},
              {"recipe_fingerprint", job.recipe_fingerprint},
              {"isl", job.lengths.input},
              {"osl", job.lengths.output}};
  if (topology.router) {
    row["router"] = {{"name", topology.router->name}, {"version", topology.router->version}};
  }
  if (!job.kv_transfer.empty()) {
    row["kv_p2p_transfer"] = job.kv_transfer;
  }
  if (!setup.variant.empty()) {
    row["variant"] = setup.variant;
  }
  if (setup.untuned) {
    row["untuned"] = true;
  }
  if (setup.miniature) {
    row["rehearsal"] = rehearsal_of(job);
  }
  row["is_multinode"] = job.roles.has_value();
  if (job.roles) {
    add_roles(row, *job.roles);
  } else {
    add_sizes(row, "", topology);
  }
  return row;
}

/// Where the roles are apart, each kind of token is divided among the GPUs that handle it.
void add_throughputs(Json& row, const Job& job, const Json& raw) {
  const auto prefill =
      static_cast<double>(job.roles ? job.roles->prefill_gpus : job.topology.devices());
  const auto decode = static_cast<double>(job.roles ? job.roles->decode_gpus : 0);
  const double total = raw.at("total_token_throughput");
  const double output = raw.at("output_throughput");
  row["tput_per_gpu"] = total / (prefill + decode);
  row["output_tput_per_gpu"] = output / (decode > 0 ? decode : prefill);
  row["input_tput_per_gpu"] = (total - output) / prefill;
}

void add_latencies(Json& row, const Json& raw) {
  constexpr std::string_view unit = "_ms";
  for (const auto& [key, value] : raw.items()) {
    if (!key.ends_with(unit) || value.is_null()) {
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

/// Apart from the range of lengths, only what departs from a sweep's usual load.
void add_workload(Json& identity, Job job) {
  job.setup.miniature.reset();  // A rehearsal is named for the load that it stands in for.
  const LoadOptions load = load_options_of(job);
  const auto setting = [&](const char* name) {
    return job.settings.contains(name) ? to_lower(job.settings.at(name)) : "";
  };
  identity["random_range_ratio"] = load.range_ratio;
  Json workload = Json::object();
  const auto add_if = [&](bool departs, const char* key, const Json& value) {
    if (departs) {
      workload[key] = value;
    }
  };
  add_if(load.is_chat(), "route", "chat");
  add_if(load.chat_template && !load.is_chat(), "chat_template", true);
  add_if(load.dataset != "random", "dataset",
         load.dataset_path.substr(load.dataset_path.rfind('/') + 1));
  add_if(load.file_output_length.has_value(), "output_len", load.file_output_length.value_or(0));
  add_if(load.prefix_length > 0, "prefix_len", load.prefix_length);
  add_if(load.prefix_length > 0 && load.prefixes > 1, "prefixes", load.prefixes);
  add_if(load.rate.has_value(), "request_rate", load.rate.value_or(0));
  add_if(load.rate && load.burstiness != 1, "burstiness",
         std::isinf(load.burstiness) ? Json("inf") : Json(load.burstiness));
  add_if(!load.ignore_eos, "ignore_eos", false);
  add_if(load.logprobs.has_value(), "logprobs", load.logprobs.value_or(0));
  add_if(!load.lora_modules.empty(), "lora_modules", load.lora_modules);
  add_if(!load.extra_body.empty(), "extra_body", load.extra_body);
  add_if(is_among(setting("SYNTHETIC_ACCEPTANCE"), {"true", "1"}), "synthetic_acceptance",
         setting("SYNTHETIC_ACCEPTANCE_LENGTH"));
  if (!workload.empty()) {
    identity["workload"] = workload;
  }
}

}  // namespace

std::string identity_of(const Job& job) {
  Json row = aggregate_row(job, Json());
  row["weights"] = job.setup.weights();
  add_workload(row, job);
  return identity_of(read_point(to_text(row)));
}

Json aggregate_row(const Job& job, const Json& raw) {
  Json row = labels_of(job);
  if (!raw.is_null()) {
    add_throughputs(row, as_run(job), raw);
  }
  if (job.roles && !job.roles->prefill.hardware.empty()) {
    row["prefill_hw"] = job.roles->prefill.hardware;
    row["decode_hw"] = job.roles->decode.hardware;
  }
  if (raw.is_null()) {
    return row;
  }
  add_latencies(row, raw);
  row["power_metric_schema_version"] = 2;
  row["power_valid"] = 0;
  return row;
}

}  // namespace infersweep::results
