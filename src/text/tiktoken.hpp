#pragma once

// Kimi's tokenizer, which is a tiktoken.model that Moonshot's class `TikTokenTokenizer` reads.

#include <filesystem>

#include "text/bpe_tokenizer.hpp"

namespace infersweep::text {

/// This many ids follow those of the file, whether or not tokenizer_config.json names them.
inline constexpr int reserved_tiktoken_ids = 256;

/// Returns whether a tokenizer_config.json names Moonshot's class. A tiktoken.model does not say
/// how text is split, so that of any other class cannot be used.
bool names_kimi_tokenizer(const JsonField& config);

/// Returns the bytes of each token in order of rank, which is also its id.
std::vector<std::string> read_tiktoken_ranks(const std::filesystem::path& path);

/// The ids of `declared` must be reserved ones.
std::unique_ptr<Tokenizer> make_kimi_tokenizer(const std::vector<std::string>& ranks,
                                               const std::vector<DeclaredToken>& declared);

}  // namespace infersweep::text
