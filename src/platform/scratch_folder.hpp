#pragma once

#include <filesystem>

namespace infersweep {

/// Creates a folder that only this user can enter, and removes it with whatever other programs have
/// put there. An empty path means no folder.
class ScratchFolder {
 public:
  /// Throws if the path exists.
  explicit ScratchFolder(std::filesystem::path path);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

 private:
  std::filesystem::path path_;
};

}  // namespace infersweep
