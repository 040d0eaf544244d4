#pragma once

#include <memory>
#include <string>
#include <vector>

#include "power/recorder.hpp"
#include "runners/launch/deployment.hpp"

namespace infersweep::runners {

/// Records a deployment's devices on all its nodes, on this machine's clock. An engine on one node
/// may say by `pci_addresses` which GPUs it really took. The deployment must outlive the result.
std::unique_ptr<power::Meter> meter_for(const Deployment& deployment, const std::string& device,
                                        const std::vector<std::string>& pci_addresses);

}  // namespace infersweep::runners
