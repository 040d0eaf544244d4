#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "platform/descriptor.hpp"

namespace infersweep {

namespace fs = std::filesystem;

/// An open file. Every failure is an Error that names the path.
class File {
 public:
  enum class Mode { read, append, replace };

  File(fs::path path, Mode mode);

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return *descriptor_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Reads exactly `count` bytes.
  void read_at(std::uint64_t offset, void* destination, std::size_t count) const;
  void write(std::string_view bytes) const;
  void truncate() const;
  void sync() const;

  /// Takes an advisory lock, shared with other processes, that lasts until the file is closed.
  [[nodiscard]] bool try_lock() const;

 private:
  fs::path path_;
  Descriptor descriptor_;
};

/// A new folder of this user's alone, which is removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const std::string& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// Returns the earliest possible time for a file that is gone.
fs::file_time_type last_written(const fs::path& path);

/// Removes a file, or a folder with its contents, as far as it can.
void remove_quietly(const fs::path& path);

/// Throws, naming the limit, for a regular file of more than `limit` bytes.
void check_file_size(const fs::path& path, std::size_t limit);

/// Reads a whole file or pipe, refusing one of more than `limit` bytes.
std::string read_file(const fs::path& path, std::size_t limit);

/// Returns the start of a file or pipe: all of it, or else a little more than `limit` bytes.
std::string read_head(const fs::path& path, std::size_t limit);

/// Returns the last `limit` bytes of a file, or "" if it does not exist.
std::string read_tail(const fs::path& path, std::size_t limit);

/// Replaces a file in one step, so that a reader sees either the old bytes or the new.
void write_file(const fs::path& path, std::string_view bytes);

/// Makes the file's folder, and throws if write_file would fail. It leaves the file as it is.
void check_writable(const fs::path& path);

void make_folder(const fs::path& path);

/// Creates a folder that did not exist: `path`, or else `path`-2, `path`-3 and so on. Returns it.
fs::path make_new_folder(const fs::path& path);

/// Creates a folder that only this user can enter, if it is new and the file system has
/// permissions.
void make_private_folder(const fs::path& path);
bool is_private_folder(const fs::path& path);

/// Returns a folder's entries in sorted order, or none if it cannot be listed.
std::vector<fs::path> list_folder(const fs::path& path);

/// Returns a text that changes whenever the file is written or replaced, even if its time of
/// modification is set back. It is empty if the file cannot be examined.
std::string change_stamp_of(const fs::path& path);

/// These also return false when the path cannot be examined.
bool is_folder(const fs::path& path);
bool is_file(const fs::path& path);
bool is_writable(const fs::path& path);
bool is_executable(const fs::path& path);

/// Matches a name against a shell's pattern of '*', '?' and brackets. A backslash is no escape.
bool matches_wildcards(const std::string& pattern, const std::string& name);

/// Removes the terminal's codes for colour and style, and keeps everything else.
std::string without_colours(std::string_view text);

/// Returns the last `limit` bytes of another program's log as plain, valid UTF-8. SGLang's router
/// and vLLM's colour their lines even when they write to a file.
std::string read_log_tail(const std::filesystem::path& path, std::size_t limit);

}  // namespace infersweep
