#include "platform/file_lock.hpp"

#include <cerrno>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/error.hpp"

namespace infersweep {
namespace {

/// In a shared folder Linux refuses O_CREAT on another user's file. NFS locks only a writable one.
int open_for_all(const char* path) {
  constexpr int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  if (const int made = open(path, flags | O_RDWR | O_CREAT | O_EXCL, 0666); made >= 0) {
    fchmod(made, 0666);
    return made;
  }
  if (errno != EEXIST) {
    return -1;
  }
  const int writable = open(path, flags | O_RDWR);
  return writable >= 0 ? writable : open(path, flags | O_RDONLY);
}

}  // namespace

std::optional<FileLock> FileLock::try_to_take(const std::filesystem::path& path, Kind kind) {
  FileLock lock(open_for_all(path.c_str()));
  if (lock.descriptor_.is_open() &&
      flock(*lock.descriptor_, (kind == Kind::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) {
    return lock;
  }
  if (errno != EWOULDBLOCK) {
    fail_with_errno("cannot lock", path.native());
  }
  return std::nullopt;
}

}  // namespace infersweep
