#include "server/text_interface.hpp"

#include "core/strings.hpp"
#include "text/tokenizer_files.hpp"

namespace infersweep::server {
namespace {

/// Throws UnsupportedTokenizer where the model is usable, but by token ids only.
text::ModelTokenizer load_tokenizer(text::ModelSource& source, int vocabulary,
                                    bool synthetic_weights) {
  const auto path = source.find("tokenizer.json");
  if (!path) {
    throw text::UnsupportedTokenizer("the model has no tokenizer.json");
  }
  text::ModelTokenizer loaded = text::load_model_tokenizer(source, JsonField::load(*path));
  if (loaded.listed_size > vocabulary) {
    const std::string problem =
        fmt::format("{} has {} tokens, but config.json gives a vocab_size of only {}",
                    path->string(), loaded.listed_size, vocabulary);
    if (synthetic_weights) {  // A config cut down for an experiment.
      throw text::UnsupportedTokenizer(problem);
    }
    throw Error(problem);
  }
  return loaded;
}

void choose_chat_format(text::ModelSource& source, const std::string& name, TextInterface& loaded) {
  if (name != "auto") {
    loaded.chat_format = text::named_chat_format(name);
    return;
  }
  const std::string chat_template = text::find_chat_template(source);
  loaded.chat_format = text::detect_chat_format(chat_template);
  if (!loaded.chat_format) {
    loaded.why_no_chat = fmt::format(
        "{}; use /v1/completions, or start the server with --chat-format (one of {})",
        chat_template.empty() ? "the model has no chat template"
                              : "the model's chat template is not one that this engine knows",
        join(text::chat_format_names(), ", "));
  }
}

}  // namespace

TextInterface load_text_interface(text::ModelSource& source, const model::Config& config,
                                  bool synthetic_weights, const std::string& chat_format) {
  TextInterface loaded{.eos_tokens = config.eos_tokens};
  const auto add_end_tokens = [&](const std::vector<text::Token>& more) {
    loaded.eos_tokens.insert(loaded.eos_tokens.end(), more.begin(), more.end());
  };
  if (const auto path = source.find("generation_config.json")) {
    add_end_tokens(model::read_eos_tokens(JsonField::load(*path)));
  }
  try {
    text::ModelTokenizer own = load_tokenizer(source, config.vocabulary, synthetic_weights);
    loaded.tokenizer = std::move(own.tokenizer);
    add_end_tokens(own.end_tokens);
    choose_chat_format(source, chat_format, loaded);
  } catch (const text::UnsupportedTokenizer& cause) {
    add_end_tokens(text::find_declared_end_tokens(source));
    loaded.note = fmt::format("{}; a token's text is its id and a space", cause.what());
    if (synthetic_weights) {
      loaded.chat_format = text::ChatFormat{text::ChatStyle::plain};
    } else {
      loaded.why_no_chat = fmt::format("{}; send token ids to /v1/completions", cause.what());
    }
    loaded.tokenizer = text::make_numeral_tokenizer(config.vocabulary, loaded.why_no_chat);
  }
  return loaded;
}

}  // namespace infersweep::server
