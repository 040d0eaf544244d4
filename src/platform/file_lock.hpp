#pragma once

#include <filesystem>
#include <optional>

#include "platform/descriptor.hpp"

namespace infersweep {

/// An advisory lock that any user can take. It ends with this object or its process.
class FileLock {
 public:
  enum class Kind { exclusive, shared };

  /// Returns nothing if anybody holds the lock, even this process. A missing file is created.
  static std::optional<FileLock> try_to_take(const std::filesystem::path& path,
                                             Kind kind = Kind::exclusive);

  /// A child that keeps it open holds the lock too.
  [[nodiscard]] int descriptor() const { return *descriptor_; }

 private:
  explicit FileLock(int descriptor) : descriptor_(descriptor) {}

  Descriptor descriptor_;
};

}  // namespace infersweep
