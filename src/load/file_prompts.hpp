#pragma once

#include <string>
#include <vector>

#include "json/json_files.hpp"
#include "load/prompt_counter.hpp"
#include "load/request_source.hpp"

namespace infersweep::load {

struct FileBatch {
  RequestBatch batch;
  std::vector<std::string> notes;
  bool repeats_prompts = false;  ///< The file has fewer than the load needs.
};

/// Reads the user's own prompts, from JSON Lines in their order or from ShareGPT's conversations in
/// a seeded one. With no `count`, each is sent once, up to a limit.
FileBatch read_file_prompts(const JsonRecords& file, std::optional<int> count,
                            const ModelText& model, const Server& server,
                            const LoadOptions& options, bool as_text);

/// Throws for a mistake in the first records. It needs no server.
void check_file_prompts(const JsonRecords& file, const LoadOptions& options, bool is_chat);

}  // namespace infersweep::load
