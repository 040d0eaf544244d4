#pragma once

// Result rows come by the hundred thousand, so they are read and written without a tree.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// The members of one JSON object. A null member counts as absent. Errors name the member, and
/// leave the file to the caller.
class Fields {
 public:
  enum class Kind { null, boolean, number, string, array, object };

  struct Field {
    std::string_view key;
    Kind kind = Kind::null;
    double number = 0;  ///< A boolean's value is stored here too.
    std::string_view string;
  };

  explicit Fields(std::string_view json);
  Fields(Fields&& other) noexcept;
  ~Fields();

  [[nodiscard]] const std::vector<Field>& all() const { return fields_; }
  [[nodiscard]] const Field* find(std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }

  /// `field` is one of all().
  [[nodiscard]] std::string json_of(const Field& field) const;

  /// Returns the JSON of a member that is an object, or else "".
  [[nodiscard]] std::string object(std::string_view key) const;

  /// Returns a member's text. Throws if it is absent or blank.
  [[nodiscard]] std::string_view name(std::string_view key) const;
  [[nodiscard]] std::string_view text_or(std::string_view key, std::string_view fallback) const;

  /// Returns a member's number, or nothing if it is absent. Throws if it is negative.
  [[nodiscard]] std::optional<double> amount(std::string_view key) const;

  // These also take the value as text, as shell scripts write it.
  [[nodiscard]] int whole(std::string_view key, int lowest) const;
  [[nodiscard]] int whole_or(std::string_view key, int fallback, int lowest) const;
  [[nodiscard]] bool boolean_or(std::string_view key, bool fallback) const;

  /// Throws "'key' must be `what`, not ...".
  [[noreturn]] void expected(std::string_view key, std::string_view what) const;

 private:
  struct Document;

  std::unique_ptr<Document> document_;
  std::vector<Field> fields_;  ///< These point into the document.
};

class ObjectWriter {
 public:
  void add_json(std::string_view key, std::string_view json);
  void add_text(std::string_view key, std::string_view text);
  void add_whole(std::string_view key, std::int64_t number);
  void add_boolean(std::string_view key, bool value);

  [[nodiscard]] std::string json() const { return "{" + members_ + "}"; }

 private:
  void append_quoted(std::string_view text);

  std::string members_;
};

}  // namespace infersweep
