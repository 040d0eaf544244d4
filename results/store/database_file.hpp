#pragma once

// Opening a results database. Both functions throw, having changed nothing, if the file is another
// program's, a newer release's or damaged.

#include <filesystem>

#include "store/sqlite.hpp"

namespace infersweep::results {

/// Makes the file and its folder if they are missing, and gives it its tables.
sqlite::Database open_for_writing(const std::filesystem::path& path);

/// Opens the file as it is at this moment, whatever others write later. Reading changes nothing.
sqlite::Database open_for_reading(const std::filesystem::path& path);

/// Judges by the file's first bytes.
bool is_sqlite_file(const std::filesystem::path& path);

}  // namespace infersweep::results
