#include "gpu/device/kernels.cu"  // NOLINT(bugprone-suspicious-include)
