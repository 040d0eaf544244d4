#pragma once

#include <string>
#include <string_view>

namespace infersweep {

/// Holds a secret that all processes of one launch share, and by which they know each other.
inline constexpr const char* job_token_variable = "INFERSWEEP_JOB_TOKEN";

/// 64 hexadecimal digits that nobody can guess.
std::string random_secret();

/// The HMAC-SHA256 of `text`, in 64 hexadecimal digits.
std::string signature_of(std::string_view text, std::string_view key);

/// Takes as long wherever they differ.
bool are_equal_secrets(std::string_view left, std::string_view right);

}  // namespace infersweep
