#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "jinja/value.hpp"

namespace infersweep::jinja {

/// The comment on each kind of node lists its children.
enum class Syntax : std::uint8_t {
  constant,     ///< It has none, but a value.
  variable,     ///< It has none, but a name. An empty one stands for a captured block's text.
  list,         ///< items...
  tuple,        ///< items...
  dict,         ///< key, value, key, value...
  attribute,    ///< object; it has a name.
  subscript,    ///< object, key
  slice,        ///< object, start, stop, step
  call,         ///< function, arguments...
  filter,       ///< input, arguments...; it has a name.
  test,         ///< input, arguments...; it has a name.
  keyword,      ///< value; it is an argument with a name, or a parameter with a default.
  unpacking,    ///< value; it is an argument after its name, which is "*" or "**".
  sign,         ///< operand; its name is "+" or "-".
  negation,     ///< operand
  binary,       ///< left, right; its name is the operator.
  comparison,   ///< first, keywords...; each keyword's name is an operator.
  conjunction,  ///< left, right
  disjunction,  ///< left, right
  choice,       ///< value, condition, and perhaps the other value

  block,       ///< statements...
  output,      ///< value
  branches,    ///< condition, block, condition, block...
  loop,        ///< target, items, condition, block, block for `else`
  assignment,  ///< target, value
  capture,     ///< block, value, and perhaps a target; without one the value is written.
  macro,       ///< block, parameters...; it has a name.
  scope,       ///< block, assignments...
  leave_loop,
  next_item,
};

struct Node {
  Syntax syntax = Syntax::block;
  int line = 0;
  std::string name;
  Value value;
  std::vector<Node> children;
  int height = 0;
};

/// An Error whose message begins with a line of the template.
class LineError : public Error {
 public:
  LineError(int line, std::string_view problem)
      : Error(fmt::format("line {}: {}", line, problem)) {}
};

}  // namespace infersweep::jinja
