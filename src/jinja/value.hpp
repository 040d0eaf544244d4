#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace infersweep::jinja {

/// The Python types that a template can meet.
enum class Kind : std::uint8_t {
  undefined,
  none,
  boolean,
  integer,
  big_integer,  ///< It came from JSON and exceeds 64 bits, so it can only be written.
  real,
  string,
  list,
  tuple,
  range,
  view,       ///< A dictionary's keys, values or items.
  generator,  ///< A filter such as `map` made it. It has no length and can be read only once.
  dict,
  name_space,
  loop,
  macro,
  function,  ///< A global function, or a method with its object.
};

class Dict;
class Value;
using Items = std::vector<Value>;

/// A Python value. Copies share their contents, which never change unless a template made them.
/// Several threads may therefore render with the same arguments at once.
class Value {
 public:
  /// Makes an undefined value.
  Value() = default;

  /// Makes a value whose contents are `payload`, which nest `depth` levels deep.
  Value(Kind kind, std::shared_ptr<void> payload, int depth = 0);

  static Value none() { return {Kind::none, nullptr}; }
  static Value boolean(bool truth);
  static Value integer(std::int64_t number);
  static Value real(double number);

  /// `text` must be valid UTF-8.
  static Value string(std::string text);
  static Value list(Items items);
  static Value dict(const std::vector<std::pair<std::string, Value>>& members);

  /// Parses JSON as Python does, which keeps the order of keys. `source` names it in messages.
  static Value from_json(std::string_view text, std::string_view source);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] bool is_defined() const { return kind_ != Kind::undefined; }

  /// Returns whether it is neither undefined nor none.
  [[nodiscard]] bool is_present() const { return is_defined() && kind_ != Kind::none; }

  /// As in Python, a boolean counts as a whole number.
  [[nodiscard]] bool is_whole() const { return is(Kind::boolean) || is(Kind::integer); }
  [[nodiscard]] bool is_number() const { return is_whole() || is(Kind::real); }
  [[nodiscard]] bool has_items() const { return kind_ >= Kind::list && kind_ <= Kind::generator; }
  [[nodiscard]] bool is_true() const;
  [[nodiscard]] int depth() const { return depth_; }

  /// These throw an Error for a value of another kind.
  [[nodiscard]] std::int64_t whole() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const Items& items() const;
  [[nodiscard]] const Dict& members() const;

  /// Returns a dictionary's member, which is undefined if there is none.
  [[nodiscard]] Value operator[](std::string_view key) const;

  /// Returns the contents. payloads.hpp gives their type for each kind.
  template <class Payload>
  [[nodiscard]] Payload& as() const {
    return *static_cast<Payload*>(payload_.get());
  }
  [[nodiscard]] const void* address() const { return payload_.get(); }

  /// Returns words for a message, such as "a list".
  [[nodiscard]] std::string_view description() const;

  /// Throws an Error that says why this is undefined, or else that it is not `what`.
  [[noreturn]] void expected(std::string_view what) const;

 private:
  Kind kind_ = Kind::undefined;
  int depth_ = 0;
  std::int64_t bits_ = 0;
  std::shared_ptr<void> payload_;
};

using Variables = std::vector<std::pair<std::string, Value>>;

}  // namespace infersweep::jinja
