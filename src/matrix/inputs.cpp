#include "matrix/inputs.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "git/git.hpp"
#include "platform/files.hpp"

namespace infersweep::matrix {
namespace {

__extension__ using Wide = unsigned __int128;

/// InferenceX gives no host more than 3 TB.
constexpr std::int64_t most_dram_mebibytes = 2'861'022;

/// With 18 digits the whole product below fits in 128 bits.
constexpr int share_digits = 18;

/// In units of the last digit. A binary fraction could land just below a whole gigabyte.
Wide decimal_share(double share) {
  // The shortest digits that read back as the same number are the ones that the user wrote.
  const std::string shortest = fmt::format("{}", share);
  std::string digits =
      contains(shortest, "e") ? fmt::format("{:.{}f}", share, share_digits) : shortest;
  digits = replace_all(digits, ".", "");
  digits.resize(1 + share_digits, '0');
  return *parse_integer(digits);
}

/// The GPUs of one host that the KV cache's owner uses.
long gpus_on_a_node(const Config& config, const Curve& curve, int node_gpus) {
  const long gpus = (config.multinode ? curve.prefill.topology : curve.topology).devices();
  if (!config.multinode && gpus > node_gpus) {
    fail("the curve needs {} GPUs, and a node of '{}' has {}", gpus, config.setup.runner,
         node_gpus);
  }
  if (config.multinode && gpus % node_gpus != 0 && node_gpus % gpus != 0) {
    fail("a prefill worker's {} GPUs neither divide nor fill nodes of {}", gpus, node_gpus);
  }
  return std::min<long>(gpus, node_gpus);
}

std::int64_t dram_gigabytes(const Config& config, const Curve& curve, const Runners& runners) {
  const auto found = runners.hardware.find(config.setup.runner);
  if (found == runners.hardware.end()) {
    fail("'kv-offloading: dram' needs the 'hardware' of '{}' in {}", config.setup.runner,
         runners.file.empty() ? "a runners file; name one with --runner-config" : runners.file);
  }
  const NodeHardware& node = found->second;
  const Wide bytes = Wide(std::min(node.dram_mebibytes, most_dram_mebibytes)) * mebibyte;
  const Wide scaled = bytes * decimal_share(curve.dram_utilization) *
                      gpus_on_a_node(config, curve, node.gpus) / node.gpus;
  return static_cast<std::int64_t>(scaled / decimal_share(1) / 1'000'000'000);
}

/// Works out the size of each offload that gives none, or its problem where the runners file does
/// not allow that.
void budget_offloads(std::vector<Config>& configs, const Runners& runners) {
  for (Config& config : configs) {
    for (Curve& curve : config.curves) {
      std::optional<KvOffload>& offload = curve.topology.kv_offload;
      if (!offload || offload->gigabytes > 0) {
        continue;
      }
      try {
        offload->gigabytes = static_cast<double>(dram_gigabytes(config, curve, runners));
      } catch (const Error& error) {
        offload->problem = error.what();
      }
    }
  }
}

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
