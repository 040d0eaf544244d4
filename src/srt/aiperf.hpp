#pragma once

// Settings of AIPerf, InferenceX's replay client, as options of our load.

#include <functional>
#include <string>

#include "job/load_options.hpp"

namespace infersweep::srt {

/// AIPerf takes further members of a request as words of the form name:value. Returns them as JSON.
std::string extra_body_of(const std::string& inputs);

/// Returns the headers in which AIPerf sends a session's id. `variable` gives the value of one of
/// its environment variables, or "".
OptionValues session_headers_of(const std::function<std::string(const std::string&)>& variable);

}  // namespace infersweep::srt
