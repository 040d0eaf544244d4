#include "platform/descriptor.hpp"

#include <unistd.h>

namespace infersweep {

Descriptor::~Descriptor() {
  if (is_open()) {
    close(number_);
  }
}

}  // namespace infersweep
