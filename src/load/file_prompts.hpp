#pragma once

#include <string>
#include <vector>

#include "json/json_files.hpp"
#include "load/prompt_counter.hpp"
#include "load/request_batch.hpp"

namespace infersweep::load {

struct FileBatch {
  RequestBatch batch;
  std::vector<std::string> notes;
  bool repeats_prompts = false;  ///< The file has fewer than the load needs.
};

/// Reads the user's own prompts, from JSON Lines in their order or from ShareGPT's conversations in
/// a seeded one. With no `count`, each is sent once, up to a limit unless they have timestamps.
/// `seed` decides the ids of sessions.
FileBatch read_file_prompts(const JsonRecords& file, std::optional<int> count,
                            const ModelText& model, const Server& server,
                            const LoadOptions& options, bool as_text, std::uint64_t seed);

/// Throws for a mistake in the first records, or in any if they have timestamps, which it returns.
/// It needs no server.
bool check_file_prompts(const JsonRecords& file, const LoadOptions& options, bool is_chat);

}  // namespace infersweep::load
