#pragma once

// GSM8K's two filters and its exact match, as lm-eval applies them in InferenceX's task.

#include <string>
#include <string_view>

namespace infersweep::eval {

struct Mark {
  std::string extracted;  ///< It is "[invalid]" if the reply has nothing of the form.
  bool correct = false;
};

/// Marks the number after the last "#### ". `solution` is the data's whole answer.
Mark mark_strictly(std::string_view reply, std::string_view solution);

/// Marks the last number.
Mark mark_flexibly(std::string_view reply, std::string_view solution);

}  // namespace infersweep::eval
