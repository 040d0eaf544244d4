#include "platform/files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep {
namespace {

[[noreturn]] void refuse_size(const fs::path& path, std::size_t limit) {
  fail("{} is larger than the limit of {}", path.string(), format_bytes(limit));
}

int open_flags(File::Mode mode) {
  if (mode == File::Mode::read) {
    return O_RDONLY;
  }
  return O_WRONLY | O_CREAT | (mode == File::Mode::append ? O_APPEND : O_TRUNC);
}

}  // namespace

File::File(fs::path path, Mode mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), open_flags(mode) | O_CLOEXEC, 0666)) {
  if (!descriptor_.is_open()) {
    fail_with_errno(mode == Mode::read ? "cannot read" : "cannot write", path_.native());
  }
}

std::uint64_t File::size() const {
  struct stat status{};
  if (fstat(*descriptor_, &status) != 0) {
    fail_with_errno("cannot examine", path_.native());
  }
  return status.st_size;
}

void File::read_at(std::uint64_t offset, void* destination, std::size_t count) const {
  auto* next = static_cast<char*>(destination);
  while (count > 0) {
    const ssize_t received = pread(*descriptor_, next, count, static_cast<off_t>(offset));
    if (received < 0 && errno == EINTR) {
      continue;
    }
    if (received < 0) {
      fail_with_errno("cannot read", path_.native());
    }
    if (received == 0) {
      fail("{} is truncated: it ends at byte {}", path_.string(), offset);
    }
    next += received;
    offset += received;
    count -= received;
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(*descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      fail_with_errno("cannot write", path_.native());
    }
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void File::truncate() const {
  if (ftruncate(*descriptor_, 0) != 0) {
    fail_with_errno("cannot truncate", path_.native());
  }
}

void File::sync() const {
  if (fsync(*descriptor_) != 0) {
    fail_with_errno("cannot write", path_.native());
  }
}

bool File::try_lock() const {
  if (flock(*descriptor_, LOCK_EX | LOCK_NB) == 0) {
    return true;
  }
  if (errno != EWOULDBLOCK) {
    fail_with_errno("cannot lock", path_.native());
  }
  return false;
}

std::string read_head(const fs::path& path, std::size_t limit) {
  const File file(path, File::Mode::read);
  std::string bytes;
  bytes.reserve(std::min<std::uint64_t>(file.size(), limit));
  std::array<char, 65536> piece{};
  while (true) {
    const ssize_t received = read(file.descriptor(), piece.data(), piece.size());
    if (received == 0) {
      return bytes;
    }
    if (received < 0 && errno != EINTR) {
      fail_with_errno("cannot read", path.native());
    }
    bytes.append(piece.data(), std::max<ssize_t>(received, 0));
    if (bytes.size() > limit) {
      return bytes;
    }
  }
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "infersweep-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail_with_errno("cannot create", name);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  remove_quietly(path_);
}

void remove_quietly(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void check_file_size(const fs::path& path, std::size_t limit) {
  if (is_file(path) && fs::file_size(path) > limit) {
    refuse_size(path, limit);
  }
}

std::string read_file(const fs::path& path, std::size_t limit) {
  check_file_size(path, limit);
  std::string bytes = read_head(path, limit);
  if (bytes.size() > limit) {
    refuse_size(path, limit);  // A pipe has no size beforehand.
  }
  return bytes;
}

std::string read_tail(const fs::path& path, std::size_t limit) {
  if (!is_file(path)) {
    return "";
  }
  const File file(path, File::Mode::read);
  const std::uint64_t size = file.size();
  std::string tail(std::min<std::uint64_t>(size, limit), '\0');
  file.read_at(size - tail.size(), tail.data(), tail.size());
  return tail;
}

void write_file(const fs::path& path, std::string_view bytes) {
  // The name may be too long to add to.
  const fs::path temporary =
      path.parent_path() / fmt::format(".{:x}.{}.tmp", stable_hash(path.native()), getpid());
  try {
    File(temporary, File::Mode::replace).write(bytes);
    if (std::rename(temporary.c_str(), path.c_str()) != 0) {
      fail_with_errno("cannot write", path.native());
    }
  } catch (const Error&) {
    unlink(temporary.c_str());
    throw;
  }
}

void check_writable(const fs::path& path) {
  const fs::path folder = fs::absolute(path).parent_path();
  make_folder(folder);
  if (is_folder(path)) {
    fail("cannot write {}: it is a folder", path.string());
  }
  std::string probe = folder / ".infersweep-XXXXXX";
  if (const Descriptor made(mkostemp(probe.data(), O_CLOEXEC)); !made.is_open()) {
    fail_with_errno("cannot write", path.string());
  }
  unlink(probe.c_str());
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) {
    fail("cannot create the folder {}: {}", path.string(), error.message());
  }
}

fs::path make_new_folder(const fs::path& path) {
  make_folder(path.parent_path());
  fs::path candidate = path;
  for (int number = 2; mkdir(candidate.c_str(), 0777) != 0; ++number) {
    if (errno != EEXIST) {
      fail_with_errno("cannot create the folder", candidate.string());
    }
    candidate = fmt::format("{}-{}", path.string(), number);
  }
  return candidate;
}

void make_private_folder(const fs::path& path) {
  make_folder(path.parent_path());
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    fail_with_errno("cannot create the folder", path.string());
  }
}

bool is_private_folder(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

std::vector<fs::path> list_folder(const fs::path& path) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::string change_stamp_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) != 0
             ? ""
             : fmt::format("{} {}.{}", status.st_size, status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec);
}

fs::file_time_type last_written(const fs::path& path) {
  std::error_code is_gone;
  return fs::last_write_time(path, is_gone);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_writable(const fs::path& path) {
  return access(path.c_str(), W_OK) == 0;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_executable(const fs::path& path) {
  return access(path.c_str(), X_OK) == 0;
}

bool matches_wildcards(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t end = text.substr(at).starts_with("\x1b[")
                                ? text.find_first_not_of("0123456789;:", at + 2)
                                : std::string_view::npos;
    if (end != std::string_view::npos && text[end] == 'm') {
      at = end;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

std::string read_log_tail(const std::filesystem::path& path, std::size_t limit) {
  return repair_utf8(without_colours(read_tail(path, limit)));
}

}  // namespace infersweep
