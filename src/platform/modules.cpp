#include "platform/modules.hpp"

#include <fmt/core.h>

#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep {

fs::path module_path(std::string_view name) {
  return program_folder().parent_path() / fmt::format("lib/infersweep/libinfersweep-{}.so", name);
}

std::vector<std::string> installed_back_ends() {
  std::vector<std::string> names = {"cpu"};
  for (const char* name : {"cuda", "hip", "mpi"}) {
    if (is_file(module_path(name))) {
      names.emplace_back(name);
    }
  }
  return names;
}

}  // namespace infersweep
