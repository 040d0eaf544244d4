#pragma once

#include <span>

#include "kernels/views.hpp"

namespace infersweep::kernels::reference {

SampleResult sample_row(std::span<const float> logits, const SampleRequest& request,
                        const TokenSetWord* seen, std::span<const LogitEdit> edits);

}  // namespace infersweep::kernels::reference
