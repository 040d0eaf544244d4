#pragma once

#include <memory>

#include "gpu/module/driver.hpp"

namespace infersweep::kernels::gpu::vendor {

// These do what Runtime's functions of the same names do. The context must be current, and outlive
// the Comm.
std::string new_group_id();
struct JoinedGroup {
  std::unique_ptr<Comm> comm;

  /// This throws if a collective has failed. Its kernel would then never end.
  std::function<void()> check_for_error;
};

JoinedGroup join_group(const std::string& id, int rank, int ranks, const Context& context,
                       Stream stream);

}  // namespace infersweep::kernels::gpu::vendor
