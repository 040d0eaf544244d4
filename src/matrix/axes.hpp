#pragma once

#include <vector>

#include "yaml/problems.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::matrix {

inline constexpr std::size_t max_axis_values = 256;
inline constexpr std::size_t max_combinations = 10'000;
inline constexpr std::size_t max_axis_rules = 200;

/// Turns the entries of one file into plain ones, as InferenceX would have them written. Their
/// values are still the file's own nodes, so a later problem has the line that the user wrote.
class AxisExpander {
 public:
  /// `root` is the whole file, whose defaults are checked.
  AxisExpander(const YamlNode& root, Problems& problems);

  /// An entry with no axes keeps its key. Returns none if the axes have a problem.
  std::vector<YamlMember> expand(const YamlMember& entry);

 private:
  Problems& problems_;
  const YamlNode& defaults_;
  bool defaults_are_sound_ = true;
  std::size_t values_ = 0;  ///< It counts the values of all the entries made so far.
};

}  // namespace infersweep::matrix
