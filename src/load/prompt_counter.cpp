#include "load/prompt_counter.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "load/client.hpp"

namespace infersweep::load {
namespace {

/// llama.cpp names the text "content", and adds no BOS unless it is told to.
std::string text_members(const std::string& text, bool add_special_tokens) {
  return fmt::format(R"("prompt":{0},"content":{0},"add_special":{1},"add_special_tokens":{1})",
                     to_text(Json(text)), add_special_tokens);
}

const std::string sample_text = "A";

Tokens start_of(const text::Tokenizer& tokenizer) {
  const Tokens whole = tokenizer.encode(sample_text, true);
  const Tokens bare = tokenizer.encode(sample_text, false);
  return {whole.begin(), std::ranges::search(whole, bare).begin()};
}

}  // namespace

PromptCounter::PromptCounter(const ModelText& model, const Server& server,
                             const LoadOptions& options)
    : model_(model),
      server_(server),
      options_(options),
      template_(model.chat_template),
      why_no_template_(model.tokenizer ? model.why_no_template : model.why_no_tokenizer),
      own_start_(model.tokenizer ? start_of(*model.tokenizer) : Tokens()) {
  if (!options.extra_body.empty()) {
    const JsonField kwargs = JsonField::parse(options.extra_body, "")["chat_template_kwargs"];
    template_options_ = kwargs.present() ? R"(,"chat_template_kwargs":)" + kwargs.text() : "";
    if (kwargs.is_object()) {
      request_.variables = text::read_template_variables(
          jinja::Value::from_json(options.extra_body, "")["chat_template_kwargs"]);
    }
  }
  if (options.deepseek_v4_encoder && options.chat_template) {
    template_ = text::ChatTemplate::bundled("deepseek-v4");
    request_.variables = {{"thinking", jinja::Value::boolean(true)}};
  }
}

std::optional<Tokens> PromptCounter::ask_for_tokens(std::string_view members,
                                                    bool& may_work) const {
  if (may_work) {
    const auto reply = server_.ask(
        "/tokenize", fmt::format(R"({{"model":{},{}}})", to_text(Json(server_.model)), members));
    if (reply && (*reply)["tokens"].is_array() && (*reply)["tokens"].size() > 0) {
      return (*reply)["tokens"].integers(0, text::max_vocabulary);
    }
  }
  may_work = false;
  return std::nullopt;
}

std::optional<std::string> PromptCounter::ask_for_rendering(std::string_view members) {
  if (renders_messages_) {
    const auto reply = server_.ask("/apply-template", fmt::format("{{{}}}", members));
    if (reply && (*reply)["prompt"].is_string()) {
      return (*reply)["prompt"].string();
    }
  }
  renders_messages_ = false;
  return std::nullopt;
}

std::optional<std::string> PromptCounter::render_here(const Messages& messages) {
  if (!template_) {
    return std::nullopt;
  }
  request_.messages = to_vector(messages, [](const ChatMessage& message) {
    return jinja::Value::dict({{"role", jinja::Value::string(message.role)},
                               {"content", jinja::Value::string(message.content)}});
  });
  try {
    return template_->render(request_);
  } catch (const Error& error) {
    // The server may run what we cannot, or have another template.
    why_no_template_ = error.what();
    template_.reset();
    return std::nullopt;
  }
}

const Tokens& PromptCounter::start() {
  if (start_) {
    return *start_;
  }
  const Tokens other = model_.configured_start.value_or(own_start_);
  // Unless the server tells, the longer start counts, since no prompt can then outgrow its room.
  start_ = other.size() > own_start_.size() ? other : own_start_;
  if (other.size() != own_start_.size() && !server_.chat) {
    const auto tokens = ask_for_tokens(text_members(sample_text, true), tokenizes_text_);
    const std::optional<int> count =
        tokens ? static_cast<int>(tokens->size()) : count_by_request(prompt_member(sample_text));
    const auto rest =
        std::ssize(model_.tokenizer->encode(sample_text, true)) - std::ssize(own_start_);
    for (const Tokens& candidate : {own_start_, other}) {
      start_ = count == rest + std::ssize(candidate) ? candidate : *start_;
    }
  }
  return *start_;
}

std::string PromptCounter::without_start(std::string text) {
  if (model_.tokenizer) {
    std::string spelled;
    for (const text::Token token : start()) {
      spelled += model_.tokenizer->bytes_of(token);
    }
    text.erase(0, text.starts_with(spelled) && text != spelled ? spelled.size() : 0);
  }
  return text;
}

std::optional<Tokens> PromptCounter::encode(const std::string& text) {
  if (model_.tokenizer) {
    const Tokens own = model_.tokenizer->encode(text, true);
    Tokens tokens = start();
    tokens.insert(tokens.end(), own.begin() + std::ssize(own_start_), own.end());
    return tokens;
  }
  return ask_for_tokens(text_members(text, true), tokenizes_text_);
}

std::optional<Tokens> PromptCounter::encode(const Messages& messages) {
  // On the chat route the server applies a template, which need not be the model's own.
  if (const auto text = server_.chat ? std::nullopt : render_here(messages)) {
    return model_.tokenizer ? model_.tokenizer->encode(*text, false)
                            : ask_for_tokens(text_members(*text, false), tokenizes_text_);
  }
  return encode_chat(prompt_member(messages));
}

std::optional<Tokens> PromptCounter::encode_chat(const std::string& members) {
  if (auto tokens = ask_for_tokens(members + template_options_, tokenizes_messages_)) {
    return tokens;
  }
  const auto text =
      ask_for_rendering(members + template_options_);  // llama.cpp leaves the BOS out of it.
  return text ? ask_for_tokens(text_members(*text, true), tokenizes_text_) : std::nullopt;
}

std::optional<std::string> PromptCounter::render(const Messages& messages) {
  auto text = render_here(messages);
  text = text ? text : ask_for_rendering(prompt_member(messages) + template_options_);
  return text ? std::optional(without_start(std::move(*text))) : std::nullopt;
}

std::optional<int> PromptCounter::count_by_request(std::string_view prompt_member) const {
  const BodyWriter writer(server_, options_);
  const RequestBatch batch{.requests = {{.output_tokens = 1}},
                           .body_of = [&](std::size_t) { return writer.write(prompt_member, 1); }};
  const Measurement probe = Client(server_, options_.deadlines, 1).send(batch);
  if (probe.records.empty() || probe.records.front().input_tokens == 0) {
    return std::nullopt;
  }
  return probe.records.front().input_tokens;
}

void PromptCounter::refuse_template() const {
  fail(
      "cannot apply the chat template: {}, and the server has no route that applies it; use the "
      "back end openai-chat",
      why_no_template_.empty() ? "the model's own leaves out the prompt" : why_no_template_);
}

}  // namespace infersweep::load
