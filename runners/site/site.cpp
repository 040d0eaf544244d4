#include "runners/site/site.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::runners {
namespace {

const std::vector<std::string> labels_of_this_machine = {"cpu", "cuda", "hip"};

fs::path usual_file() {
  if (const auto named = environment_variable("INFERSWEEP_SITE")) {
    return *named;
  }
  const fs::path home = environment_variable("HOME").value_or("/");
  const fs::path own =
      fs::path(environment_variable("XDG_CONFIG_HOME").value_or(home / ".config")) /
      "infersweep/site.yaml";
  return is_file(own) ? own : fs::path();
}

std::string device_by_name(const std::string& label) {
  const std::string hardware = to_lower(hardware_of(label));
  if (hardware == "cpu") {
    return "cpu";
  }
  const auto begins_with = [&](const char* start) { return hardware.starts_with(start); };
  return std::ranges::any_of(std::array{"hip", "mi", "rx", "gfx"}, begins_with) ? "hip" : "cuda";
}

constexpr const char* cluster_prefix = "cluster:";

/// A cluster's label stands for its nodes if the runners file lists none.
std::string launcher_name_of(const std::string& node) {
  return fmt::format("launch_{}.sh",
                     replace_all(node.substr(0, node.find('_')), cluster_prefix, ""));
}

}  // namespace

Site::Site(const fs::path& file, matrix::Runners runners, std::optional<bool> exclusive)
    : path_(file.empty() ? usual_file() : file),
      file_(path_.empty() ? SiteFile() : read_site_file(path_)),
      runners_(std::move(runners)),
      exclusive_(exclusive) {}

std::vector<std::string> Site::names_of(const std::string& label) const {
  std::vector<std::string> names = {label};
  for (const auto& [group, nodes] : runners_.nodes) {
    if (std::ranges::find(nodes, label) != nodes.end()) {
      names.push_back(group);
    }
  }
  return names;
}

std::vector<std::string> Site::nodes_of(const std::string& label) const {
  for (const std::string& name : {label, cluster_prefix + label}) {
    for (const auto& [group, nodes] : runners_.nodes) {
      if (group == name && !nodes.empty()) {
        return nodes;
      }
    }
  }
  return {label};
}

std::string Site::launcher_in(const fs::path& folder, const std::string& label) const {
  const std::vector<std::string> nodes = nodes_of(label);
  const auto node = std::ranges::find_if(
      nodes, [&](const std::string& name) { return is_file(folder / launcher_name_of(name)); });
  return folder / launcher_name_of(node == nodes.end() ? nodes.front() : *node);
}

std::string Site::node_for(const std::string& label, const std::string& script) const {
  const std::string name = fs::path(script).filename();
  const std::vector<std::string> nodes = nodes_of(label);
  const auto node = std::ranges::find(nodes, name, launcher_name_of);
  if (node != nodes.end() && contains(*node, "_")) {
    return *node;
  }
  // A launcher may take a port from the name's last digit.
  const std::string invented = replace_all(fs::path(name).stem().string(), "launch_", "") + "_0";
  return launcher_name_of(invented) == name ? invented : nodes.front();
}

SiteEntry Site::entry_for(const std::string& label) const {
  for (const std::string& name : names_of(label)) {
    for (const SiteEntry& entry : file_.entries) {
      if (matches(entry.settings.entry, name)) {
        return entry;
      }
    }
  }
  SiteEntry entry{file_.common};
  entry.settings.entry = std::ranges::count(labels_of_this_machine, label) > 0 ? label : "";
  return entry;
}

Settings Site::settings_for(const std::string& label) const {
  auto [settings, exclusive] = entry_for(label);
  if (settings.device.empty()) {
    settings.device = device_by_name(label);
  }
  if (settings.program_folder.empty()) {
    settings.program_folder = program_folder();
  }
  if (settings.slurm && !nodes_.empty()) {
    for (const std::string_view list : split(nodes_, ' ')) {
      settings.slurm->node_lists.emplace_back(list);
    }
  }
  settings.hardware = to_lower(hardware_of(label));
  // A laptop's cores are never idle, so there it has to be asked for.
  settings.exclusive =
      exclusive_.value_or(exclusive.value_or(settings.uses_gpus() || settings.slurm));
  for (const std::string& name : names_of(label)) {
    if (!settings.gpus_per_node && runners_.hardware.contains(name)) {
      settings.gpus_per_node = runners_.hardware.at(name).gpus;
    }
  }
  settings.node_name = nodes_of(label).front();
  if (!settings.script.empty() && is_folder(settings.script)) {
    settings.script = launcher_in(settings.script, label);
  }
  return settings;
}

std::string Site::explain_unserved(const std::string& label) const {
  std::vector<std::string> served = labels_of_this_machine;
  for (const SiteEntry& entry : file_.entries) {
    served.push_back(entry.settings.entry);
  }
  const std::string advice =
      path_.empty()
          ? "'runner: cpu' means this machine, cuda or hip its GPUs, and a --site file names others"
          : fmt::format("with {} there are {}", path_.string(), printable(join(served, ", "), 400));
  return fmt::format("no runner serves the label '{}'{}; {}", printable(label),
                     suggestion(label, served), advice);
}

}  // namespace infersweep::runners
