#pragma once

#include <optional>
#include <string>

#include "json/json_files.hpp"
#include "load/prompt_counter.hpp"

namespace infersweep::load {

/// When a record is sent, and what it adds to its session.
struct Pacing {
  std::optional<double> milliseconds;  ///< It is the record's timestamp.
  std::string session;                 ///< It is empty if the record stands alone.
  double delay_milliseconds = 0;  ///< They pass after the reply to the session's previous turn.

  // One of these is set for a session's turn on the chat route.
  std::string question;  ///< It follows all that the session has said before.
  Messages history;      ///< It is the whole conversation so far.
};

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
  Pacing pacing;
};

/// Returns the requests that one object of the file makes: one, or those of a whole conversation,
/// or none for a conversation with no answered question. Throws, naming the line and the field, for
/// a mistake or for a field that would change the load and cannot be sent on this route.
std::vector<FileRecord> read_file_records(const JsonRecords& file, std::size_t index,
                                          const LoadOptions& options, bool is_chat);

/// Reads only the fields of a custom file's record that pace it, and throws in the same way.
Pacing read_pacing(const JsonField& record);

}  // namespace infersweep::load
