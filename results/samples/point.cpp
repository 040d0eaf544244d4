#include "samples/point.hpp"

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "job/job_load.hpp"
#include "samples/aliases.hpp"

namespace infersweep::results {

double Point::gpus() const {
  if (roles) {
    return static_cast<double>(roles->prefill_gpus + roles->decode_gpus);
  }
  return 1.0 * topology.tp * topology.pp * topology.pcp_size;
}

Point point_of(const Job& job) {
  const Setup& setup = job.setup;
  Point point{setup.runner,
              setup.model,
              setup.model_prefix,
              setup.framework,
              setup.precision,
              job.disaggregated,
              job.roles ? Topology() : job.topology,
              job.roles,
              job.concurrency,
              workload_of(job),
              setup.weights(),
              setup.variant};
  point.model_prefix =
      setup.model_prefix.empty() ? model_prefix_of(setup.model) : setup.model_prefix;
  point.topology.spec_decoding = job.topology.spec_decoding;
  point.topology.kv_offload = job.topology.kv_offload;
  if (job.has_forced_acceptance()) {
    std::vector<Trait>& traits = point.workload.traits;
    std::erase_if(traits, [](const Trait& trait) { return trait.name == forced_acceptance_trait; });
    traits.push_back({forced_acceptance_trait, fmt::format("\"{}\"", job.acceptance->label())});
  }
  if (point.roles && point.roles->decode_gpus == 0) {
    Topology& unused = point.roles->decode.topology;
    unused = {.tp = 0, .ep = 0, .dp_attention = unused.dp_attention};
  }
  return point;
}

std::string model_prefix_of(std::string_view model) {
  const std::string known = prefix_of_served_model(model);
  return known.empty() ? short_name_of(model) : known;
}

Point canonical(Point point) {
  point.hardware = canonical_hardware(point.hardware);
  point.model_prefix = canonical_model_prefix(point.model_prefix);
  // InferenceX serves one model under many paths, which then tell launches apart, not points.
  if (!prefix_of_served_model(point.model).empty()) {
    point.model = prefix_of_served_model(point.model);
  }
  point.framework = canonical_framework(point.framework);
  point.disaggregated = point.disaggregated || point.framework == "mori-sglang";
  point.precision = canonical_precision(point.precision);
  point.topology.spec_decoding = to_lower(trim(point.topology.spec_decoding));
  if (auto& offload = point.topology.kv_offload) {
    offload->back_end = to_lower(trim(offload->back_end));
  }
  if (auto& roles = point.roles) {
    if (roles->decode_gpus == 0) {
      roles->decode = {.topology = {.tp = 0, .ep = 0}};
    }
    for (std::string* hardware : {&roles->prefill.hardware, &roles->decode.hardware}) {
      *hardware = hardware->empty() ? point.hardware : canonical_hardware(*hardware);
    }
  }
  point.workload = point.workload.canonical();
  return point;
}

std::string short_id_of(std::string_view key) {
  return fmt::format("{:08x}", stable_hash(key) >> 32U);
}

}  // namespace infersweep::results
