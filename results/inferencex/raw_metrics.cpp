#include "inferencex/raw_metrics.hpp"

#include <nlohmann/json.hpp>

#include "core/strings.hpp"

namespace infersweep::results {

Metrics metrics_of_raw(const Job& job, const Json& raw) {
  // Where the roles are apart, each kind of token is divided among the GPUs that handle it.
  const auto prefill =
      static_cast<double>(job.roles ? job.roles->prefill_gpus : job.topology.devices());
  const auto decode = static_cast<double>(job.roles ? job.roles->decode_gpus : 0);
  const double total = raw.at("total_token_throughput");
  const double output = raw.at("output_throughput");
  Metrics metrics{{{"tput_per_gpu", total / (prefill + decode)},
                   {"output_tput_per_gpu", output / (decode > 0 ? decode : prefill)},
                   {"input_tput_per_gpu", (total - output) / prefill}}};

  constexpr std::string_view unit = "_ms";
  for (const auto& [key, value] : raw.items()) {
    if (!key.ends_with(unit) || value.is_null()) {
      continue;
    }
    const std::string name = key.substr(0, key.size() - unit.size());
    const double milliseconds = value.get<double>();
    metrics.set(name, milliseconds / 1000);
    if (contains(name, "tpot") && milliseconds > 0) {
      metrics.set(replace_all(name, "tpot", "intvty"), 1000 / milliseconds);
    }
  }
  metrics.set_all({{{"power_metric_schema_version", 2}, {"power_valid", 0}}});
  return metrics;
}

}  // namespace infersweep::results
