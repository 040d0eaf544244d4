#include "worker/container_access.hpp"

#include <algorithm>

#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "text/hub_client.hpp"

namespace infersweep::sweep {
namespace {

/// Mounts what a link leads to, where the link will look for it in the container. `inside` is the
/// link's path there. A hub cache's `blobs` folder is mounted whole, since a model has hundreds.
void mount_target_of(const fs::path& link, const fs::path& inside, const fs::path& folder,
                     std::vector<runners::Mount>& mounts) {
  const fs::path hop = fs::read_symlink(link);
  const fs::path source = link.parent_path() / hop;
  const fs::path target = (inside.parent_path() / hop).lexically_normal();
  if (*target.lexically_relative(folder).begin() != "..") {
    return;
  }
  if (target.parent_path().filename() != "blobs") {
    mounts.push_back({fs::canonical(source), target, true});
    return;
  }
  mounts.push_back({fs::canonical(source.parent_path()), target.parent_path(), true});
  if (fs::is_symlink(source)) {
    mount_target_of(source, target, folder, mounts);
  }
}

/// The files of a snapshot in a hub cache are links that lead out of it.
void mount_targets_of_links(const fs::path& folder, std::vector<runners::Mount>& mounts) {
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       entry != end; entry.increment(error)) {
    if (entry->is_symlink(error) && entry->exists(error)) {
      mount_target_of(entry->path(), entry->path(), folder.lexically_normal(), mounts);
    }
  }
}

void mount_what_is_named(const plan::Text& text, std::vector<runners::Mount>& mounts) {
  const auto mount = [&](const fs::path& path) {
    if (path.is_absolute() && (is_folder(path) || is_file(path))) {
      mounts.push_back({path, path, true});
    }
  };
  for (const plan::Text::Part& part : text.parts) {
    if (part.variable == "model-path" || part.variable == "draft-model") {
      mount(part.value);
      if (fs::path(part.value).is_absolute()) {
        mount_targets_of_links(part.value, mounts);
      }
    } else if (part.variable == "bin") {
      // Not the whole folder, which may be /usr/bin.
      mount(fs::path(part.value) / "infersweep-engine");
      mount(fs::path(part.value).parent_path() / "lib/infersweep");
    }
  }
}

bool runs_our_engine(const plan::PlannedProcess& process) {
  return std::ranges::any_of(process.argv, [](const plan::Text& word) {
    return std::ranges::count(word.parts, "bin", &plan::Text::Part::variable) > 0;
  });
}

}  // namespace

void grant_container_access(runners::Launch& launch) {
  const bool has_container =
      std::ranges::any_of(launch.plan.processes, [&](const plan::PlannedProcess& process) {
        return !launch.settings.container_image_for(process.image).empty();
      });
  if (!has_container) {
    return;
  }
  for (const plan::PlannedProcess& process : launch.plan.processes) {
    for (const plan::Text& word : process.argv) {
      mount_what_is_named(word, launch.mounts);
    }
    for (const auto* texts : {&process.environment, &process.files}) {
      for (const auto& named : *texts) {
        mount_what_is_named(named.second, launch.mounts);
      }
    }
  }
  const text::HubSettings hub = text::HubSettings::from_environment();
  const fs::path cache = fs::absolute(hub.cache);
  make_folder(cache);
  launch.mounts.push_back({cache, cache});
  launch.inherited["HF_HUB_CACHE"] = cache;
  // Otherwise each container would measure the engine's kernels anew, and might choose others.
  if (const fs::path measurements = fs::absolute(gpu_cache_folder());
      launch.settings.uses_gpus() && std::ranges::any_of(launch.plan.processes, runs_our_engine)) {
    make_folder(measurements);
    launch.mounts.push_back({measurements, measurements});
    launch.inherited[gpu_cache_variable] = measurements;
  }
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
