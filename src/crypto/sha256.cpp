#include "crypto/sha256.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "core/numbers.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"

namespace infersweep {

std::string sha256_of(const fs::path& path) {
  const File file(path, File::Mode::read);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr);
  std::vector<unsigned char> piece(mebibyte);
  const std::uint64_t size = file.size();
  for (std::uint64_t offset = 0; offset < size; offset += piece.size()) {
    throw_if_interrupted();
    const std::size_t count = std::min<std::uint64_t>(piece.size(), size - offset);
    file.read_at(offset, piece.data(), count);
    EVP_DigestUpdate(context.get(), piece.data(), count);
  }
  unsigned length = 0;
  EVP_DigestFinal_ex(context.get(), piece.data(), &length);
  return fmt::format("{:02x}", fmt::join(piece.begin(), piece.begin() + length, ""));
}

std::string sha256_of_text(std::string_view text) {
  std::vector<unsigned char> digest(EVP_MAX_MD_SIZE);
  unsigned length = 0;
  EVP_Digest(text.data(), text.size(), digest.data(), &length, EVP_sha256(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + length, ""));
}

}  // namespace infersweep
