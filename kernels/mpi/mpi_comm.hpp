#pragma once

#include <memory>

#include "kernels/comm.hpp"

namespace infersweep::kernels::mpi {

/// Loads the module without starting MPI. Throws an Error that says how to get it.
void require_module();

/// Returns collectives on host memory among all ranks of this process's MPI job. It may be made
/// only once, and only its maker's thread may use it.
std::unique_ptr<Comm> join_job();

}  // namespace infersweep::kernels::mpi
