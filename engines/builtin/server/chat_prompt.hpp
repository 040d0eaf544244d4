#pragma once

#include <vector>

#include "json/json.hpp"
#include "server/text_interface.hpp"

namespace infersweep::server {

/// Returns the tokens of a request's "messages" in the model's chat format. Throws an Error that
/// names any part of them which the format cannot hold.
std::vector<text::Token> read_chat_prompt(const JsonField& body, const TextInterface& text);

}  // namespace infersweep::server
