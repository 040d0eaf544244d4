#pragma once

#include <cstddef>
#include <string>

#include "yaml/problems.hpp"
#include "yaml/yaml_events.hpp"

namespace infersweep {

/// Finds numbers such as 1,024 in one list, which YAML takes for two items. In [64,128] they are
/// two, so a comma counts as a thousands separator only if a zero follows it, or if the list's
/// other commas have spaces.
class ThousandsCheck {
 public:
  void add_item(const YamlEvent& scalar);
  void report(Problems& problems) const;

 private:
  std::string previous_;  ///< The last item if it could begin such a number, and otherwise empty.
  std::size_t previous_end_ = 0;
  bool has_spaced_comma_ = false;
  bool has_other_tight_comma_ = false;
  std::string suspect_;
  int suspect_line_ = 0;
  bool is_certain_ = false;
};

}  // namespace infersweep
