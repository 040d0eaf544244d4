#pragma once

// The names and forms by which a secret is known.

#include <string>
#include <string_view>

namespace infersweep {

/// Whether a variable, flag or key of this name holds a secret: HF_TOKEN, --api-key, password.
bool is_secret_name(std::string_view name);

/// The same for a parameter in a URL's query, such as the signature of a signed URL.
bool is_secret_parameter(std::string_view name);

/// Whether a word has the form of a token that a well-known service issues.
bool is_issued_token(std::string_view word);

/// Returns "access_token" for "accessToken" and "ACCESS-TOKEN".
std::string in_snake_case(std::string_view name);

}  // namespace infersweep
