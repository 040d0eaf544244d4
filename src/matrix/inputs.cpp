#include "matrix/inputs.hpp"

#include "core/error.hpp"
#include "git/git.hpp"
#include "matrix/offload.hpp"
#include "platform/files.hpp"

namespace infersweep::matrix {
namespace {

std::optional<fs::path> runners_file_of(const InputFiles& files) {
  return files.runners.empty() ? find_runners_file(files.configs.at(0)) : files.runners;
}

}  // namespace

Inputs read_inputs(const InputFiles& files, Problems& problems) {
  Inputs inputs{.configs = read_configs(files.configs, problems)};
  if (const auto runners_file = runners_file_of(files)) {
    inputs.runners = read_runners(*runners_file, problems);
  }
  budget_offloads(inputs.configs, inputs.runners);
  return inputs;
}

std::vector<fs::path> find_master_configs() {
  for (const char* folder : {"configs", ".github/configs"}) {
    std::vector<fs::path> files = list_folder(folder);
    std::erase_if(files,
                  [](const fs::path& file) { return !file.native().ends_with("-master.yaml"); });
    if (!files.empty()) {
      return files;
    }
  }
  fail<UsageError>(
      "there is no *-master.yaml in configs/ or .github/configs/, and no other config is named");
}

Inputs load_inputs_at(const std::string& commit, const InputFiles& files) {
  const TemporaryFolder scratch;
  const auto copy_of = [&](const fs::path& file) -> std::optional<fs::path> {
    const std::optional<std::string> text = git::file_at(commit, file);
    if (!text) {
      return std::nullopt;
    }
    fs::path copy = make_new_folder(scratch / "base") / file.filename();
    write_file(copy, *text);
    return copy;
  };
  InputFiles earlier;
  for (const fs::path& file : files.configs) {
    if (const std::optional<fs::path> copy = copy_of(file)) {
      earlier.configs.push_back(*copy);
    }
  }
  if (const auto runners = runners_file_of(files)) {
    const bool is_tracked =
        git::resolve_commit(fs::absolute(*runners).parent_path(), commit).has_value();
    earlier.runners = is_tracked ? copy_of(*runners).value_or(*runners) : *runners;
  }
  return earlier.configs.empty() ? Inputs() : load_inputs(earlier);
}

Inputs load_inputs(const InputFiles& files) {
  Problems problems;
  Inputs inputs = read_inputs(files, problems);
  problems.throw_if_any();
  return inputs;
}

}  // namespace infersweep::matrix
