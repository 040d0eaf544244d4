#include "planning/srt_plan.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "recipes/process_plan.hpp"
#include "recipes/srt_blueprint.hpp"
#include "srt/load.hpp"
#include "srt/values.hpp"

namespace infersweep::sweep {
namespace {

/// Any other setting would have reached a launcher's script, and does nothing here.
void check_srt_settings(const Job& job) {
  const std::vector<std::string> known = {srt::recipe_setting, "EVAL_CONFIG_FILE",
                                          "SLURM_PARTITION", "SYNTHETIC_ACCEPTANCE",
                                          "SYNTHETIC_ACCEPTANCE_LENGTH"};
  for (const auto& [name, value] : job.settings) {
    // InferenceX's entries of April repeat the recipe's counts of nodes.
    if (std::ranges::count(known, name) == 0 &&
        !is_among(name, {"PREFILL_NODES", "DECODE_NODES"})) {
      fail("an srt-slurm recipe takes no additional setting {}{}; there are {}", printable(name),
           suggestion(name, known), join(known, ", "));
    }
  }
}

/// Such a key would label the results, and change nothing of the launch.
void refuse_keys_of_engine(const Job& job, const srt::Recipe& source) {
  const Setup& setup = job.setup;
  const bool loads_weights = std::ranges::none_of(source.roles, [](const srt::Role& role) {
    return to_lower(srt::option_of(role.options, "load-format").text) == "dummy";
  });
  for (const auto& [key, is_set] :
       {std::pair("weights: synthetic", setup.synthetic && loads_weights),
        {"kv-cache-dtype", !setup.kv_cache_dtype.empty()},
        {"draft-tokens", setup.draft_tokens.has_value()},
        {"draft-model", !setup.draft_model.empty()},
        {"trust-remote-code", setup.trust_remote_code.has_value()},
        {"allow-long-context", setup.allow_long_context},
        {"revision", setup.pins_revision && !setup.model_path.starts_with('/')}}) {
    if (is_set) {
      fail(
          "its srt-slurm recipe decides the engine's options, so the entry takes no '{}'; set that "
          "in the recipe or with an override",
          key);
    }
  }
  for (const recipes::Layer& layer : recipes::layers_of_entry(job)) {
    for (const recipes::Flag& flag : layer.flags) {
      if (is_among(replace_all(recipes::bare_name(flag), "_", "-"),
                   {"--tp", "--tp-size", "--tensor-parallel-size", "--pp-size",
                    "--pipeline-parallel-size", "--dp-size", "--data-parallel-size"})) {
        fail(
            "{}: an override cannot change {}, since the layout and the labels follow its "
            "srt-slurm recipe's",
            layer.location, flag.name);
      }
    }
  }
}

void take_model_folder(Setup& setup, const srt::Recipe& source, const runners::Settings& settings) {
  const std::string& name = source.root["model"]["path"].text;
  if (setup.model_path == setup.model && !setup.model.starts_with('/') &&
      (settings.models.contains(name) || name.starts_with('/'))) {
    setup.model_path = settings.models.contains(name) ? settings.models.at(name) : name;
    setup.revision.clear();
  }
}

void check_node_gpus(const srt::Recipe& source, const runners::Settings& settings) {
  for (const srt::Role& role : source.roles) {
    for (const srt::WorkerPlace& place : role.places) {
      if (place.first_gpu + place.gpus > settings.gpus_per_node.value_or(source.node_gpus)) {
        fail("{}: the recipe uses {} of a node, and the runner's nodes have {}",
             source.location_of(source.root["resources"], "gpus_per_node"),
             count_of(place.first_gpu + place.gpus, "GPU"), *settings.gpus_per_node);
      }
    }
  }
}

/// Looks up what a recipe needs in the site's `configs` folder, and names what is not there.
class SiteFiles {
 public:
  SiteFiles(const srt::Recipe& source, fs::path folder)
      : source_(source), folder_(std::move(folder)) {}

