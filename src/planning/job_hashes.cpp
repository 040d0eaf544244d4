#include "planning/job_hashes.hpp"

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/version.hpp"
#include "inferencex/identity.hpp"
#include "job/job_load.hpp"
#include "outcome/provenance.hpp"
#include "planning/file_digest.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "samples/point.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::sweep {
namespace {

class Hash {
 public:
  template <class... Values>
  void add(const Values&... values) {
    ((value_ = random_bits(value_, stable_hash(fmt::format("{}", values)))), ...);
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

/// A key that is changed does not change a result.
void add_variable(Hash& hash, const std::string& name, const std::string& value) {
  hash.add(name, is_secret_name(name) ? "" : value);
}

/// With the commit of our own programs in place of their folder.
std::string portable(const plan::Text& text) {
  plan::Text general = text;
  for (plan::Text::Part& part : general.parts) {
    if (part.variable == "bin") {
      part.value = fmt::format("{} {}", version(), source_commit());
    } else if (part.variable == "model-path" && part.value.starts_with('/')) {
      part.value = "folder";
    }
  }
  return general.symbolic();
}

/// Only what is set is added, so that a plan which asks nothing more of its runner has no other
/// hash.
void add_requests(Hash& hash, const plan::LaunchPlan& launch) {
  const auto add_if = [&](bool is_set, const auto&... values) {
    if (is_set) {
      hash.add(values...);
    }
  };
  for (const plan::PlannedProcess& process : launch.processes) {
    add_if(process.mpi_nodes > 0 || process.sees_all_gpus || !process.hardware.empty() ||
               !process.step_options.empty(),
           process.name, process.mpi_nodes, process.sees_all_gpus, process.hardware,
           join(process.step_options, "\n"));
  }
  add_if(launch.load_node != 0 || !launch.batch_options.empty(), launch.load_node,
         join(launch.batch_options, "\n"));
  for (const plan::PlannedMount& mount : launch.mounts) {
    hash.add(portable(mount.source), mount.target, mount.options);
  }
}

void add_launch(Hash& hash, const JobPlan& plan) {
  add_requests(hash, plan.launch);
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    hash.add(process.name, process.image, plan.settings.describe_home_of(process.image),
             process.node, process.gpus.value_or(-1));
    for (const plan::Text& word : process.argv) {
      hash.add(portable(word));
    }
    for (const auto& [name, value] : process.environment) {
      add_variable(hash, name, portable(value));
    }
    for (const auto& [name, contents] : process.files) {
      hash.add(name, portable(contents));
    }
    for (const std::vector<plan::Text>& command : process.setup) {
      hash.add(command.size());
      for (const plan::Text& word : command) {
        hash.add(portable(word));
      }
    }
  }
  if (const plan::Origin& origin = plan.launch.origin; !origin.name.empty()) {
    hash.add(origin.contents, origin.revision, join(plan.launch.batch_options, "\n"));
  }
  const Setup& setup = plan.job.setup;
  hash.add(plan.launch.devices, plan.service.process, setup.model, setup.revision, setup.runner,
           setup.weights(), setup.url, setup.script);
}

/// Adds each program or script that a path names, the site's set-up scripts, and any weights that a
/// flag names, such as a draft model's.
void add_named_files(Hash& hash, const JobPlan& plan) {
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    for (const plan::Text& word : process.argv) {
      const std::string text = word.symbolic();
      const fs::path path = text.substr(text.rfind('=') + 1);
      const bool is_program =
          &word - process.argv.data() < 2 && is_file(path) && path != plan.job.setup.model_path;
      if (is_program || path.filename() == "infersweep-engine" ||
          (contains(path.native(), "/") && path != plan.job.setup.model_path &&
           holds_weights(path))) {
        hash.add(digest_of_files(path));
      }
    }
    for (const std::vector<plan::Text>& command : process.setup) {
      for (const plan::Text& word : command) {
        if (std::ranges::count(word.parts, "srt-configs", &plan::Text::Part::variable) > 0 &&
            is_file(word.symbolic())) {
          hash.add(digest_of_files(word.symbolic()));
        }
      }
    }
  }
}

/// A hash of the inherited variables stands apart, so that it can be compared without a plan.
const std::string& variables_ending() {
  static const std::string ending = [] {
    Hash hash;
    for (const auto& [name, value] : inherited_variables()) {
      if (!is_secret_name(name)) {
        hash.add(name, value);
      }
    }
    return fmt::format("-{:08x}", hash.value() >> 32U);
  }();
  return ending;
}

/// Adds the site's settings that can change a result. We assume that a Slurm account cannot.
void add_settings(Hash& hash, const JobPlan& plan, int side_by_side) {
  const runners::Settings& settings = plan.settings;
  for (const auto& [name, value] : settings.variables()) {
    add_variable(hash, name, value);
  }
  hash.add(settings.cores.value_or(0), settings.exclusive);
  for (const std::string& resource : settings.cluster_resources()) {
    hash.add(resource);
  }
  if (!settings.is_on_cluster() && !settings.cores) {
    hash.add(usable_cpus() / (settings.uses_gpus() ? 1 : side_by_side));
  }
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    const std::string image = settings.container_image_for(process.image);
    if (!image.empty()) {
      hash.add(join(settings.container->options, "\n"));
    }
    if (image.starts_with('/')) {
      hash.add(digest_of_files(image));
    }
  }
}

}  // namespace

