#pragma once

#include <string>
#include <string_view>

namespace infersweep {

/// This variable holds the secret by which all processes of one launch know each other.
inline constexpr const char* job_token_variable = "INFERSWEEP_JOB_TOKEN";

/// Returns 64 hexadecimal digits that nobody can guess.
std::string random_secret();

/// Returns the HMAC-SHA256 of `text`, in 64 hexadecimal digits.
std::string signature_of(std::string_view text, std::string_view key);

/// Compares two secrets in a time that does not depend on where they differ.
bool are_equal_secrets(std::string_view left, std::string_view right);

}  // namespace infersweep
