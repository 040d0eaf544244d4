#pragma once

#include <string>
#include <vector>

namespace infersweep::results {

struct Column {
  std::string title;

  /// Its cells are numbers that we formatted. They are set flush right, and need no escaping.
  bool numeric = false;
};

/// Cells may hold any text: each rendering keeps it from being taken for anything else.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
};

std::string render_text(const Table& table);
std::string render_markdown(const Table& table);

/// RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string render_csv(const Table& table);

/// One line of Markdown that shows as `text`.
std::string escape_markdown(const std::string& text);

}  // namespace infersweep::results
