#include "server/replies.hpp"

#include <random>

#include <nlohmann/json.hpp>

#include "core/utf8.hpp"
#include "platform/clock.hpp"

namespace infersweep::server {
namespace {

/// JSON has no infinity; OpenAI uses this floor.
double logprob_of(const kernels::ScoredToken& scored) {
  return std::max(scored.logprob, -9999.0F);
}

std::span<const kernels::ScoredToken> alternatives(const kernels::SampleResult& sample,
                                                   std::optional<int> wanted) {
  return std::span(sample.top).first(std::min(sample.top_count, wanted.value_or(0)));
}

Json finish_reason(const ChoicePart& part) {
  if (part.finish == scheduler::Finish::none) {
    return nullptr;
  }
  if (part.finish == scheduler::Finish::length) {
    return "length";
  }
  return part.calls > 0 ? "tool_calls" : "stop";
}

const char* error_type(int status) {
  if (status == 401) {
    return "authentication_error";
  }
  return status < 500 ? "invalid_request_error" : "server_error";
}

}  // namespace

std::string error_body(int status, std::string_view message) {
  const Json error = {
      {"message", message}, {"type", error_type(status)}, {"param", nullptr}, {"code", status}};
  return to_text({{"error", error}});
}

ReplyWriter::ReplyWriter(const CompletionRequest& request, const text::Tokenizer& tokenizer,
                         std::string model_name)
    : request_(request),
      tokenizer_(tokenizer),
      model_name_(std::move(model_name)),
      created_(static_cast<std::int64_t>(unix_seconds())) {
  std::random_device random;
  id_ = fmt::format("{}-{:08x}{:08x}", request.route == Route::chat ? "chatcmpl" : "cmpl", random(),
                    random());
}

std::string ReplyWriter::whole(std::span<const ChoicePart> choices, const Usage& used) const {
  Json reply = envelope();
  for (const ChoicePart& part : choices) {
    reply["choices"].push_back(choice(part));
  }
  reply["usage"] = usage(used);
  if (request_.prompt_logprobs && request_.route == Route::chat) {
    reply["prompt_logprobs"] = prompt_logprobs(choices.front());
  }
  return to_text(reply);
}

std::string ReplyWriter::chunk(const ChoicePart& part, const Usage& used) const {
  Json reply = envelope();
  reply["choices"].push_back(choice(part));
  if (request_.continuous_usage) {
    reply["usage"] = usage(used);
  } else if (request_.include_usage) {
    reply["usage"] = nullptr;
  }
  return to_text(reply);
}

std::string ReplyWriter::usage_chunk(const Usage& used) const {
  return whole({}, used);
}

Json ReplyWriter::envelope() const {
  const char* chat_object = request_.stream ? "chat.completion.chunk" : "chat.completion";
  return {{"id", id_},
          {"object", request_.route == Route::chat ? chat_object : "text_completion"},
          {"created", created_},
          {"model", model_name_},
          {"choices", Json::array()}};
}

Json ReplyWriter::choice(const ChoicePart& part) const {
  const bool is_chat = request_.route == Route::chat;
  Json choice = {{"index", part.index}};
  if (is_chat) {
    choice[request_.stream ? "delta" : "message"] = message(part);
  } else {
    choice["text"] = request_.echo && part.is_start ? prompt_of(part).text + part.piece.content
                                                    : part.piece.content;
  }
  choice["logprobs"] = nullptr;
  if (request_.logprobs) {
    choice["logprobs"] = is_chat ? chat_logprobs(part) : completion_logprobs(part);
  }
  choice["finish_reason"] = finish_reason(part);
  if (request_.prompt_logprobs && !is_chat) {
    choice["prompt_logprobs"] = prompt_logprobs(part);
  }

  // A chunk with no text shows its id, so that a client can tell it from a keep-alive.
  if (request_.return_token_ids || (request_.stream && part.piece == ReplyPiece())) {
    Json& ids = choice["token_ids"] = Json::array();
    for (const OutputToken& token : part.tokens) {
      ids.push_back(token.sample.chosen.token);
    }
  }
  return choice;
}

Json ReplyWriter::message(const ChoicePart& part) const {
  const auto& [reasoning, content, calls] = part.piece;
  Json message;
  // The role comes with the first token: a chunk of its own would pass for one in many clients.
  if (part.is_start) {
    message["role"] = "assistant";
  }
  message["content"] = content.empty() && !calls.empty() ? Json() : Json(content);
  if (!reasoning.empty()) {
    message["reasoning_content"] = reasoning;
  }
  int number = part.calls - static_cast<int>(calls.size());
  for (const ToolCall& call : calls) {
    Json& entry = message["tool_calls"].emplace_back();
    if (request_.stream) {
      entry["index"] = number;
    }
    entry["id"] = fmt::format("call_{}_{}_{}", id_.substr(id_.find('-') + 1), part.index, number++);
    entry["type"] = "function";
    entry["function"] = {{"name", call.name}, {"arguments", call.arguments}};
  }
  return message;
}

Json ReplyWriter::usage(const Usage& used) const {
  return {{"prompt_tokens", request_.prompt_tokens},
          {"completion_tokens", used.completion_tokens},
          {"total_tokens", request_.prompt_tokens + used.completion_tokens},
          {"prompt_tokens_details", {{"cached_tokens", used.cached_tokens}}}};
}

Json ReplyWriter::completion_logprobs(const ChoicePart& part) const {
  Json logprobs;
  const auto add = [&](text::Token token, Json logprob, Json top, int offset) {
    logprobs["tokens"].push_back(token_name(token));
    logprobs["token_logprobs"].push_back(std::move(logprob));
    logprobs["top_logprobs"].push_back(std::move(top));
    logprobs["text_offset"].push_back(offset);
  };
  const auto add_sample = [&](const kernels::SampleResult& sample, int offset) {
    Json top = Json::object();
    for (const kernels::ScoredToken& alternative : alternatives(sample, request_.logprobs)) {
      top.emplace(token_name(alternative.token), logprob_of(alternative));
    }
    top.emplace(token_name(sample.chosen.token), logprob_of(sample.chosen));
    add(sample.chosen.token, logprob_of(sample.chosen), std::move(top), offset);
  };
  if (request_.echo && part.is_start) {
    const EchoedPrompt& prompt = prompt_of(part);
    add(prompt.tokens.front(), nullptr, nullptr, 0);
    for (std::size_t index = 1; index < prompt.tokens.size(); ++index) {
      add_sample(part.prompt_scores->at(index - 1), prompt.offsets[index]);
    }
  }
  for (const OutputToken& token : part.tokens) {
    add_sample(token.sample, token.text_offset);
  }
  return logprobs;
}

Json ReplyWriter::prompt_logprobs(const ChoicePart& part) const {
  Json positions = Json::array({nullptr});
  for (const kernels::SampleResult& score : *part.prompt_scores) {
    Json& tokens = positions.emplace_back(Json::object());
    const auto add = [&](const kernels::ScoredToken& scored, int rank) {
      tokens[std::to_string(scored.token)] = {{"logprob", logprob_of(scored)},
                                              {"rank", rank},
                                              {"decoded_token", token_name(scored.token)}};
    };
    add(score.chosen, score.rank);
    int rank = 0;
    for (const kernels::ScoredToken& alternative : alternatives(score, request_.prompt_logprobs)) {
      add(alternative, ++rank);
    }
  }
  return positions;
}

const EchoedPrompt& ReplyWriter::prompt_of(const ChoicePart& part) const {
  return request_.prompts.at(part.index / request_.copies);
}

Json ReplyWriter::chat_logprobs(const ChoicePart& part) const {
  const auto describe = [&](const kernels::ScoredToken& scored) {
    const std::string bytes = tokenizer_.bytes_of(scored.token);
    return Json{{"token", token_name(scored.token)},
                {"logprob", logprob_of(scored)},
                {"bytes", std::vector<unsigned char>(bytes.begin(), bytes.end())}};
  };
  Json content = Json::array();
  for (const OutputToken& token : part.tokens) {
    Json entry = describe(token.sample.chosen);
    Json& top = entry["top_logprobs"] = Json::array();
    for (const kernels::ScoredToken& alternative : alternatives(token.sample, request_.logprobs)) {
      top.push_back(describe(alternative));
    }
    content.push_back(std::move(entry));
  }
  return {{"content", std::move(content)}};
}

/// Names are keys of a map, so tokens that are no text of their own must still differ.
std::string ReplyWriter::token_name(text::Token token) const {
  std::string bytes = tokenizer_.bytes_of(token);
  if (request_.tokens_as_ids || bytes.empty()) {
    return fmt::format("token_id:{}", token);
  }
  if (is_valid_utf8(bytes)) {
    return bytes;
  }
  std::string name = "bytes:";
  for (const char byte : bytes) {
    name += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return name;
}

}  // namespace infersweep::server
