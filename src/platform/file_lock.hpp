#pragma once

#include <filesystem>
#include <optional>

namespace infersweep {

/// An advisory lock that any user can take. It ends with this object or its process.
class FileLock {
 public:
  enum class Kind { exclusive, shared };

  /// Returns nothing if anybody holds the lock, even this process. A missing file is created.
  static std::optional<FileLock> try_to_take(const std::filesystem::path& path,
                                             Kind kind = Kind::exclusive);

  FileLock(FileLock&& other) noexcept;
  FileLock& operator=(FileLock&& other) noexcept;
  ~FileLock();

  /// A child that keeps it open holds the lock too.
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  explicit FileLock(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace infersweep
