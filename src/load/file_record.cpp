#include "load/file_record.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "job/load_options.hpp"
#include "traces/mooncake_trace.hpp"

namespace infersweep::load {
namespace {

using Names = std::initializer_list<std::string_view>;

/// The first of these that a record has gives its output's length.
const Names length_names = {"output_tokens",     "max_completion_tokens",
                            "max_tokens",        "max_output_tokens",
                            "max_new_tokens",    "output_len",
                            "output_length",     "expected_output_len",
                            "num_output_tokens", "osl",
                            "n_predict",         "num_predict"};

/// Only the chat route takes these, and the server may write them into the prompt.
const Names prompt_names = {"tools",           "tool_choice",      "parallel_tool_calls",
                            "response_format", "reasoning_effort", "chat_template_kwargs"};

const Names sampling_names = {
    "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty",
    "stop"};

/// A message may have these beside its role and content.
const Names message_names = {
    "name",      "tool_calls", "tool_call_id", "function_call", "reasoning_content",
    "reasoning", "prefix",     "partial"};

/// Other clients or servers act on these. A field in none of the lists is a data set's own column.
const Names unsent_names = {
    // More input:
    "system", "system_prompt", "suffix", "documents", "functions", "function_call", "image",
    "images", "image_url", "image_files", "audio", "audios", "video", "videos", "multi_modal_data",
    "input_ids", "prompt_token_ids", "chat_template", "continue_final_message",
    "truncate_prompt_tokens",
    // Other work for the server:
    "logprobs", "top_logprobs", "prompt_logprobs", "echo", "use_beam_search", "logit_bias",
    "min_tokens", "ignore_eos", "stop_token_ids", "structured_outputs", "guided_json",
    "guided_regex", "guided_choice", "guided_grammar", "json_schema", "regex", "ebnf", "grammar",
    "prediction", "lora_path", "cache_salt", "sampling_params", "extra_body", "extra_request_body",
    "enable_thinking", "thinking_budget", "include_reasoning", "verbosity",
    // Pacing:
    "arrival_time"};

bool is_set(const JsonField& field) {
  return field.present() && !is_among(field.text(), {"false", "0", "0.0", "\"\"", "[]", "{}"});
}

void refuse_any(const JsonField& record, Names names, std::string_view why) {
  for (const std::string& key : record.keys()) {
    if (is_among(key, names) && is_set(record[key])) {
      record[key].reject(why);
    }
  }
}

void refuse_unsent(const JsonField& record) {
  constexpr std::string_view why =
      "would change the load, and is not sent from a file; remove it, or set it for every request "
      "with an option or extra-body";
  refuse_any(record, unsent_names, why);
  for (const char* key : {"n", "best_of", "add_generation_prompt", "add_special_tokens"}) {
    if (record[key].present() && !is_among(record[key].text(), {"1", "true"})) {
      record[key].reject(why);
    }
  }
  // As text, these are a data set's own columns.
  for (const char* key : {"reasoning", "thinking"}) {
    if (record[key].is_object() && is_set(record[key])) {
      record[key].reject(why);
    }
  }
  if (record["enable_thinking"].text() == "false") {
    record["enable_thinking"].reject(why);
  }
}

constexpr std::string_view needs_chat = "needs the chat route; set the back end to openai-chat";

/// Joins text parts with line breaks, as vLLM does.
std::string text_of_parts(const JsonField& content, bool is_chat, FileRecord& entry) {
  std::vector<std::string> texts;
  for (const JsonField& part : content.items()) {
    if (part.is_string() || part["type"].string() == "text") {
      texts.push_back(part.is_string() ? part.string() : part["text"].string());
    } else if (is_chat) {
      entry.has_media = true;
    } else {
      part["type"].reject(fmt::format("is {}, which {}", part["type"].text(), needs_chat));
    }
  }
  return join(texts, "\n");
}

/// Returns whether the messages hold more than roles and strings.
bool read_messages(const JsonField& messages, bool is_chat, FileRecord& entry) {
  bool holds_more = false;
  for (const JsonField& message : messages.items()) {
    if (!is_chat) {
      refuse_any(message, message_names, needs_chat);
    }
    const JsonField content = message["content"];
    const bool has_fields =
        std::ranges::any_of(message_names, [&](auto name) { return is_set(message[name]); });
    holds_more = holds_more || has_fields || content.is_array();
    std::string text;
    if (content.is_array()) {
      text = text_of_parts(content, is_chat, entry);
    } else if (content.present() || !has_fields) {  // A tool call needs no content.
      text = content.string();
    }
    entry.messages.push_back({message["role"].string(), std::move(text)});
  }
  return holds_more;
}

/// Returns those of the record's fields that the options do not set for every request.
std::string members_of(const Json& record, Names names, const LoadOptions& options) {
  const Json shared = from_text(options.extra_body.empty() ? "{}" : options.extra_body);
  std::string members;
  for (const auto& [key, value] : record.items()) {
    const bool is_empty =
        value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty();
    if (is_among(key, names) && !is_empty && !shared.contains(key)) {
      members += fmt::format(R"(,"{}":{})", key, to_text(value));
    }
  }
  return members;
}

FileRecord read_own(const JsonRecords& file, std::size_t index, const LoadOptions& options,
                    bool is_chat) {
  const JsonField record = file.at(index);
  // A chat template keeps the order of a tool's keys, which a JsonField does not.
  const Json in_order = parse_in_order(file.text_at(index), options.dataset_path);
  FileRecord entry;
  const JsonField prompt = record["prompt"].or_else(record["text"]);
  if (record["messages"].present()) {
    if (read_messages(record["messages"], is_chat, entry) && is_chat) {
      entry.whole_messages = R"("messages":)" + to_text(in_order["messages"]);
    }
  } else if (prompt.is_array()) {
    entry.tokens = prompt.integers(0, text::max_vocabulary);
  } else if (prompt.present()) {
    entry.text = prompt.string();
  } else {
    record.reject(record["conversations"].present()
                      ? "is a ShareGPT conversation; set dataset-name to sharegpt"
                      : "needs a 'prompt' or 'messages'");
  }
  if (entry.text.empty() && entry.tokens.empty() && entry.messages.empty()) {
    record.reject("has an empty prompt");
  }
  refuse_unsent(record);
  entry.pacing = read_pacing(record);
  if (is_chat && !entry.pacing.session.empty()) {
    entry.pacing.question = entry.text;
    entry.pacing.history = entry.messages;
  }
  if (!is_chat) {
    refuse_any(record, prompt_names, needs_chat);
  }
  entry.prompt_fields = is_chat ? members_of(in_order, prompt_names, options) : "";
  entry.sampling_fields = members_of(in_order, sampling_names, options);
  if (!options.request_fields.contains("temperature")) {
    entry.temperature = record["temperature"].number_or(0, 0, 100);
  }
  for (const std::string_view key : length_names) {
    if (!entry.output_tokens && record[key].present()) {
      entry.output_tokens = record[key].int32(1, max_length);
    }
  }
  return entry;
}

std::string speaker_of(const JsonField& turn) {
  const std::string name = turn["from"].or_else(turn["role"]).string_or("user");
  return name == "human" ? "user" : name;
}

std::string text_of_turn(const JsonField& turn) {
  return turn["value"].or_else(turn["content"]).string_or("");
}

/// Returns each question that has an answer. Messages in a row from the user make one question.
std::vector<FileRecord> read_conversation(const std::vector<JsonField>& turns,
                                          const std::string& session) {
  std::vector<FileRecord> entries;
  std::vector<std::string> system;
  std::vector<std::string> question;
  for (const JsonField& turn : turns) {
    const std::string speaker = speaker_of(turn);
    const std::string text = text_of_turn(turn);
    if (text.empty()) {
      continue;
    }
    if (speaker == "user" || speaker == "system") {
      (speaker == "system" && entries.empty() ? system : question).push_back(text);
    } else if (!question.empty()) {
      const std::string asked = join(std::exchange(question, {}), "\n\n");
      FileRecord& entry =
          entries.emplace_back(FileRecord{.reply = text, .pacing = {.session = session}});
      if (system.empty()) {
        entry.text = entry.pacing.question = asked;
      } else {
        entry.messages = entry.pacing.history = {
            {"system", join(std::exchange(system, {}), "\n\n")}, {"user", asked}};
      }
    }
  }
  return entries;
}

/// Returns each question with its answer, or only the first. The real file often has no such pair.
std::vector<FileRecord> read_sharegpt(const JsonField& record, std::size_t number, bool is_whole) {
  const JsonField list = record["conversations"].or_else(record["conversation"]);
  if (!list.present()) {
    record.reject("needs 'conversations'; for plain prompts set dataset-name to custom");
  }
  refuse_any(record, {"image", "images", "video", "videos", "audio", "audios", "tools"},
             "would change the load, and is not sent with a ShareGPT conversation");
  const std::vector<JsonField> turns = list.items();
  if (is_whole) {
    return read_conversation(turns, std::to_string(number));
  }
  for (std::size_t index = 0; index + 1 < turns.size(); ++index) {
    if (speaker_of(turns[index]) == "user") {
      const FileRecord entry{.text = text_of_turn(turns[index]),
                             .reply = text_of_turn(turns[index + 1])};
      return entry.text.empty() || entry.reply.empty() ? std::vector<FileRecord>()
                                                       : std::vector{entry};
    }
  }
  return {};
}

}  // namespace

Pacing read_pacing(const JsonField& record) {
  Pacing pacing{.session = record["session_id"].plain()};
  // A date as text is a data set's own column.
  if (const JsonField time = record["timestamp"]; time.present() && !time.is_string()) {
    pacing.milliseconds = time.number(0, traces::latest_timestamp);
    if (const char* doubt = traces::doubt_about_timestamp(*pacing.milliseconds)) {
      time.reject(doubt);
    }
  }
  pacing.delay_milliseconds = record["delay"].number_or(0, 0, traces::latest_timestamp);
  if (pacing.delay_milliseconds > 0 && pacing.session.empty()) {
    record["delay"].reject("counts from the previous reply of a session, so it needs a session_id");
  }
  return pacing;
}

std::vector<FileRecord> read_file_records(const JsonRecords& file, std::size_t index,
                                          const LoadOptions& options, bool is_chat) {
  return options.dataset == "sharegpt"
             ? read_sharegpt(file.at(index), index, options.replay.multi_turn)
             : std::vector{read_own(file, index, options, is_chat)};
}

}  // namespace infersweep::load
