#include "inferencex/agentic_row.hpp"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "inferencex/agentic_server.hpp"

namespace infersweep::results {
namespace {

/// Rounds to five decimals, and writes whole values from 1 up as integers.
void round_figures(Json& value) {
  constexpr double largest_whole = 1e18;
  if (value.is_structured()) {
    std::ranges::for_each(value, round_figures);
  } else if (value.is_number_float()) {
    const double exact = value.get<double>();
    const double rounded = parse_number(fmt::format("{:.5f}", exact)).value_or(exact);
    const double size = std::abs(rounded);
    const bool is_whole = size >= 1 && size < largest_whole && rounded == std::floor(rounded);
    value = is_whole ? Json(std::llround(rounded)) : Json(rounded);
  }
}

void copy_members(const Json& from, std::initializer_list<const char*> keys, Json& to) {
  for (const char* key : keys) {
    if (from.contains(key)) {
      to[key] = from[key];
    }
  }
}

const char* text_of_flag(bool flag) {
  return flag ? "true" : "false";
}

/// A multi-node aggregate sums its roles up as if they were one server.
Topology overall_sizes(const Point& point) {
  if (!point.roles) {
    return point.topology;
  }
  const Topology& prefill = point.roles->prefill.topology;
  const Topology& decode = point.roles->decode.topology;
  return {.tp = prefill.tp + decode.tp,
          .ep = std::max(prefill.ep, decode.ep),
          .dp_attention = prefill.dp_attention || decode.dp_attention};
}

void add_late_sizes(Json& row, const std::string& role, const Topology& sizes) {
  row.update({{role + "pp", sizes.pp},
              {role + "dcp_size", sizes.dcp_size},
              {role + "pcp_size", sizes.pcp_size}});
}

void add_worker_sizes(Json& row, const std::string& role, const Workers& workers, long gpus) {
  row.update({{role + "_num_workers", workers.count}, {role + "_tp", workers.topology.tp}});
  add_late_sizes(row, role + "_", workers.topology);
  row.update({{role + "_ep", workers.topology.ep},
              {role + "_dp_attention", text_of_flag(workers.topology.dp_attention)},
              {"num_" + role + "_gpu", gpus}});
}

void add_offload(Json& row, const std::optional<KvOffload>& offload) {
  row.update({{"kv_offloading", offload ? "dram" : "none"},
              {"kv_offload_backend", nullptr},
              {"allocated_cpu_dram_gb", 0}});
  if (offload) {
    row["kv_offload_backend"]["name"] = offload->back_end;
    if (!offload->version.empty()) {
      row["kv_offload_backend"]["version"] = offload->version;
    }
    round_figures(row["allocated_cpu_dram_gb"] = offload->labelled_gigabytes());
  }
}

/// Reads the numbers of an aggregate by their paths, and remembers the first that is wrong.
class NestedFigures {
 public:
  explicit NestedFigures(const Fields& row) {
    for (const char* key : {"request_accounting", "request_metrics", "server_metrics"}) {
      if (const Fields::Field* field = row.find(key)) {
        tree_[key] = from_text(row.json_of(*field));
      }
    }
  }

  [[nodiscard]] const std::string& problem() const { return problem_; }

  Metrics metrics() {
    Metrics found;
    const auto take = [&](const std::string& key, const std::string& path) {
      if (const std::optional<double> value = at(path); value && !found[key]) {
        found.set(key, *value);
      }
    };
    const std::string per_gpu = "request_metrics.throughput.per_gpu.";
    take("tput_per_gpu", per_gpu + "total_tput_tps");
    take("output_tput_per_gpu", per_gpu + "output_tput_tps");
    take("input_tput_per_gpu", per_gpu + "input_tput_tps");
    // Its `itl` is the time for each output token, and no gap between events as ours is.
    for (const char* latency : {"ttft", "tpot", "intvty", "e2el", "e2e_norm_intvty"}) {
      for (const std::string_view statistic : {"mean", "p50", "p75", "p90", "p95"}) {
        take(fmt::format("{}_{}", statistic == "p50" ? "median" : statistic, latency),
             fmt::format("request_metrics.latency.{}.{}", latency, statistic));
      }
    }
    for (const char* rate :
         {"overall_cache_hit_rate", "frontend_cache_hit_rate", "router_shared_cache_hit_rate"}) {
      take("cache_hit_rate", fmt::format("server_metrics.cache.{}", rate));
    }
    take("theoretical_cache_hit_rate", "request_metrics.cache.theoretical_cache_hit_rate");
    take("engine_kv_use", "server_metrics.kv_cache.gpu_usage_pct");
    take("completed", "request_accounting.records_profiled");
    // Its count of errors includes those of the warm-up.
    if (const auto dropped = at("request_accounting.records_dropped_total")) {
      const double warm_ups = at("request_accounting.records_warmup_dropped").value_or(0);
      found.set("failed", std::max(0.0, *dropped - warm_ups));
    }
    return found;
  }

