#include "inferencex/agentic_server.hpp"

#include <cmath>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "json/json_values.hpp"

namespace infersweep::results {
namespace {

using ServerFigure = ScrapedMetrics::Figure;
using TokensBySource = std::vector<std::pair<std::string, double>>;

/// What an engine's metrics say, under names that are the same for every engine. "Host" stands for
/// every tier beyond the GPU.
struct ServerFigures {
  std::string adapter = "none";
  ServerFigure prompt_tokens, generated_tokens;
  ServerFigure device_hit_rate, host_hit_rate, hit_rate;
  ServerFigure hits, queries, host_hits, host_queries;
  ServerFigure device_use, device_capacity, host_use, host_used_tokens, host_capacity;
  ServerFigure from_device, from_host, computed;  ///< These count prompt tokens.
  TokensBySource cached_by_source, prompt_by_source;
  ServerFigure stored_bytes, loaded_bytes, storing_seconds, loading_seconds;
  ServerFigure frontend_hits, frontend_tokens, router_hit_rate, router_shared_hit_rate;
  Json sources = Json::array();
};

ServerFigure quotient_of(ServerFigure part, ServerFigure whole) {
  return part && whole > 0.0 ? ServerFigure(*part / *whole) : std::nullopt;
}

ServerFigure either(ServerFigure first, ServerFigure second) {
  return first ? first : second;
}

/// Some engines export a share as a percentage.
ServerFigure as_share(ServerFigure gauge) {
  return gauge > 1.5 ? ServerFigure(*gauge / 100) : gauge;
}

ServerFigure tokens_from(const TokensBySource& tokens, std::string_view source) {
  const auto found = std::ranges::find(tokens, source, &TokensBySource::value_type::first);
  return found == tokens.end() ? std::nullopt : ServerFigure(found->second);
}

ServerFigure all_tokens(const TokensBySource& tokens) {
  ServerFigure total;
  for (const auto& [source, count] : tokens) {
    total = total.value_or(0) + count;
  }
  return total;
}

/// Returns a text such as "prefill|http://host/metrics|dp_rank=0", which begins with the role.
std::string source_of(const ScrapedSeries& series) {
  const std::string dynamo = series.label("dynamo_component");
  const std::string component = dynamo.empty() ? series.label("component") : dynamo;
  std::string id = "combined";
  if (is_among(component, {"prefill", "decode", "router"})) {
    id = component;
  } else if (is_among(component, {"backend", "frontend"})) {
    id = component == "backend" ? "decode" : "router";
  }
  id += series.endpoint.empty() ? "" : "|" + series.endpoint;
  for (const char* key : {"worker_id", "dp_rank", "engine"}) {
    id += series.labels.contains(key) ? fmt::format("|{}={}", key, series.label(key)) : "";
  }
  return id;
}

ServerFigure vllm_cache_use(const ScrapedMetrics& metrics, const ScrapedMetrics::Filter& filter) {
  return as_share(metrics.peak({"vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"}, filter));
}

Json vllm_sources(const ScrapedMetrics& metrics) {
  std::set<std::string> ids;
  for (const ScrapedSeries* series :
       metrics.series_of({"vllm:prompt_tokens", "vllm:generation_tokens", "vllm:prefix_cache_hits",
                          "vllm:prefix_cache_queries", "vllm:kv_cache_usage_perc",
                          "vllm:prompt_tokens_by_source"})) {
    ids.insert(source_of(*series));
  }
  Json sources = Json::array();
  for (const std::string& id : ids) {
    const auto is_own = [&](const ScrapedSeries& series) { return source_of(series) == id; };
    const auto sum = [&](const char* name) { return metrics.sum({name}, is_own); };
    sources.push_back(
        {{"id", id},
         {"role", id.substr(0, id.find('|'))},
         {"prompt_tokens", or_null(sum("vllm:prompt_tokens"))},
         {"generation_tokens", or_null(sum("vllm:generation_tokens"))},
         {"prefix_cache_hit_rate",
          or_null(quotient_of(sum("vllm:prefix_cache_hits"), sum("vllm:prefix_cache_queries")))},
         {"gpu_kv_cache_usage_pct", or_null(vllm_cache_use(metrics, is_own))}});
  }
  return sources;
}

ServerFigures read_vllm(const ScrapedMetrics& metrics) {
  ServerFigures figures{
      .adapter = "vllm",
      .prompt_tokens = metrics.sum({"vllm:prompt_tokens"}),
      .generated_tokens = metrics.sum({"vllm:generation_tokens"}),
      .hits = metrics.sum({"vllm:prefix_cache_hits"}),
      .queries = metrics.sum({"vllm:prefix_cache_queries"}),
      .host_hits = metrics.sum({"vllm:external_prefix_cache_hits"}),
      .host_queries = metrics.sum({"vllm:external_prefix_cache_queries"}),
      .device_use = vllm_cache_use(metrics, {}),
      .host_use = as_share(metrics.peak({"vllm:cpu_kv_cache_usage_perc"})),
      .prompt_by_source = metrics.sums_by("vllm:prompt_tokens_by_source", "source"),
      .stored_bytes = metrics.sum({"vllm:kv_offload_bytes_gpu_to_cpu"}),
      .loaded_bytes = metrics.sum({"vllm:kv_offload_bytes_cpu_to_gpu"}),
      .storing_seconds = metrics.sum({"vllm:kv_offload_time_gpu_to_cpu"}),
      .loading_seconds = metrics.sum({"vllm:kv_offload_time_cpu_to_gpu"}),
      .sources = vllm_sources(metrics)};
  figures.from_device = tokens_from(figures.prompt_by_source, "local_cache_hit");
  figures.from_host = tokens_from(figures.prompt_by_source, "external_kv_transfer");
  figures.computed = tokens_from(figures.prompt_by_source, "local_compute");
  const ServerFigure all = all_tokens(figures.prompt_by_source);
  figures.device_hit_rate =
      either(quotient_of(figures.from_device, all), quotient_of(figures.hits, figures.queries));
  figures.host_hit_rate = either(quotient_of(figures.from_host, all),
                                 quotient_of(figures.host_hits, figures.host_queries));
  figures.hit_rate =
      all ? quotient_of(figures.from_device.value_or(0) + figures.from_host.value_or(0), all)
          : figures.device_hit_rate;
  return figures;
}

/// Works out what follows from `cached_by_source` and `prompt_tokens`.
void share_out_cached(ServerFigures& figures) {
  figures.prompt_by_source = figures.cached_by_source;
  figures.from_device = tokens_from(figures.cached_by_source, "device");
  figures.from_host = tokens_from(figures.cached_by_source, "host");
  figures.device_hit_rate = quotient_of(figures.from_device, figures.prompt_tokens);
  figures.host_hit_rate = quotient_of(figures.from_host, figures.prompt_tokens);
  figures.hit_rate = quotient_of(all_tokens(figures.cached_by_source), figures.prompt_tokens);
}

ServerFigures read_sglang(const ScrapedMetrics& metrics) {
  const auto is_prefill = [](const ScrapedSeries& series) {
    return series.label("mode") == "prefill_compute";
  };
  ServerFigures figures{
      .adapter = "sglang",
      .prompt_tokens = metrics.sum({"sglang:prompt_tokens"}),
      .generated_tokens = metrics.sum({"sglang:generation_tokens"}),
      .device_use = as_share(metrics.peak({"sglang:token_usage"})),
      .device_capacity = metrics.sum({"sglang:max_total_num_tokens"}),
      .host_used_tokens = metrics.peak({"sglang:hicache_host_used_tokens"}),
      .host_capacity = metrics.peak({"sglang:hicache_host_total_tokens"}),
      .computed = metrics.sum({"sglang:realtime_tokens"}, is_prefill),
      .cached_by_source = metrics.sums_by("sglang:cached_tokens", "cache_source")};
  share_out_cached(figures);
  figures.hit_rate = either(figures.hit_rate, as_share(metrics.average({"sglang:cache_hit_rate"})));
  figures.host_use = quotient_of(figures.host_used_tokens, figures.host_capacity);
  return figures;
}

ServerFigures read_atom(const ScrapedMetrics& metrics) {
  // Its router passes the workers' metrics on with an underscore for the colon.
  const auto sum = [&](const std::string& name) {
    return metrics.sum({"atom:" + name, "atom_" + name});
  };
  ServerFigures figures{
      .adapter = "atom",
      .prompt_tokens = sum("prompt_tokens"),
      .generated_tokens = sum("generation_tokens"),
      .hits = sum("prefix_cache_cached_tokens"),
      .queries = sum("prefix_cache_full_tokens"),
      .host_hits = sum("lmcache_loaded_tokens"),
      .host_queries = sum("prefix_cache_full_tokens"),
      .device_use =
          as_share(metrics.peak({"atom:kv_cache_usage_ratio", "atom_kv_cache_usage_ratio"}))};
  // Its hits may include what LMCache loaded, so the two rates are not added.
  figures.hit_rate = figures.device_hit_rate = quotient_of(figures.hits, figures.queries);
  figures.host_hit_rate = quotient_of(figures.host_hits, figures.host_queries);
  return figures;
}

ServerFigures read_builtin(const ScrapedMetrics& metrics) {
  ServerFigures figures{.adapter = "infersweep",
                        .prompt_tokens = metrics.sum({"infersweep_prompt_tokens"}),
                        .generated_tokens = metrics.sum({"infersweep_generation_tokens"}),
                        .device_use = metrics.peak({"infersweep_kv_cache_usage_ratio"}),
                        .device_capacity = metrics.sum({"infersweep_kv_cache_tokens"}),
                        .host_use = metrics.peak({"infersweep_host_cache_usage_ratio"})};
  for (const char* tier : {"device", "host"}) {
    if (const ServerFigure tokens =
            metrics.sum({fmt::format("infersweep_cached_{}_tokens", tier)})) {
      figures.cached_by_source.emplace_back(tier, *tokens);
    }
  }
  share_out_cached(figures);
  if (const ServerFigure cached = all_tokens(figures.cached_by_source);
      cached && figures.prompt_tokens) {
    figures.computed = *figures.prompt_tokens - *cached;
  }
  return figures;
}

ServerFigures read_engine(const ScrapedMetrics& metrics) {
  if (metrics.has_name_starting("atom:") || metrics.has_name_starting("atom_")) {
    return read_atom(metrics);
  }
  if (metrics.has_name_starting("sglang:")) {
    return read_sglang(metrics);
  }
  if (metrics.has_name_starting("vllm:")) {
    return read_vllm(metrics);
  }
  return metrics.has_name_starting("infersweep_") ? read_builtin(metrics) : ServerFigures();
}

/// Dynamo's front end sees each prompt once, whereas a prefill and a decode worker both count it.
void add_dynamo(const ScrapedMetrics& metrics, ServerFigures& figures) {
  // InferenceX has this name for a front end whose workers say nothing, too.
  figures.adapter = "dynamo-" + (figures.adapter == "none" ? "vllm" : figures.adapter);
  figures.frontend_hits = metrics.sum({"dynamo_frontend_cached_tokens"});
  figures.frontend_tokens = metrics.sum({"dynamo_frontend_input_sequence_tokens"});
  figures.router_hit_rate = as_share(metrics.average({"dynamo_component_router_kv_hit_rate"}));
  figures.router_shared_hit_rate =
      as_share(metrics.average({"dynamo_component_router_shared_cache_hit_rate"}));
  figures.prompt_tokens = either(figures.frontend_tokens, figures.prompt_tokens);
  figures.generated_tokens =
      either(metrics.sum({"dynamo_frontend_output_tokens"}), figures.generated_tokens);
  figures.device_use = either(figures.device_use,
                              as_share(metrics.peak({"dynamo_component_gpu_cache_usage_percent"})));
  figures.hit_rate =
      either(figures.hit_rate, either(quotient_of(figures.frontend_hits, figures.frontend_tokens),
                                      figures.router_shared_hit_rate));
}

Json object_of_tokens(const TokensBySource& tokens) {
  Json object = Json::object();
  for (const auto& [source, count] : tokens) {
    object[source] = count;
  }
  return object;
}

Json whole_or_null(ServerFigure count) {
  return count ? Json(std::llround(*count)) : Json();
}

Json cache_json(const ServerFigures& figures) {
  return {{"gpu_cache_hit_rate", or_null(figures.device_hit_rate)},
          {"cpu_cache_hit_rate", or_null(figures.host_hit_rate)},
          {"external_cache_hit_rate", or_null(figures.host_hit_rate)},
          {"overall_cache_hit_rate", or_null(figures.hit_rate)},
          {"prefix_cache_hits", or_null(figures.hits)},
          {"prefix_cache_queries", or_null(figures.queries)},
          {"external_prefix_cache_hits", or_null(figures.host_hits)},
          {"external_prefix_cache_queries", or_null(figures.host_queries)},
          {"cached_tokens_by_source", object_of_tokens(figures.cached_by_source)},
          {"frontend_cache_hit_rate",
           or_null(quotient_of(figures.frontend_hits, figures.frontend_tokens))},
          {"router_kv_hit_rate", or_null(figures.router_hit_rate)},
          {"router_shared_cache_hit_rate", or_null(figures.router_shared_hit_rate)},
          {"frontend_cached_tokens", or_null(figures.frontend_hits)},
          {"frontend_input_tokens", or_null(figures.frontend_tokens)}};
}

Json offload_json(const ServerFigures& figures) {
  return {{"bytes_gpu_to_cpu", or_null(figures.stored_bytes)},
          {"bytes_cpu_to_gpu", or_null(figures.loaded_bytes)},
          {"time_gpu_to_cpu", or_null(figures.storing_seconds)},
          {"time_cpu_to_gpu", or_null(figures.loading_seconds)},
          {"bandwidth_gpu_to_cpu_bytes_per_second",
           or_null(quotient_of(figures.stored_bytes, figures.storing_seconds))},
          {"bandwidth_cpu_to_gpu_bytes_per_second",
           or_null(quotient_of(figures.loaded_bytes, figures.loading_seconds))}};
}

Json tokens_json(const ServerFigures& figures, const ReplayLog& log) {
  return {{"prompt_total",
           whole_or_null(either(figures.prompt_tokens, log.total(&ReplayedRequest::input_tokens)))},
          {"generation_total", whole_or_null(either(figures.generated_tokens,
                                                    log.total(&ReplayedRequest::output_tokens)))},
          {"requests_completed", log.requests.size()},
          {"prompt_by_source",
           {{"gpu_cache_hit", or_null(figures.from_device)},
            {"cpu_or_external_cache_hit", or_null(figures.from_host)},
            {"computed", or_null(figures.computed)},
            {"raw", object_of_tokens(figures.prompt_by_source)}}}};
}

}  // namespace

Json server_metrics_of(const ScrapedMetrics& metrics, std::string_view framework,
                       const ReplayLog& log, std::optional<double> logged_capacity) {
  ServerFigures figures = read_engine(metrics);
  if (!metrics.families.empty() &&
      (to_lower(framework).starts_with("dynamo") || metrics.has_name_starting("dynamo_"))) {
    add_dynamo(metrics, figures);
  }
  return {{"present", !metrics.families.empty()},
          {"adapter", figures.adapter},
          {"metric_count", metrics.families.size()},
          {"cache", cache_json(figures)},
          {"kv_cache",
           {{"gpu_usage_pct", or_null(figures.device_use)},
            {"gpu_total_tokens", whole_or_null(either(logged_capacity, figures.device_capacity))},
            {"cpu_usage_pct", or_null(figures.host_use)},
            {"cpu_used_tokens", or_null(figures.host_used_tokens)},
            {"cpu_total_tokens", or_null(figures.host_capacity)}}},
          {"kv_offload", offload_json(figures)},
          {"tokens", tokens_json(figures, log)},
          {"sources", figures.sources}};
}

std::optional<double> cache_hit_rate_in(const ScrapedMetrics& metrics) {
  return read_engine(metrics).hit_rate;
}

}  // namespace infersweep::results
