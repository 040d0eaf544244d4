#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ingest/client_labels.hpp"
#include "ingest/record.hpp"
#include "platform/files.hpp"

namespace infersweep::ingest {

struct Source {
  std::filesystem::path path;
  std::string name;                ///< Messages use this name.
  bool must_hold_results = false;  ///< The user named it, or its name is that of an agg_ file.
  bool is_database = false;
  bool has_result_row = false;  ///< A client's result in it is stored through an agg_ file's row.
  GivenLabels labels;
  bool is_from_folder = false;  ///< The user named a folder above it.
};

/// Returns the file at `path`, or those below that folder in a fixed order, never `destination`
/// itself. A pipe is copied into `scratch`, since each source is read twice.
std::vector<Source> find_sources(const std::filesystem::path& path,
                                 const std::filesystem::path& destination,
                                 const TemporaryFolder& scratch);

/// Visits the source's records. Throws an Error that names the file and the cause.
void read_source(const Source& source, const Visit& visit);

}  // namespace infersweep::ingest
