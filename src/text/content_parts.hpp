#pragma once

#include "jinja/syntax.hpp"

namespace infersweep::text {

/// Returns whether a template loops over a message's content, judged from its syntax as vLLM does.
bool loops_over_content(const jinja::Node& root);

}  // namespace infersweep::text
