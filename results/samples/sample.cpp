#include "samples/sample.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "job/rehearsal.hpp"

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

}  // namespace infersweep::results
