#include "gpu/module/library_search.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "gpu/module/driver.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

/// Relative folders are left out, since they would load code from wherever the engine was started.
Folders folders_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value == nullptr ? "" : value);
  Folders folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) {
      folders.emplace_back(folder);
    }
  }
  return folders;
}

Folders children_of(const fs::path& folder) {
  std::error_code ignored;
  Folders children(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(children);
  return children;
}

/// Returns the folders that may hold a `lib`. The PATH shows environments that were never
/// activated.
Folders prefixes() {
  Folders all = folders_in(FOR_VENDOR("CUDA_HOME", "ROCM_PATH"));
  all.insert(all.end(), {INFERSWEEP_TOOLKIT, FOR_VENDOR("/usr/local/cuda", "/opt/rocm")});
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    std::ranges::copy(folders_in(variable), std::back_inserter(all));
  }
  for (const fs::path& programs : folders_in("PATH")) {
    all.push_back((programs / "..").lexically_normal());
  }
  for (const fs::path& home : folders_in("HOME")) {
    all.push_back(home / ".local");
  }
  return all;
}

Folders library_folders() {
  Folders folders;
  Folders packages = folders_in("PYTHONPATH");
  for (const fs::path& prefix : prefixes()) {
    folders.insert(folders.end(), {prefix / "lib64", prefix / "lib"});
    for (const fs::path& python : children_of(prefix / "lib")) {
      if (python.filename().string().starts_with("python3")) {
        packages.insert(packages.end(), {python / "site-packages", python / "dist-packages"});
      }
    }
  }
  for (const fs::path& folder : packages) {
    for (const fs::path& package : children_of(folder / "nvidia")) {
      folders.push_back(package / "lib");
    }
  }
  return folders;
}

}  // namespace

std::vector<std::string> places_of_library(const std::vector<std::string>& files) {
  const Folders folders = library_folders();
  std::vector<std::string> places;
  for (const std::string& file : files) {
    places.push_back(file);
    for (const fs::path& folder : folders) {
      if (std::error_code ignored; fs::exists(folder / file, ignored)) {
        places.push_back(folder / file);
      }
    }
  }
  return places;
}

}  // namespace infersweep::kernels::gpu::vendor
