#include "server/text_interface.hpp"

#include "base/strings.hpp"

namespace infersweep::server {
namespace {

/// Throws UnsupportedTokenizer where the model is usable, but by token ids only.
std::unique_ptr<text::Tokenizer> load_tokenizer(text::ModelSource& source, int vocabulary,
                                                bool synthetic_weights) {
  const auto path = source.find("tokenizer.json");
  if (!path) {
    throw text::UnsupportedTokenizer("the model has no tokenizer.json");
  }
  auto tokenizer = text::make_bpe_tokenizer(JsonField::load(*path));
  if (tokenizer->size() > vocabulary) {
    const std::string problem =
        fmt::format("{} has {} tokens, but config.json gives a vocab_size of only {}",
                    path->string(), tokenizer->size(), vocabulary);
    if (synthetic_weights) {  // A config cut down for an experiment.
      throw text::UnsupportedTokenizer(problem);
    }
    throw Error(problem);
  }
  return tokenizer;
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
  if (const auto path = source.find("generation_config.json")) {
    const auto more = model::read_eos_tokens(JsonField::load(*path));
    loaded.eos_tokens.insert(loaded.eos_tokens.end(), more.begin(), more.end());
  }
  try {
    loaded.tokenizer = load_tokenizer(source, config.vocabulary, synthetic_weights);
    choose_chat_format(source, chat_format, loaded);
  } catch (const text::UnsupportedTokenizer& cause) {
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