 private:
  std::optional<double> at(const std::string& path) {
    const Json* value = &tree_;
    for (const std::string_view key : split(path, '.')) {
      if (value->is_null()) {
        return std::nullopt;
      }
      if (!value->is_object()) {
        return refuse(path);
      }
      const auto member = value->find(std::string(key));
      if (member == value->end()) {
        return std::nullopt;
      }
      value = &*member;
    }
    if (value->is_number() && value->get<double>() >= 0) {
      return value->get<double>();
    }
    return value->is_null() ? std::nullopt : refuse(path);
  }

  std::optional<double> refuse(const std::string& path) {
    if (problem_.empty()) {
      problem_ = fmt::format("'{}' must be a number that is not negative", path);
    }
    return std::nullopt;
  }

  Json tree_ = Json::object();
  std::string problem_;
};

}  // namespace

Json replay_figures_of(const Job& job, const ReplayLog& log, const ScrapedMetrics& scraped,
                       std::optional<double> logged_capacity) {
  Json figures = {{"num_requests_total", log.records},
                  {"num_requests_successful", log.requests.size()},
                  {"request_accounting", request_accounting_of(log)}};
  if (log.overflows > 0) {
    figures["context_overflows"] = log.overflows;
  }
  if (!log.dataset.empty()) {
    figures["dataset"] = from_text(log.dataset);
  }
  const Json server = server_metrics_of(scraped, job.setup.framework, log, logged_capacity);
  figures.update({{"request_metrics", request_metrics_of(log, static_cast<double>(job.gpus()))},
                  {"server_metrics", server},
                  {"kv_cache_pool_tokens", server["kv_cache"]["gpu_total_tokens"]}});
  if (scraped.families.empty()) {
    // Readers of InferenceX's aggregates know the warning by these words.
    figures["warnings"] = {"server_metrics_export.json missing or empty"};
  } else if (server["adapter"] == "none") {
    figures["warnings"] = {"the server's metrics are those of no known engine"};
  }
  round_figures(figures);
  return figures;
}

Json replay_figures_in(const Json& aggregate) {
  Json figures = Json::object();
  copy_members(aggregate,
               {"num_requests_total", "num_requests_successful", "request_accounting", "dataset",
                "request_metrics", "server_metrics", "kv_cache_pool_tokens", "warnings"},
               figures);
  return figures;
}

Json aggregate_of(const Sample& sample) {
  const Point& point = sample.point;
  const Conditions& conditions = sample.conditions;
  const Topology sizes = overall_sizes(point);
  Json row = {{"hw", point.hardware},
              {"conc", point.concurrency},
              {"image", conditions.image},
              {"recipe_fingerprint", conditions.recipe_fingerprint},
              {"model", point.model},
              {"infmax_model_prefix", point.model_prefix},
              {"framework", point.framework},
              {"precision", point.precision},
              {"spec_decoding", point.topology.spec_decoding},
              {"disagg", point.disaggregated},
              {"scenario_type", point.workload.scenario.name()},
              {"is_multinode", point.roles.has_value()},
              {"tp", sizes.tp},
              {"ep", sizes.ep},
              {"dp_attention", text_of_flag(sizes.dp_attention)}};
  add_offload(row, point.topology.kv_offload);
  const Json figures = conditions.replay.empty() ? Json::object() : from_text(conditions.replay);
  copy_members(figures, {"num_requests_total", "num_requests_successful", "request_accounting"},
               row);
  if (const auto& roles = point.roles) {
    add_worker_sizes(row, "prefill", roles->prefill, roles->prefill_gpus);
    add_worker_sizes(row, "decode", roles->decode, roles->decode_gpus);
    if (!roles->prefill.hardware.empty()) {
      row.update({{"prefill_hw", roles->prefill.hardware}, {"decode_hw", roles->decode.hardware}});
    }
  } else {
    add_late_sizes(row, "", point.topology);
  }
  if (!conditions.router.empty()) {
    row["router"] = from_text(conditions.router);
  }
  if (!conditions.kv_transfer.empty()) {
    row["kv_p2p_transfer"] = conditions.kv_transfer;
  }
  row.update(figures);
  return row;
}

Metrics metrics_in_aggregate(const Fields& row) {
  return NestedFigures(row).metrics();
}

void check_aggregate(const Fields& row) {
  NestedFigures figures(row);
  figures.metrics();
  if (!figures.problem().empty()) {
    throw Error(figures.problem());
  }
}

std::string replay_fault(double succeeded, double failed) {
  constexpr double most_failures = 0.10;
  const double completed = succeeded + failed;
  if (completed == 0) {
    return "no request was completed";
  }
  return failed / completed > most_failures
             ? fmt::format("{} of {} requests failed, which is over {:g}%", failed, completed,
                           100 * most_failures)
             : "";
}

}  // namespace infersweep::results
