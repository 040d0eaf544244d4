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

  void remove_column(std::string_view title);

  /// Removes the column if none of its cells has more than "-".
  void remove_if_blank(std::string_view title);
};

/// A table with notes under it. A note that is there twice is shown once.
struct Sheet {
  Table table;
  std::vector<std::string> notes;
};

std::string render_text(const Table& table);
std::string render_text(const Sheet& sheet);
std::string render_markdown(const Table& table);
std::string render_markdown(const Sheet& sheet);

/// Follows RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string render_csv(const Table& table);

std::string escape_markdown(const std::string& text);

std::string markdown_block(const std::string& text, std::string_view language);

}  // namespace infersweep::results
