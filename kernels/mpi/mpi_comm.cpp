#include "mpi/mpi_comm.hpp"

#include "core/error.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/shared_library.hpp"

namespace infersweep::kernels::mpi {
namespace {

using Join = Comm* (*)();

Join load_module() {
  const fs::path path = module_path("mpi");
  if (!is_file(path)) {
    fail("several ranks on CPUs need MPI, and there is no module at {}; scripts/build makes one",
         path.string());
  }
  try {
    return SharedLibrary({path.string()}).require<Join>("infersweep_join_mpi_job_2");
  } catch (const std::runtime_error& error) {
    fail("several ranks on CPUs need MPI, whose module cannot be loaded: {}", error.what());
  }
}

}  // namespace

void require_module() {
  load_module();
}

std::unique_ptr<Comm> join_job() {
  return std::unique_ptr<Comm>(load_module()());
}

}  // namespace infersweep::kernels::mpi
