#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ingest/client_labels.hpp"
#include "ingest/record.hpp"
#include "platform/files.hpp"

namespace infersweep::ingest {

/// One file to import.
struct Source {
  std::filesystem::path path;
  std::string name;                ///< For messages.
  bool must_hold_results = false;  ///< If the user named it, or it has the name of an aggregate.
  bool is_database = false;
  bool has_aggregate = false;  ///< A client's result in it is stored through an aggregate row.
  GivenLabels labels;
  bool is_from_folder = false;  ///< The user named a folder above it.
};

/// The file at `path`, or those below that folder in a fixed order, never `destination` itself. A
/// pipe is copied into `scratch`, since each source is read twice.
std::vector<Source> find_sources(const std::filesystem::path& path,
                                 const std::filesystem::path& destination,
                                 const TemporaryFolder& scratch);

/// Visits its records. Throws an Error that names the file and the cause.
void read_source(const Source& source, const Visit& visit);

}  // namespace infersweep::ingest
