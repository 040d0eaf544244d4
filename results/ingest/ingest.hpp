#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "samples/records.hpp"

namespace infersweep::ingest {

struct Request {
  std::vector<std::filesystem::path> paths;
  std::filesystem::path database;

  /// It has the name, branch, commit and start that the user gave. Each may be empty.
  results::Run run;

  bool keep_going = false;
  std::vector<std::string> labels;  ///< Each is KEY=VALUE, for the results of a client.
};

struct Summary {
  std::vector<std::string> runs;
  std::size_t samples = 0;
  std::size_t evals = 0;
  std::size_t others = 0;  ///< It counts success counts and changelog entries.
  std::size_t known = 0;   ///< The runs had this many records of any kind already.
  std::vector<std::string> warnings;
  std::vector<std::string> bad_files;  ///< Only `keep_going` fills it. Each has its cause.
};

/// Checks every file, and then stores all in one transaction. Throws, having changed nothing, if
/// that fails or, without `keep_going`, if a file is bad.
Summary ingest(const Request& request);

}  // namespace infersweep::ingest
