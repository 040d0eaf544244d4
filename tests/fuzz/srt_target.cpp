// An srt-slurm recipe, from its YAML to the launch of a job.

#include "core/strings.hpp"
#include "fuzz/target.hpp"
#include "planning/job_hashes.hpp"

namespace infersweep::fuzz {
namespace {

void take_srt_recipe(std::string_view yaml) {
  static const runners::Site site(scratch_file("site.yaml", "runners: {}"));
  const fs::path file = scratch_file("recipe.yaml", yaml);
  // A book reads each srt-slurm recipe only once.
  const recipes::RecipeBook recipes({});
  Job job{.setup = {.model = "m", .model_path = "m", .framework = "dynamo-sglang", .runner = "any"},
          .scenario = {{8192, 1024}},
          .roles = Roles(),
          .settings = {{srt::recipe_setting,
                        file.string() + (contains(yaml, "base:") ? ":override_wide" : "")}}};
  const sweep::JobPlan plan = sweep::plan_job(job, recipes, site);
  long gpus = 0;
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    gpus += long{process.gpus.value_or(0)} * std::max(1, process.mpi_nodes);
  }
  expect(gpus == plan.job.gpus(), "a job is labelled with the GPUs that it launches");
}

std::vector<std::string> srt_seeds() {
  const std::string recipe = source_file("configs/examples/dynamo/recipes/qwen3/h200.yaml");
  return {recipe, replace_all(recipe, "sglang", "vllm"), replace_all(recipe, "sglang", "trtllm")};
}

}  // namespace

Target srt_target() {
  return {"srt", take_srt_recipe, srt_seeds};
}

}  // namespace infersweep::fuzz
