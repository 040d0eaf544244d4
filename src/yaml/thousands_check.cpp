#include "yaml/thousands_check.hpp"

#include <fmt/core.h>

#include "core/strings.hpp"

namespace infersweep {

void ThousandsCheck::add_item(const YamlEvent& scalar) {
  const std::string_view text = scalar.text;
  const bool is_group = !scalar.quoted && !text.empty() && text.size() <= 3 &&
                        text.find_first_not_of("0123456789") == std::string_view::npos;
  if (scalar.start != previous_end_ + 1) {
    has_spaced_comma_ = has_spaced_comma_ || previous_end_ > 0;
  } else if (previous_.empty() || !is_group || text.size() < 3) {
    has_other_tight_comma_ = true;
  } else if (!is_certain_) {
    suspect_ = fmt::format("{},{}", previous_, text);
    suspect_line_ = scalar.line;
    is_certain_ = text.starts_with('0');
  }
  previous_ = is_group ? text : "";
  previous_end_ = scalar.end;
}

void ThousandsCheck::report(Problems& problems) const {
  if (is_certain_ || (!suspect_.empty() && has_spaced_comma_ && !has_other_tight_comma_)) {
    problems.add(suspect_line_,
                 fmt::format("in a list, {} is two numbers; write {} for one, or put a space after "
                             "the comma for two",
                             suspect_, replace_all(suspect_, ",", "")));
  }
}

}  // namespace infersweep
