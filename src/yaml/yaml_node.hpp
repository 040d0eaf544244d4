#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

struct YamlNode;

/// Nodes are shared, since an alias is the very node that it names.
using YamlPointer = std::shared_ptr<const YamlNode>;

struct YamlMember {
  std::string key;
  int line = 0;  ///< It is the line of the key.
  YamlPointer value;
};

/// A YAML value that remembers its line. Scalars stay text until a schema says what they are, so
/// that `no` can be a name and `010` is ten.
struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  int line = 0;
  bool quoted = false;
  int extent = 1;  ///< It counts the values in it, itself included, with aliases written out.
  std::string text;
  std::vector<YamlPointer> items;
  std::vector<YamlMember> members;  ///< They are in the document's order, with merge keys applied.

  [[nodiscard]] bool present() const { return kind != Kind::null; }

  [[nodiscard]] const YamlMember* find(std::string_view key) const;

  /// Returns a null node if there is no such member.
  const YamlNode& operator[](std::string_view key) const;

  /// Returns the line of a member's key, or of this node if it has no such member.
  [[nodiscard]] int line_of(std::string_view key) const;

  /// These return nothing if the value is not of that kind.
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::optional<bool> boolean() const;

  /// Returns the texts of a list's items, or a single value's own.
  [[nodiscard]] std::vector<std::string> texts() const;

  /// Returns words for messages, such as "a list" or "'abc'".
  [[nodiscard]] std::string describe() const;
};

std::vector<YamlPointer> items_or_itself(const YamlPointer& value);

}  // namespace infersweep
