#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace infersweep::results::sqlite {

using Value = std::variant<std::nullptr_t, std::int64_t, double, std::string_view>;

/// A connection. Every failure is an Error that names the file.
class Database {
 public:
  Database(const std::filesystem::path& path, bool create);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }

  void execute(const std::string& sql) const;

  /// Returns the first column of the first row, if there is a row.
  [[nodiscard]] std::optional<std::int64_t> query_integer(
      const char* sql, const std::vector<Value>& parameters = {}) const;

  /// Runs one statement that writes. Returns whether it changed a row.
  bool change(const char* sql, const std::vector<Value>& parameters) const;

  [[nodiscard]] std::int64_t last_row_id() const;

  /// Until this call, a killed writer's log is not moved into the file, which may be refused.
  void allow_checkpoint_on_close() const;

  /// Switches to write-ahead logging, with which readers and a writer do not block each other.
  void use_write_ahead_log() const;

  [[noreturn]] void fail_with_last_error() const;

 private:
  struct Closer {
    void operator()(sqlite3* handle) const;
  };

  Database(std::string name, const std::string& location, int flags);

  std::string name_;
  std::unique_ptr<sqlite3, Closer> handle_;
};

class Statement {
 public:
  Statement(const Database& database, const char* sql);

  /// Starts the statement afresh with these parameters, which are copied.
  Statement& bind(const std::vector<Value>& parameters);

  /// Advances, and returns whether there is a row to read.
  bool step();

  void reset();

  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] double real(int column) const;
  [[nodiscard]] std::optional<double> optional_real(int column) const;
  [[nodiscard]] std::string text(int column) const;

 private:
  struct Finaliser {
    void operator()(sqlite3_stmt* handle) const;
  };

  const Database& database_;
  std::unique_ptr<sqlite3_stmt, Finaliser> handle_;
};

/// Holds the write lock from the start, and rolls back unless committed.
class Transaction {
 public:
  explicit Transaction(const Database& database);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  const Database& database_;
  bool open_ = true;
};

}  // namespace infersweep::results::sqlite
