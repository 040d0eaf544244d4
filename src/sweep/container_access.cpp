#include "sweep/container_access.hpp"

#include "base/files.hpp"
#include "base/machine.hpp"
#include "text/hub_settings.hpp"

namespace infersweep::sweep {
namespace {

void mount_what_is_named(const plan::Text& text, std::vector<runners::Mount>& mounts) {
  const auto mount = [&](const fs::path& path) {
    if (path.is_absolute() && (is_folder(path) || is_file(path))) {
      mounts.push_back({path, path, true});
    }
  };
  for (const plan::Text::Part& part : text.parts) {
    if (part.variable == "model-path" || part.variable == "draft-model") {
      mount(part.value);
    } else if (part.variable == "bin") {
      // Not the whole folder, which may be /usr/bin.
      mount(fs::path(part.value) / "infersweep-engine");
      mount(fs::path(part.value).parent_path() / "lib/infersweep");
    }
  }
}

}  // namespace

void grant_container_access(runners::Launch& launch) {
  bool has_container = false;
  for (const plan::PlannedProcess& process : launch.plan.processes) {
    has_container = has_container || !launch.settings.container_image_for(process.image).empty();
    for (const plan::Text& word : process.argv) {
      mount_what_is_named(word, launch.mounts);
    }
    for (const auto* texts : {&process.environment, &process.files}) {
      for (const auto& named : *texts) {
        mount_what_is_named(named.second, launch.mounts);
      }
    }
  }
  if (!has_container) {
    return;
  }
  const text::HubSettings hub = text::HubSettings::from_environment();
  const fs::path cache = fs::absolute(hub.cache);
  make_folder(cache);
  launch.mounts.push_back({cache, cache});
  launch.inherited["HF_HUB_CACHE"] = cache;
  if (!hub.token.empty()) {
    launch.inherited["HF_TOKEN"] = hub.token;
  }
  for (const char* name : {"HF_ENDPOINT", "HF_HUB_OFFLINE", "http_proxy", "https_proxy", "no_proxy",
                           "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
    if (const auto value = environment_variable(name)) {
      launch.inherited[name] = *value;
    }
  }
}

}  // namespace infersweep::sweep
