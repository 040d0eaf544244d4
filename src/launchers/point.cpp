#include "launchers/point.hpp"

#include "recipes/variables.hpp"

namespace infersweep::launchers {

Point Point::of(const Job& job) {
  const Setup& setup = job.setup;
  Point point{.job = {.setup = {.config_key = setup.config_key,
                                .image = setup.image,
                                .model = setup.model,
                                .model_path = setup.model,
                                .model_prefix = setup.model_prefix,
                                .precision = setup.precision,
                                .framework = setup.framework,
                                .runner = setup.runner},
                      .topology = job.topology,
                      .scenario = job.scenario,
                      .concurrency = job.concurrency,
                      .eval_only = job.eval_only}};
  const recipes::Variables variables = recipes::variables_of(point.job, {});
  for (const std::string& name : fact_names()) {
    point.facts[name] = variables.at(name);
  }
  return point;
}

std::string Point::text(const std::string& fact) const {
  return facts.at(fact).written().symbolic();
}

const Words& fact_names() {
  static const Words names = {"verifies-drafts",
                              "dp-attn",
                              "kv-offload-backend",
                              "lengths",
                              "isl",
                              "osl",
                              "tp",
                              "ep",
                              "conc",
                              "pp",
                              "dcp-size",
                              "pcp-size",
                              "spec-decoding",
                              "router",
                              "total-cpu-dram-gb",
                              "model",
                              "image",
                              "kv-offload-version",
                              "router-version",
                              "model-prefix",
                              "runner"};
  return names;
}

}  // namespace infersweep::launchers
