#include "crypto/job_token.hpp"

#include <array>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "core/error.hpp"

namespace infersweep {
namespace {

using Digest = std::array<unsigned char, 32>;

std::string in_hexadecimal(const Digest& digest) {
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

std::string random_secret() {
  Digest bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    fail("the system has no random bytes to give");
  }
  return in_hexadecimal(bytes);
}

std::string signature_of(std::string_view text, std::string_view key) {
  Digest digest{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
           nullptr) == nullptr) {
    fail("OpenSSL cannot compute an HMAC");
  }
  return in_hexadecimal(digest);
}

bool are_equal_secrets(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace infersweep
