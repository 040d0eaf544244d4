#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// Collects the mistakes in users' files, so that one pass reports them all.
class Problems {
 public:
  explicit Problems(std::size_t max_shown = 1000) : max_shown_(max_shown) {}

  /// Names the file that later problems are in. A file may be entered again.
  void enter_file(std::string name);

  /// A `line` of 0 stands for the whole file.
  void add(int line, std::string_view message);

  /// Adds a problem whose message already names its file.
  void add_located(std::string message);

  /// Returns "file:line".
  [[nodiscard]] std::string location(int line) const;

  [[nodiscard]] std::size_t count() const { return shown_.size(); }

  /// Returns whether it holds as many as it will show, so that a reader may stop looking.
  [[nodiscard]] bool full() const { return shown_.size() == max_shown_; }

  /// Counts a problem each time that it is met, where count() counts it once.
  [[nodiscard]] std::size_t sightings() const { return sightings_; }

  /// Returns the problems, or some if there are very many, in the order of the files and lines.
  [[nodiscard]] std::vector<std::string> lines() const;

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

  std::size_t max_shown_;
  std::string file_;
  std::vector<std::string> files_;
  int file_number_ = 0;
  std::size_t sightings_ = 0;
  std::set<Problem> shown_;
};

}  // namespace infersweep
