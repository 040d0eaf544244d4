#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <simdjson.h>

namespace infersweep::traces {

/// A value of a trace, and its place there for messages. Traces hold hundreds of millions of
/// numbers, which is too many for a JsonField. A null counts as absent.
class TraceField {
 public:
  /// The parser owns the document until it is used again.
  static TraceField parse(std::string_view json, simdjson::dom::parser& parser);

  [[nodiscard]] bool present() const { return value_.has_value(); }
  TraceField operator[](std::string_view key) const;

  // Each of these throws an Error that names the field, if it is absent or of another kind.

  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] double number(double lowest, double highest) const;
  [[nodiscard]] int whole(int lowest, int highest) const;
  [[nodiscard]] std::vector<TraceField> items() const;

  /// Reads a list of 64-bit integers, signed or not. An absent list is empty.
  [[nodiscard]] std::vector<std::uint64_t> ids() const;

  /// Throws unless this is an object whose keys are all among `known`.
  void allow_only(std::initializer_list<std::string_view> known) const;

  [[noreturn]] void reject(std::string_view problem) const;

 private:
  TraceField(std::optional<simdjson::dom::element> value, std::string path);

  template <class Value>
  Value as(std::string_view what) const;
  [[noreturn]] void expected(std::string_view what) const;

  std::optional<simdjson::dom::element> value_;
  std::string path_;
};

}  // namespace infersweep::traces
