#include "core/version.hpp"

#include "source_commit.hpp"

namespace infersweep {

const char* version() {
  return INFERSWEEP_VERSION;
}

const char* source_commit() {
  return INFERSWEEP_COMMIT;
}

}  // namespace infersweep
