#include "store/database_file.hpp"

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "store/tables.hpp"

namespace infersweep::results {
namespace {

using sqlite::Database;

/// A reader of a larger file meets damage only in the pages that it needs.
constexpr std::int64_t most_bytes_checked_to_read = 32 * mebibyte;

void check_soundness(const Database& database) {
  sqlite::Statement check(database, "PRAGMA quick_check(1)");
  if (check.step() && check.text(0) != "ok") {
    fail("the database {} is damaged: {}", database.name(), printable(last_line(check.text(0))));
  }
}

}  // namespace

Database open_for_writing(const fs::path& path) {
  make_folder(fs::absolute(path).parent_path());
  Database database(path, true);
  if (checked_schema_version(database) > 0) {
    check_soundness(database);
  }
  database.allow_checkpoint_on_close();
  create_tables(database);
  return database;
}

Database open_for_reading(const fs::path& path) {
  if (!is_file(path)) {
    fail("there is no database at {}", path.string());
  }
  Database database(path, false);
  database.execute("BEGIN");
  if (checked_schema_version(database) == 0) {
    fail("the database {} is empty", path.string());
  }
  const auto bytes = database.query_integer(
      "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
  if (bytes <= most_bytes_checked_to_read) {
    check_soundness(database);
  }
  database.allow_checkpoint_on_close();
  return database;
}

bool is_sqlite_file(const fs::path& path) {
  constexpr std::string_view signature = "SQLite format 3";
  return read_head(path, signature.size()).starts_with(signature);
}

}  // namespace infersweep::results
