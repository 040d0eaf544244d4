#pragma once

#include <map>
#include <string>

#include "launchers/launch.hpp"
#include "platform/files.hpp"

namespace infersweep::launchers {

/// Puts names in place of the sandbox's paths, and gathers the files that a launch must take along.
class Paths {
 public:
  /// `model` is the row's. The recording must outlive this object.
  Paths(const Recording& recording, fs::path checkout, std::string model);

  /// Returns the value as a template. A file that it names goes into `files`. `written` has those
  /// that the script had made by then. Throws NotCarried for a path that cannot be taken along.
  std::string named(const std::string& value, const Call& call, const Call& written);

  /// Returns the text as a template, with names for the folders of models and of the workspace,
  /// and for the files in `written`.
  std::string named_within(const std::string& text, const Call& written);

  [[nodiscard]] bool mentions_weights(const std::string& text) const;

  /// It has the contents, as they were, by the names that they get in the launch's folder.
  std::map<std::string, std::string> files;

  std::set<std::string> read_from_checkout;

 private:
  std::string take_along(const std::string& path, const std::string& contents, const Call& call);

  fs::path checkout_;
  std::string model_;

  /// It maps each folder of weights to a template, with the longest folder first.
  std::map<std::string, std::string, std::greater<>> weights_;
};

}  // namespace infersweep::launchers
