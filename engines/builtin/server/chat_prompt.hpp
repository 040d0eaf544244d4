#pragma once

#include <vector>

#include "json/json.hpp"
#include "server/text_interface.hpp"

namespace infersweep::server {

/// Returns the tokens that the chat template makes of a request's "messages", "tools" and
/// "chat_template_kwargs". `body` must be the whole document. Throws an Error that names the field
/// which is wrong, or the line at which the template has failed.
std::vector<text::Token> read_chat_prompt(const JsonField& body, const TextInterface& text);

}  // namespace infersweep::server
