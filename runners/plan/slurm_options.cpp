#include "plan/slurm_options.hpp"

#include "core/strings.hpp"

namespace infersweep::plan {

std::string_view reserved_option_for(SlurmProgram program, std::string_view name) {
  constexpr std::string_view of_both =
      "--chdir --clusters --container-image --container-mounts --container-name --error --export "
      "--export-file --input --job-name --nodes --ntasks-per-gpu --ntasks-per-node --open-mode "
      "--output --test-only";
  constexpr std::string_view of_sbatch =
      "--array --batch --get-user-env --hold --requeue --wait --wrap";
  constexpr std::string_view of_srun =
      "--epilog --het-group --jobid --label --multi-prog --nodelist --prolog --pty --relative "
      "--task-epilog --task-prolog";
  for (const std::string_view list :
       {of_both, program == SlurmProgram::sbatch ? of_sbatch : of_srun}) {
    for (const std::string_view reserved : split(list, ' ')) {
      if (reserved.starts_with(name)) {
        return reserved;
      }
    }
  }
  return "";
}

}  // namespace infersweep::plan
