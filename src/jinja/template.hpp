#pragma once

#include <ctime>
#include <string>
#include <string_view>

#include "jinja/budget.hpp"
#include "jinja/syntax.hpp"

namespace infersweep::jinja {

/// A Jinja template in the environment that `transformers` gives chat templates. It can read
/// nothing but what `render` is given. Every Error begins with the template's name and a line.
class Template {
 public:
  Template(std::string_view source, std::string name);

  /// `now` is the time that `strftime_now` writes. Several threads may call this at once.
  [[nodiscard]] std::string render(const Variables& variables, const std::tm& now,
                                   const Limits& limits = {}) const;

  [[nodiscard]] const Node& root() const { return root_; }

 private:
  std::string name_;
  Node root_;
};

}  // namespace infersweep::jinja
