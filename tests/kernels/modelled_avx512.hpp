#pragma once

#include "cpu/kernel_set.hpp"

namespace infersweep::testing {

/// The AVX-512 kernels with each instruction replaced by a scalar model of it, after Intel's
/// manual. Slow, but it checks that path's tiles and layouts on a processor that lacks it.
kernels::cpu::KernelSet modelled_avx512_kernels();

}  // namespace infersweep::testing
