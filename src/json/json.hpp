#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace infersweep {

/// A JSON value for writing, whose objects keep their keys in insertion order.
using Json = nlohmann::ordered_json;

/// Serialises with invalid UTF-8 replaced; `indent` -1 gives one line.
std::string to_text(const Json& value, int indent = -1);

/// Parses text that this program has written or checked. The library's parser is slow to compile,
/// so other folders call this.
Json from_text(std::string_view text);

/// Prints an array item by item, since the tree of a long one would take ten times its text.
class JsonArrayText {
 public:
  void add(const Json& item);

  /// Returns the array's text, indented and with a final newline.
  std::string finish();

 private:
  std::string text_;
};

/// Returns the text of a JSON file, however an editor saved it. Refuses one that is very large.
std::string read_json_text(const std::filesystem::path& path);

/// Parses outside JSON and keeps the order of its keys. `source` names the text in messages.
Json parse_in_order(std::string_view text, std::string_view source);

/// A value read from outside JSON, and its place in the document, so that a wrong type or range is
/// an Error that names the file and the field. It keeps its document alive. A missing field and a
/// null are both "absent".
class JsonField {
 public:
  static constexpr int max_depth = 64;

  /// `source` names the text in messages.
  static JsonField parse(std::string_view text, std::string source);
  static JsonField load(const std::filesystem::path& path);

  [[nodiscard]] bool present() const;
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] bool is_object() const;

  /// Returns a member of this object. Every member of an absent object is absent.
  JsonField operator[](std::string_view key) const;

  /// Returns this field if it is present, otherwise `other`.
  [[nodiscard]] JsonField or_else(const JsonField& other) const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  [[nodiscard]] int int32(int lowest, int highest) const;
  [[nodiscard]] double number(double lowest, double highest) const;
  [[nodiscard]] const std::string& string() const;

  [[nodiscard]] bool boolean_or(bool fallback) const;
  [[nodiscard]] int int32_or(int fallback, int lowest, int highest) const;
  [[nodiscard]] double number_or(double fallback, double lowest, double highest) const;
  [[nodiscard]] std::string string_or(std::string_view fallback) const;

  /// These read the elements of an array. An absent array is empty.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] JsonField at(std::size_t index) const;
  [[nodiscard]] std::vector<JsonField> items() const;
  [[nodiscard]] std::vector<int> integers(int lowest, int highest) const;

  /// Returns the keys of an object in sorted order. An absent object has none.
  [[nodiscard]] std::vector<std::string> keys() const;

  /// Returns the value as compact JSON.
  [[nodiscard]] std::string text() const;

  /// Returns the text of the whole document, which still has the keys in their order.
  [[nodiscard]] std::string_view document_text() const;

  /// Returns a string as it is, "" for an absent field, and any other value as compact JSON.
  [[nodiscard]] std::string plain() const;

  /// Does the same for each element of an array, or for a single value. It leaves out nulls.
  [[nodiscard]] std::vector<std::string> plain_items() const;

  /// Returns "<source>: <path> <problem>".
  [[nodiscard]] std::string describe(std::string_view problem) const;

  /// Throws describe(problem).
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  struct Document;

  JsonField(std::shared_ptr<const Document> document, const nlohmann::json* value,
            std::string path);
  [[noreturn]] void expected(std::string_view what) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;  // It is null when the field is missing.
  std::string path_;
};

}  // namespace infersweep
