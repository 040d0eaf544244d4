#pragma once

// The words in which engines and their libraries report why they failed.

#include <optional>
#include <string_view>

namespace infersweep::sweep {

enum class Cause {
  model_memory,
  some_memory,  ///< It is the model's, unless the call that failed tells otherwise.
  host_memory,  ///< Likewise, but only on a CPU.
  site,
  busy_gpu,
  other  ///< The failure keeps its class.
};

struct Sign {
  const char* words;  ///< In lower case.
  Cause cause;
  const char* remedy = "";
};

struct Finding {
  const Sign* sign;
  std::string_view line;  ///< It points into the logs.
};

/// Returns the first line that reports a known cause, since later errors tend to follow from it.
std::optional<Finding> find_cause(std::string_view logs);

/// Whether a line reports a known cause or a Python exception, at a level that is not mild.
bool reports_error(std::string_view line);

}  // namespace infersweep::sweep
