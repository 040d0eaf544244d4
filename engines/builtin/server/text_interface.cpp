#include "server/text_interface.hpp"

#include "core/strings.hpp"
#include "text/tokenizer_files.hpp"

namespace infersweep::server {
namespace {

/// Throws UnsupportedTokenizer where the model is usable, but by token ids only.
text::ModelTokenizer load_tokenizer(text::ModelSource& source, int vocabulary,
                                    bool synthetic_weights) {
  const auto path = text::find_tokenizer_file(source);
  if (!path) {
    throw text::UnsupportedTokenizer("the model " + text::describe_missing_tokenizer(source));
  }
  text::ModelTokenizer loaded = text::load_tokenizer_file(source, *path);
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

/// A template of the model's that cannot be used leaves the other routes working.
void load_own_template(text::ModelSource& source, TextInterface& loaded) {
  std::string problem = "the model has no chat template";
  try {
    loaded.chat_template = text::ChatTemplate::of_model(source);
  } catch (const text::UnusableTemplate& error) {
    problem = error.what();
    loaded.note = fmt::format("chat requests will be refused: {}", problem);
  }
  if (!loaded.chat_template) {
    loaded.why_no_chat = fmt::format(
        "{}; use /v1/completions, or start the server with --chat-template or --chat-format (one "
        "of {})",
        problem, join(text::chat_format_names(), ", "));
  }
}

}  // namespace

TextInterface load_text_interface(text::ModelSource& source, const model::Config& config,
                                  bool synthetic_weights, const std::string& chat_format,
                                  const std::string& chat_template) {
  TextInterface loaded{.eos_tokens = config.eos_tokens};
  if (chat_format != "auto") {
    loaded.chat_template = text::ChatTemplate::bundled(chat_format);
  } else if (!chat_template.empty()) {
    loaded.chat_template = text::ChatTemplate::from_source(chat_template, "--chat-template",
                                                           text::read_named_tokens(source));
  }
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
    if (!loaded.chat_template) {
      load_own_template(source, loaded);
    }
  } catch (const text::UnsupportedTokenizer& cause) {
    add_end_tokens(text::find_declared_end_tokens(source));
    loaded.note = fmt::format("{}; a token's text is its id and a space", cause.what());
    if (synthetic_weights) {
      loaded.chat_template = text::ChatTemplate::bundled("plain");
    } else {
      loaded.chat_template.reset();
      loaded.why_no_chat = fmt::format("{}; send token ids to /v1/completions", cause.what());
    }
    loaded.tokenizer = text::make_numeral_tokenizer(config.vocabulary, loaded.why_no_chat);
  }
  return loaded;
}

}  // namespace infersweep::server
