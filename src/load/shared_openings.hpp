#pragma once

// Real prompts begin alike, and a prefix cache may fairly use that. A prompt that comes twice, or
// that an earlier load has sent, is no such case.

#include <span>
#include <string>

#include "load/file_record.hpp"
#include "load/record.hpp"

namespace infersweep::load {

/// One prompt of a file, ready to be sent.
struct FilePrompt {
  Request request;
  std::string member;

  // These are the record's other members, each with a comma before it.
  std::string prompt_fields;
  std::string sampling_fields;

  double temperature = 0;
  Pacing pacing;
  Tokens tokens;  ///< These lack any media. They are empty if nothing can count them.
};

/// Sets what a cache may hold of each prompt's request, and frees the prompts' `tokens`. The first
/// `template_tokens` of every prompt may have been cached before the load.
void find_shared_openings(std::span<FilePrompt> prompts, int template_tokens);

}  // namespace infersweep::load