std::uint64_t launch_hash_of(const JobPlan& plan) {
  Hash hash;
  add_launch(hash, plan);
  return hash.value();
}

std::uint64_t server_key_of(const JobPlan& plan, bool fresh_server) {
  if (fresh_server && plan.service.result_stem.empty()) {
    return 0;  // A script still measures all of its row's concurrencies in one launch.
  }
  const LoadOptions load = load_options_of(plan.job);
  if (load.has_file_prompts()) {
    return 0;  // The server would have seen a file's prompts before.
  }
  Hash hash;
  add_launch(hash, plan);
  hash.add(describe(plan.launch, [](const std::string&) { return ""; }), plan.job.setup.model_path,
           plan.service.health_path, plan.service.describe_path, load.tokenizer);
  // A launch holds its first job's labels against the server, so its other jobs need the same.
  const Setup& setup = plan.job.setup;
  if (!setup.url.empty() || is_among(setup.framework, {builtin_framework, "llama.cpp"})) {
    results::Point labels = results::point_of(plan.job);
    labels.concurrency = 1;
    labels.workload = {};
    labels.variant = labels.variant.empty() ? "" : "any";
    hash.add(results::identity_of(labels), setup.kv_cache_dtype);
  }
  return hash.value();
}

std::uint64_t curve_key_of(const Job& job) {
  Job any = job;
  any.concurrency = 1;
  Hash hash;
  hash.add(job.setup.config_key, results::identity_of(results::point_of(any)));
  for (const auto& [name, value] : job.settings) {
    hash.add(name, value);
  }
  return hash.value();
}

std::string resume_hash_of(const JobPlan& plan, const eval::Gsm8kOptions& eval, int side_by_side) {
  const Job& job = plan.job;
  Hash hash;
  add_launch(hash, plan);
  add_settings(hash, plan, side_by_side);
  add_named_files(hash, plan);
  hash.add(results::identity_of(results::point_of(job)));
  for (const auto& [name, values] : job.setup.load) {
    if (name == "dataset-path") {
      hash.add(digest_of_dataset(values.front()));
    } else if (name == "header") {
      for (const std::string& header : values) {
        hash.add(name, without_secret(header, secret_in_header(header)));
      }
    } else if (!name.ends_with("timeout")) {
      add_variable(hash, name, join(values, "\n"));
    }
  }
  for (const std::string& path : {job.setup.model_path, job.setup.script}) {
    if (path.starts_with('/')) {
      hash.add(digest_of_files(path));
    }
  }
  if (job.takes_eval()) {
    hash.add(eval.shots, eval.limit.value_or(0), eval.max_tokens.value_or(0),
             eval.data.filename().string(), eval.threshold.value_or(-1));
  }
  return fmt::format("{:016x}{}", hash.value(), variables_ending());
}

bool has_other_variables(const std::string& resume_hash) {
  return contains(resume_hash, "-") && !resume_hash.ends_with(variables_ending());
}

}  // namespace infersweep::sweep