  [[nodiscard]] bool has(const std::string& name) const {
    return !folder_.empty() && fs::exists(folder_ / name);
  }

  std::string find_setup_script() {
    const std::string& name = source_.root["setup_script"].text;
    if (name.empty() || has(name)) {
      return name;
    }
    require(has("patches/" + name), "the set-up script " + name, source_.root, "setup_script");
    return has("patches/" + name) ? "patches/" + name : name;
  }

  void require_dynamo_build() {
    const YamlNode& dynamo = source_.root["dynamo"];
    const std::string name = fmt::format("dynamo-wheels/{}/dynamo-src.tar.gz", dynamo["hash"].text);
    require(!dynamo["hash"].present() || has(name), "Dynamo's build " + name, dynamo, "hash");
  }

  void require_mounts() {
    for (const std::string& mount : source_.root["extra_mount"].texts()) {
      const std::string path = mount.substr(0, mount.find(':'));
      const std::string name =
          path.starts_with("configs/") ? path.substr(path.find('/') + 1) : "../" + path;
      require(path == "tmpfs" || path.starts_with('/') || has(name), "the mounted folder " + name,
              source_.root, "extra_mount");
    }
  }

  [[nodiscard]] std::string missing() const {
    if (missing_.empty()) {
      return "";
    }
    return fmt::format("it needs {}, {}", join(missing_, " and "),
                       folder_.empty()
                           ? "and no site file names a folder under 'srt-slurm: configs'"
                           : fmt::format("which {} lacks", folder_.string()));
  }

 private:
  void require(bool is_there, const std::string& what, const YamlNode& node, const char* key) {
    if (!is_there) {
      missing_.push_back(fmt::format("{} ({})", what, source_.location_of(node, key)));
    }
  }

  const srt::Recipe& source_;
  fs::path folder_;
  std::vector<std::string> missing_;
};

}  // namespace

recipes::Planned plan_from_srt_recipe(Job& job, const recipes::RecipeBook& recipes,
                                      const runners::Settings& settings,
                                      const recipes::Surroundings& surroundings) {
  const srt::Recipe& source = recipes.srt_recipes().recipe_of(job);
  check_srt_settings(job);
  const LoadSettings load = srt::load_of(source, job);
  if (settings.uses_gpus()) {
    check_node_gpus(source, settings);
  }
  take_model_folder(job.setup, source, settings);
  refuse_keys_of_engine(job, source);

  // Several processes would install into one environment at once, and for good. A label that no
  // site serves yet is planned as for containers.
  const bool has_containers =
      settings.entry.empty() || !settings.container_image_for(job.setup.image).empty();
  const bool asks_to_install = source.frontend == srt::Frontend::dynamo &&
                               source.root["dynamo"]["install"].boolean().value_or(true);
  SiteFiles files(source, settings.srt.configs);
  const recipes::SrtSite site{
      runners::first_match(settings.srt.revisions, source.name).value_or("v1.0.50"),
      files.find_setup_script(), files.has("etcd") && files.has("nats-server"), has_containers};
  if (has_containers) {
    files.require_mounts();
  }
  if (has_containers && asks_to_install) {
    files.require_dynamo_build();
  }
  const std::string name = recipes::launching_recipe_of(source, job);
  recipes::Blueprint blueprint = recipes::blueprint_of(source, recipes.at(name), job, site);
  if (asks_to_install && !has_containers) {
    blueprint.extras.origin.notes.emplace_back(
        "Dynamo is not installed, since the launch has no container; its environment's own is "
        "used");
  }
  recipes::Planned planned = recipes::plan_launch(job, recipes.at(name), surroundings, &blueprint);
  planned.load.insert(load.begin(), load.end());
  planned.missing = files.missing();
  planned.recipe = name;
  planned.layout_location = source.location_of(source.root, "resources");
  return planned;
}

}  // namespace infersweep::sweep
