#pragma once

#include <optional>
#include <string>

#include "json/json_files.hpp"
#include "load/prompt_counter.hpp"

namespace infersweep::load {

/// One record of a file of prompts. Exactly one of `text`, `tokens` and `messages` is set.
struct FileRecord {
  std::string text;
  Tokens tokens;
  Messages messages;  ///< These have only the text of each message.

  /// This is the member "messages" as the file has it, if that holds more than roles and strings.
  std::string whole_messages;
  bool has_media = false;

  // These are members of the request, each with a comma before it.
  std::string prompt_fields;  ///< The server may write them into the prompt, as it does tools.
  std::string sampling_fields;

  double temperature = 0;
  std::optional<int> output_tokens;
  std::string reply;  ///< In ShareGPT it gives the output's length.
};

/// Returns nothing for a conversation with no answered question. Throws, naming the line and the
/// field, for a mistake or for a field that would change the load and cannot be sent on this route.
std::optional<FileRecord> read_file_record(const JsonRecords& file, std::size_t index,
                                           const LoadOptions& options, bool is_chat);

}  // namespace infersweep::load
