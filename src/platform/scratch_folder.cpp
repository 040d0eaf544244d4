#include "platform/scratch_folder.hpp"

#include <sys/stat.h>

#include "core/error.hpp"
#include "platform/files.hpp"

namespace infersweep {

ScratchFolder::ScratchFolder(fs::path path) : path_(std::move(path)) {
  if (!path_.empty() && mkdir(path_.c_str(), S_IRWXU) != 0) {
    fail_with_errno("cannot create", path_.string());
  }
}

ScratchFolder::~ScratchFolder() {
  // An overlay file system leaves folders that their owner may not read.
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path_, error), end; entry != end;
       entry.increment(error)) {
    if (fs::is_directory(entry->symlink_status(error))) {
      fs::permissions(entry->path(), fs::perms::owner_all, error);
    }
  }
  fs::remove_all(path_, error);
}

}  // namespace infersweep
