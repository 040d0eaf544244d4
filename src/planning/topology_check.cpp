#include "planning/topology_check.hpp"

#include "core/error.hpp"
#include "fit/model_shape.hpp"
#include "text/model_source.hpp"

namespace infersweep::sweep {
namespace {

void check_server(const Setup& setup, const Topology& topology) {
  if (topology.tp == 1) {
    return;
  }
  text::ModelSource source(setup.model_path, setup.revision, text::HubSettings::from_environment(),
                           [](std::string_view /*activity*/) {});
  const fit::ModelShape shape =
      fit::read_model_shape(JsonField::load(source.require("config.json")));
  if (topology.ep > 1 && shape.routed_parameters == 0) {
    fail("'ep: {}' needs a model with experts, and {} has none", topology.ep, setup.model);
  }
  if (!topology.dp_attention && topology.tp > shape.query_heads) {
    fail("'tp: {}' is more than the {} attention heads of {}; lower it, or set 'dp-attn: true'",
         topology.tp, shape.query_heads, setup.model);
  }
}

}  // namespace

void check_topology(const Job& job) {
  if (job.setup.framework != builtin_framework) {
    return;
  }
  if (!job.roles) {
    check_server(job.setup, job.topology);
    return;
  }
  for (const Workers* workers : {&job.roles->prefill, &job.roles->decode}) {
    if (workers->count > 0) {
      check_server(job.setup, workers->topology);
    }
  }
}

}  // namespace infersweep::sweep
