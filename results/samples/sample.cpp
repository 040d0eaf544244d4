#include "samples/sample.hpp"

#include <algorithm>
#include <vector>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/rehearsal.hpp"
#include "json/json.hpp"

namespace infersweep::results {

const char* name_of(Status status) {
  if (status == Status::ok) {
    return "ok";
  }
  return status == Status::invalid ? "invalid" : "failed";
}

Status status_named(std::string_view name) {
  for (const Status status : {Status::ok, Status::invalid, Status::failed}) {
    if (name == name_of(status)) {
      return status;
    }
  }
  fail("a status is ok, invalid or failed, not '{}'", printable(name, 60));
}

Sample sample_for(const Job& job) {
  const Setup& setup = job.setup;
  Conditions conditions{.image = setup.image,
                        .model = setup.model,
                        .recipe_fingerprint = job.recipe_fingerprint,
                        .kv_transfer = job.kv_transfer,
                        .untuned = setup.untuned};
  if (const auto& router = job.topology.router) {
    conditions.router = to_text({{"name", router->name}, {"version", router->version}});
  }
  if (setup.miniature) {
    const Job run = as_run(job);
    conditions.rehearsal = to_text({{"shape", setup.miniature->shape},
                                    {"framework", run.setup.framework},
                                    {"hw", run.setup.runner},
                                    {"isl", run.scenario.lengths.input},
                                    {"osl", run.scenario.lengths.output},
                                    {"conc", run.concurrency}});
  }
  return {.config_key = setup.config_key, .point = point_of(job), .conditions = conditions};
}

Metrics metrics_of(const Job& job, double total, double output, const Metrics& latencies,
                   double units_per_second) {
  // Where the roles are apart, each kind of token is divided among the GPUs that handle it.
  const auto prefill =
      static_cast<double>(job.roles ? job.roles->prefill_gpus : job.topology.devices());
  const auto decode = static_cast<double>(job.roles ? job.roles->decode_gpus : 0);
  Metrics metrics{{{"tput_per_gpu", total / (prefill + decode)},
                   {"output_tput_per_gpu", output / (decode > 0 ? decode : prefill)},
                   {"input_tput_per_gpu", (total - output) / prefill}}};
  for (const auto& [key, time] : latencies.values) {
    metrics.set(key, time / units_per_second);
    if (contains(key, "tpot") && time > 0) {
      metrics.set(replace_all(key, "tpot", "intvty"), units_per_second / time);
    }
  }
  metrics.set_all({{{"power_metric_schema_version", 2}, {"power_valid", 0}}});
  return metrics;
}

std::string describe(const Contention& contention) {
  constexpr double least_told_loss = 0.05;
  if (contention.loss < least_told_loss) {
    return "";
  }
  const double largest =
      std::max({contention.other_processes, contention.stolen_time, contention.throttling});
  std::vector<std::string> causes;
  for (const auto& [share, cause] : {std::pair(contention.other_processes, "other processes took"),
                                     std::pair(contention.stolen_time, "stolen time took"),
                                     std::pair(contention.throttling, "throttling took")}) {
    if (share >= largest / 4) {
      causes.push_back(fmt::format("{} {:.2g}%", cause, 100 * share));
    }
  }
  return fmt::format("{} of its cores, which can have cost up to {:.0f}% of its speed",
                     join(causes, " and "), 100 * contention.loss);
}

Provenance::Summary Provenance::summary() const {
  const JsonField root = JsonField::parse(json, "the stored provenance");
  const JsonField version = root["engine"]["version"];
  const JsonField settings = root["job"]["settings"];
  const std::string digest = root["image_digest"].string_or("");
  const std::string by_version = version.present() ? "the engine's version " + version.text() : "";
  return {.resume_hash = root["resume_hash"].string_or(""),
          .model_revision = root["model_revision"].string_or(""),
          .engine = digest.empty() ? by_version : "the image " + digest,
          .job_settings = settings.keys().empty() ? "" : settings.text(),
          .slurm_nodes = root["placement"]["slurm_nodes"].string_or(""),
          .took_eval = root["job"]["eval"].present()};
}

}  // namespace infersweep::results
