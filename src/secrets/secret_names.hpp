#pragma once

#include <string>
#include <string_view>

namespace infersweep {

/// Returns whether a variable, flag or key of this name holds a secret, as HF_TOKEN does.
bool is_secret_name(std::string_view name);

/// Returns whether a parameter in a URL's query holds a secret, such as a signed URL's signature.
bool is_secret_parameter(std::string_view name);

/// Returns whether a word has the form of a token that a well-known service issues.
bool is_issued_token(std::string_view word);

/// Returns "access_token" for "accessToken" and "ACCESS-TOKEN".
std::string in_snake_case(std::string_view name);

}  // namespace infersweep
