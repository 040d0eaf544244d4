#include "jinja/template.hpp"

#include "jinja/interpreter.hpp"
#include "jinja/parser.hpp"

namespace infersweep::jinja {

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  try {
    root_ = parse_template(source);
  } catch (const LineError& error) {
    fail("{}, {}", name_, error.what());
  }
}

std::string Template::render(const Variables& variables, const std::tm& now,
                             const Limits& limits) const {
  try {
    return Interpreter(limits, now).render(root_, variables);
  } catch (const LineError& error) {
    fail("{}, {}", name_, error.what());
  }
}

}  // namespace infersweep::jinja
