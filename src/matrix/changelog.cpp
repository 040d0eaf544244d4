#include "matrix/changelog.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "git/git.hpp"
#include "platform/files.hpp"
#include "yaml/schema.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::matrix {
namespace {

using namespace schema;

constexpr int max_prefill_ep = 1 << 16;

/// One that is not blank, without the white space at its end.
struct Line {
  int number = 0;
  std::string_view text;

  bool operator==(const Line& other) const { return text == other.text; }
};

using Lines = std::vector<Line>;

Lines lines_of(std::string_view text) {
  Lines lines;
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (!trim(line).empty()) {
      lines.push_back({number, line.substr(0, line.find_last_not_of(" \t\r") + 1)});
    }
  }
  return lines;
}

/// The lines of each item of the outer list, without comments.
std::vector<Lines> entries_in(const Lines& lines) {
  std::vector<Lines> entries;
  std::size_t indent = std::string_view::npos;
  for (const Line& line : lines) {
    const std::string_view words = trim(line.text);
    if (words.starts_with('#') || (entries.empty() && words == "---")) {
      continue;
    }
    indent = std::min(indent, line.text.size() - words.size());
    if (entries.empty() || (words.starts_with('-') && line.text.size() - words.size() == indent)) {
      entries.emplace_back();
    }
    entries.back().push_back(line);
  }
  return entries;
}

/// The items of `whole` that are left once those of `part` are taken out in order. Nothing if one
/// of those is not there.
template <class Item>
std::optional<std::vector<Item>> without(const std::vector<Item>& whole,
                                         const std::vector<Item>& part) {
  std::vector<Item> rest;
  auto next = part.begin();
  for (const Item& item : whole) {
    if (next != part.end() && item == *next) {
      ++next;
    } else {
      rest.push_back(item);
    }
  }
  return next == part.end() ? std::optional(rest) : std::nullopt;
}

/// The new text with all but its new entries blanked, so that they keep their lines.
std::string added_text(const std::string& old_text, const std::string& new_text,
                       Problems& problems) {
  const Lines before = lines_of(old_text);
  const Lines after = lines_of(new_text);
  const auto is_equal_or_link = [](const Line& one, const Line& other) {
    return one == other ||
           (trim(one.text).starts_with("pr-link:") && trim(other.text).starts_with("pr-link:"));
  };
  if (std::ranges::equal(before, after, is_equal_or_link)) {
    return "";  // A change that adds nothing may correct links.
  }
  const auto added = without(entries_in(after), entries_in(before));
  if (!without(after, before)) {
    const Line& gone = *std::ranges::mismatch(before, after).in1;
    problems.add(gone.number,
                 fmt::format("a changelog only grows, and this line was removed or changed: {}",
                             printable(trim(gone.text))));
  } else if (!added) {
    problems.add(std::ranges::mismatch(before, after).in2->number,
                 "a changelog only grows, and this line was added to an old entry");
  }
  problems.throw_if_any();
  std::string text;
  int number = 1;
  for (const Lines& entry : *added) {
    for (const Line& line : entry) {
      text.append(line.number - std::exchange(number, line.number), '\n').append(line.text);
    }
  }
  return text;
}

void check_entry(const YamlNode& entry, Problems& problems) {
  const bool has_eval_key = entry["evals-only"].boolean().value_or(false) ||
                            entry["all-evals"].boolean().value_or(false) ||
                            entry["eval-min-prefill-ep"].present();
  if (has_eval_key && entry["append-only"].boolean().value_or(false)) {
    problems.add(entry.line_of("append-only"), "an 'append-only' entry has no evals to choose");
  }
}

ShapePointer changelog_shape() {
  return list_of(
      record("a changelog entry",
             {required("config-keys", list_of(text())), required("description", list_of(scalar())),
              required("pr-link", text()), optional("evals-only", boolean()),
              optional("all-evals", boolean()), optional("append-only", boolean()),
              optional("eval-min-prefill-ep", integer(1, max_prefill_ep)),
              optional("scenario-type", list_of(one_of({"fixed-seq-len", "agentic-coding"})))},
             check_entry));
}

ChangelogEntry read_entry(const YamlNode& node) {
  ChangelogEntry entry{.line = node.line,
                       .config_keys = node["config-keys"].texts(),
                       .description = node["description"].texts(),
                       .link = node["pr-link"].text,
                       .evals_only = node["evals-only"].boolean().value_or(false),
                       .all_evals = node["all-evals"].boolean().value_or(false),
                       .append_only = node["append-only"].boolean().value_or(false),
                       .min_prefill_ep = node["eval-min-prefill-ep"].integer(),
                       .scenario_types = node["scenario-type"].texts()};
  std::ranges::transform(node["config-keys"].items, std::back_inserter(entry.key_lines),
                         &YamlNode::line);
  return entry;
}

}  // namespace

void check_final_newline(const std::string& text, Problems& problems) {
  if (!text.empty() && !text.ends_with('\n')) {
    problems.add(static_cast<int>(std::ranges::count(text, '\n')) + 1,
                 "the file must end in a newline, or the next entry would change this line");
  }
}

Changelog changelog_between(const std::string& file, const std::string& old_bytes,
                            const std::string& new_bytes) {
  Changelog changelog{file};
  if (old_bytes == new_bytes) {
    return changelog;
  }
  Problems problems;
  problems.enter_file(file);
  const std::string new_text = decode_text_file(new_bytes);
  check_final_newline(new_text, problems);
  const std::string added = added_text(decode_text_file(old_bytes), new_text, problems);
  const YamlPointer root = added.empty() ? nullptr : read_yaml_text(added + "\n", problems);
  if (root) {
    check({"the changelog", root->line, root}, *changelog_shape(), problems);
    problems.throw_if_any();
    for (const YamlPointer& item : root->items) {
      changelog.entries.push_back(read_entry(*item));
    }
  }
  problems.throw_if_any();
  return changelog;
}

Changelog read_changelog(const fs::path& file, const std::string& base_commit,
                         const std::optional<std::string>& head_ref) {
  const fs::path repository = fs::absolute(file).parent_path();
  const std::optional<std::string> head =
      head_ref ? git::file_at(git::require_commit(repository, *head_ref), file)
               : read_file(file, max_yaml_bytes);
  if (!head) {
    fail("'{}' has no file {}", printable(*head_ref), file.string());
  }
  return changelog_between(file, git::file_at(base_commit, file).value_or(""), *head);
}

}  // namespace infersweep::matrix
