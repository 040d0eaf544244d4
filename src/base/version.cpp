#include "base/version.hpp"

namespace infersweep {

const char* version() {
  return INFERSWEEP_VERSION;
}

}  // namespace infersweep
