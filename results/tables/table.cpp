#include "tables/table.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::results {
namespace {

using Row = std::vector<std::string>;

std::string markdown_line(const Row& cells) {
  return "| " + join(cells, " | ") + " |\n";
}

std::string csv_cell(std::string text, bool numeric) {
  const std::string_view content = trim(text);
  if (!numeric && !content.empty() && contains("=+-@", content.substr(0, 1))) {
    text.insert(0, 1, '\'');
  }
  if (text.find_first_of(",;\"\r\n\t") == std::string::npos) {
    return text;
  }
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

std::string note_lines(const Row& notes, std::string (*render)(const std::string&)) {
  std::set<std::string_view> shown;
  std::string lines;
  for (const std::string& note : notes) {
    if (shown.insert(note).second) {
      lines.append(render(note)).append("\n");
    }
  }
  return lines.empty() ? "" : "\n" + lines;
}

}  // namespace

void Table::remove_column(std::string_view title) {
  const auto place = std::ranges::find(columns, title, &Column::title) - columns.begin();
  columns.erase(columns.begin() + place);
  for (Row& row : rows) {
    row.erase(row.begin() + place);
  }
}

void Table::remove_if_blank(std::string_view title) {
  const auto place = std::ranges::find(columns, title, &Column::title) - columns.begin();
  const auto is_blank = [&](const Row& row) { return row[place].empty() || row[place] == "-"; };
  if (std::ranges::all_of(rows, is_blank)) {
    remove_column(title);
  }
}

std::string render_text(const Sheet& sheet) {
  const auto line = [](const std::string& note) { return printable(note, 1000); };
  return render_text(sheet.table) + note_lines(sheet.notes, line);
}

std::string render_markdown(const Sheet& sheet) {
  const auto item = [](const std::string& note) { return "- " + escape_markdown(note); };
  return render_markdown(sheet.table) + note_lines(sheet.notes, item);
}

std::string markdown_block(const std::string& text, std::string_view language) {
  std::string fence = "```";
  while (contains(text, fence)) {
    fence += '`';
  }
  return fmt::format("{0}{1}\n{2}\n{0}\n", fence, language, repair_utf8(text));
}

std::string render_text(const Table& table) {
  std::vector<Row> rows = {to_vector(table.columns, &Column::title)};
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  std::vector<std::size_t> widths(table.columns.size());
  for (Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], display_width(row[column]));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - display_width(row[column]), ' ');
      line += table.columns[column].numeric ? padding + row[column] : row[column] + padding;
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string escape_markdown(const std::string& text) {
  std::string escaped;
  for (const char letter : printable(text, 1000)) {
    if (contains("\\`*_[]<>|~&$#@!", {&letter, 1})) {
      escaped += '\\';
    }
    escaped += letter;
  }
  return escaped;
}

std::string render_markdown(const Table& table) {
  const Row rule = to_vector(table.columns, [](const Column& column) {
    return std::string(column.numeric ? "--:" : "---");
  });
  std::string text = markdown_line(to_vector(table.columns, &Column::title)) + markdown_line(rule);
  for (Row row : table.rows) {
    std::ranges::transform(row, row.begin(), escape_markdown);
    text += markdown_line(row);
  }
  return text;
}

std::string render_csv(const Table& table) {
  const auto line = [&](Row row) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = csv_cell(row[column], table.columns[column].numeric);
    }
    return join(row, ",") + "\r\n";
  };
  // A title may be a key of an imported row.
  Row titles = to_vector(table.columns, &Column::title);
  for (std::string& title : titles) {
    title = csv_cell(title, false);
  }
  std::string text = join(titles, ",") + "\r\n";
  for (const Row& row : table.rows) {
    text += line(row);
  }
  return text;
}

}  // namespace infersweep::results
