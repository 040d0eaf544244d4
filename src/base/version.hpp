#pragma once

namespace infersweep {

const char* version();

}  // namespace infersweep
