#include "sweep/settings.hpp"

#include <fmt/core.h>

#include "base/numbers.hpp"

namespace infersweep::sweep {
namespace {

load::Workload workload_for(const matrix::Job& job, int requests, std::string_view purpose,
                            int repetition) {
  return {.input_length = job.lengths.input,
          .output_length = job.lengths.output,
          .requests = requests,
          .prompt_seed = stable_hash(
              fmt::format("{} {} {} {}", purpose, job.lengths.tag(), job.concurrency, repetition))};
}

}  // namespace

load::Workload measured_workload(const matrix::Job& job, const Settings& settings, int repetition) {
  return workload_for(job, settings.prompts.value_or(10 * job.concurrency), "measured", repetition);
}

load::Workload warm_up_workload(const matrix::Job& job, const Settings& settings, int repetition) {
  return workload_for(job, settings.warm_ups.value_or(2 * job.concurrency), "warm-up", repetition);
}

}  // namespace infersweep::sweep
