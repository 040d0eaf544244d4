#include "base/sha256.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include <fmt/core.h>
#include <openssl/evp.h>

#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/numbers.hpp"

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
  std::string digest;
  for (unsigned index = 0; index < length; ++index) {
    digest += fmt::format("{:02x}", piece[index]);
  }
  return digest;
}

}  // namespace infersweep
