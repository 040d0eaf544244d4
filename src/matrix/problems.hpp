#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep::matrix {

/// Collects the mistakes in users' files, so that one pass reports them all.
class Problems {
 public:
  static constexpr std::size_t max_shown = 100;

  /// Names the file that later problems are in.
  void enter_file(std::string name);

  /// A `line` of 0 stands for the whole file.
  void add(int line, std::string_view message);

  /// A problem whose message already names its file.
  void add_located(std::string message);

  /// "file:line"
  [[nodiscard]] std::string location(int line) const;

  [[nodiscard]] std::size_t count() const { return count_; }

  /// Throws an Error that lists them, one a line, in the order of the files and their lines.
  void throw_if_any() const;

 private:
  struct Problem {
    int file_number;
    int line;
    std::string text;

    bool operator<(const Problem& other) const;
  };

  void keep(int line, std::string text);

  std::string file_;
  int file_number_ = 0;
  std::set<Problem> shown_;
  std::size_t count_ = 0;
};

}  // namespace infersweep::matrix
