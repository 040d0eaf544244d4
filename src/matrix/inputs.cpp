#include "matrix/inputs.hpp"

#include "matrix/offload.hpp"

namespace infersweep::matrix {

Inputs read_inputs(const InputFiles& files, Problems& problems) {
  Inputs inputs{.configs = read_configs(files.configs, problems)};
  const auto runners_file =
      files.runners.empty() ? find_runners_file(files.configs.at(0)) : files.runners;
  if (runners_file) {
    inputs.runners = read_runners(*runners_file, problems);
  }
  budget_offloads(inputs.configs, inputs.runners);
  return inputs;
}

Inputs load_inputs(const InputFiles& files) {
  Problems problems;
  Inputs inputs = read_inputs(files, problems);
  problems.throw_if_any();
  return inputs;
}

}  // namespace infersweep::matrix
