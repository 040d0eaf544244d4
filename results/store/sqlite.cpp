#include "store/sqlite.hpp"

#include <sqlite3.h>

#include "core/error.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::results::sqlite {
namespace {

constexpr int busy_timeout_seconds = 300;

int bind_value(sqlite3_stmt* statement, int index, const Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, index, *integer);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, index, *real);
  }
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    // A null pointer would bind NULL.
    return sqlite3_bind_text64(statement, index, text->empty() ? "" : text->data(), text->size(),
                               SQLITE_TRANSIENT, SQLITE_UTF8);
  }
  return sqlite3_bind_null(statement, index);
}

bool has_log(const fs::path& path) {
  std::error_code absent;
  return fs::file_size(path.string() + "-wal", absent) > 0 && !absent;
}

/// An absolute path cannot be taken for ":memory:" or a URI. In a folder where no index of the log
/// can be made, SQLite reads a database only on the promise that it does not change.
std::string location_of(const fs::path& path, bool create) {
  const fs::path absolute = fs::absolute(path);
  if (create || has_log(path) || is_writable(absolute.parent_path())) {
    return absolute;
  }
  std::string uri = "file://";
  for (const char letter : absolute.string()) {
    uri += letter == '/' ? "/" : fmt::format("%{:02x}", static_cast<unsigned char>(letter));
  }
  return uri + "?immutable=1";
}

}  // namespace

void Database::Closer::operator()(sqlite3* handle) const {
  sqlite3_close(handle);
}

Database::Database(std::string name, const std::string& location, int flags)
    : name_(std::move(name)) {
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(location.c_str(), &handle,
                                     flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (result != SQLITE_OK) {
    fail_with_last_error();
  }
  sqlite3_busy_timeout(handle, busy_timeout_seconds * 1000);
  execute("PRAGMA foreign_keys = ON");
}

Database::Database(const fs::path& path, bool create)
    : Database(path.string(), location_of(path, create),
               SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0)) {
  sqlite3_db_config(handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log(path) ? 1 : 0, nullptr);
}

void Database::allow_checkpoint_on_close() const {
  sqlite3_db_config(handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

bool Database::change(const char* sql, const std::vector<Value>& parameters) const {
  Statement(*this, sql).bind(parameters).step();
  return sqlite3_changes(handle()) > 0;
}

void Database::execute(const std::string& sql) const {
  if (sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    fail_with_last_error();
  }
}

std::optional<std::int64_t> Database::query_integer(const char* sql,
                                                    const std::vector<Value>& parameters) const {
  Statement statement(*this, sql);
  return statement.bind(parameters).step() ? std::optional(statement.integer(0)) : std::nullopt;
}

std::int64_t Database::last_row_id() const {
  return sqlite3_last_insert_rowid(handle());
}

void Database::use_write_ahead_log() const {
  // When two connections switch at once, SQLite fails one of them without waiting.
  const double deadline = monotonic_seconds() + busy_timeout_seconds;
  while (sqlite3_exec(handle(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr) !=
         SQLITE_OK) {
    if (sqlite3_errcode(handle()) != SQLITE_BUSY || monotonic_seconds() > deadline) {
      fail_with_last_error();
    }
    sleep_seconds(0.01);
  }
}

void Database::fail_with_last_error() const {
  const int code = sqlite3_errcode(handle());
  const int cause = code == SQLITE_IOERR ? sqlite3_system_errno(handle()) : 0;
  fail("the database {}{}: {}{}", name_, code == SQLITE_CORRUPT ? " is damaged" : "",
       sqlite3_errmsg(handle()),
       cause == 0 ? "" : " (" + std::generic_category().message(cause) + ")");
}

void Statement::Finaliser::operator()(sqlite3_stmt* handle) const {
  sqlite3_finalize(handle);
}

Statement::Statement(const Database& database, const char* sql) : database_(database) {
  sqlite3_stmt* handle = nullptr;
  if (sqlite3_prepare_v2(database.handle(), sql, -1, &handle, nullptr) != SQLITE_OK) {
    database.fail_with_last_error();
  }
  handle_.reset(handle);
}

Statement& Statement::bind(const std::vector<Value>& parameters) {
  reset();
  int index = 0;
  for (const Value& value : parameters) {
    if (bind_value(handle_.get(), ++index, value) != SQLITE_OK) {
      database_.fail_with_last_error();
    }
  }
  return *this;
}

void Statement::reset() {
  sqlite3_reset(handle_.get());
}

bool Statement::step() {
  const int result = sqlite3_step(handle_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) {
    database_.fail_with_last_error();
  }
  return result == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

double Statement::real(int column) const {
  return sqlite3_column_double(handle_.get(), column);
}

std::optional<double> Statement::optional_real(int column) const {
  const bool is_null = sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
  return is_null ? std::nullopt : std::optional(real(column));
}

std::string Statement::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  const auto size = static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column));
  return bytes == nullptr ? std::string() : std::string(bytes, size);
}

Transaction::Transaction(const Database& database) : database_(database) {
  database.execute("BEGIN IMMEDIATE");
}

Transaction::~Transaction() {
  if (open_) {
    sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

void Transaction::commit() {
  database_.execute("COMMIT");
  open_ = false;
}

}  // namespace infersweep::results::sqlite
