#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace infersweep {

/// For writing: objects keep their keys in insertion order.
using Json = nlohmann::ordered_json;

/// Serialises with invalid UTF-8 replaced; `indent` -1 gives one line.
std::string to_text(const Json& value, int indent = -1);

/// Prints an array item by item, since the tree of a long one would take ten times its text.
class JsonArrayText {
 public:
  void add(const Json& item);

  /// Indented, and with a final newline.
  std::string finish();

 private:
  std::string text_;
};

/// The text of a JSON file, however an editor saved it. Refuses one that is very large.
std::string read_json_text(const std::filesystem::path& path);

/// For JSON from outside that is passed on with its order. `source` names the text in messages.
Json parse_in_order(std::string_view text, std::string_view source);

/// For reading JSON that comes from outside: a value and where it stands in its document, so that
/// a wrong type or range is an Error that names the file and the field. Keeps its document alive.
/// A missing field and a null are both "absent".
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

  /// A member of this object. Every member of an absent object is absent.
  JsonField operator[](std::string_view key) const;

  /// This field if it is present, otherwise `other`.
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

  /// The elements of an array; an absent one is empty.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] JsonField at(std::size_t index) const;
  [[nodiscard]] std::vector<JsonField> items() const;
  [[nodiscard]] std::vector<int> integers(int lowest, int highest) const;

  /// The keys of an object, sorted; an absent one has none.
  [[nodiscard]] std::vector<std::string> keys() const;

  /// The value as compact JSON.
  [[nodiscard]] std::string text() const;

  /// "<source>: <path> <problem>"
  [[nodiscard]] std::string describe(std::string_view problem) const;

  /// Throws describe(problem).
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  struct Document;

  JsonField(std::shared_ptr<const Document> document, const nlohmann::json* value,
            std::string path);
  [[noreturn]] void expected(std::string_view what) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;  // Null when the field is missing.
  std::string path_;
};

}  // namespace infersweep
