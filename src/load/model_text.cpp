#include "load/model_text.hpp"

#include <numeric>

#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "text/tokenizer_files.hpp"

namespace infersweep::load {
namespace {

/// Real vocabularies are larger, and have their special tokens at either end.
constexpr int guessed_vocabulary = 30'000;

std::optional<std::vector<text::Token>> read_configured_start(text::ModelSource& source,
                                                              const text::Tokenizer& tokenizer) {
  const auto path = source.find("tokenizer_config.json");
  if (!path) {
    return std::nullopt;
  }
  const JsonField config = JsonField::load(*path);
  // Every other class ignores add_bos_token, and these take it to be true unless it is given.
  if (!is_among(replace_all(config["tokenizer_class"].string_or(""), "Fast", ""),
                {"LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer", "CohereTokenizer"})) {
    return std::nullopt;
  }
  if (!config["add_bos_token"].boolean_or(true)) {
    return std::vector<text::Token>();
  }
  const JsonField start = config["bos_token"];
  const std::vector<text::Token> tokens =
      tokenizer.encode((start.is_object() ? start["content"] : start).string_or(""), false);
  return tokens.size() == 1 ? std::optional(tokens) : std::nullopt;
}

ModelText read_with(text::ModelSource& source, const std::optional<fs::path>& tokenizer_file) {
  ModelText model;
  if (const auto path = source.find("config.json")) {
    const JsonField config = JsonField::load(*path);
    model.vocabulary = config["text_config"]["vocab_size"]
                           .or_else(config["vocab_size"])
                           .int32_or(0, 1, text::max_vocabulary);
  }
  if (!tokenizer_file) {
    model.why_no_tokenizer =
        fmt::format("{} {}", source.name(), text::describe_missing_tokenizer(source));
    return model;
  }
  try {
    if (model.vocabulary == 0 && !text::is_tiktoken_file(*tokenizer_file)) {
      const JsonField pieces = JsonField::load(*tokenizer_file)["model"]["vocab"];
      model.vocabulary = static_cast<int>(pieces.is_array() ? pieces.size() : pieces.keys().size());
    }
    model.tokenizer = text::load_tokenizer_file(source, *tokenizer_file).tokenizer;
    model.vocabulary = model.vocabulary > 0 ? model.vocabulary : model.tokenizer->size();
    model.configured_start = read_configured_start(source, *model.tokenizer);
    model.chat_template = text::ChatTemplate::of_model(source);
    model.is_base_model = !model.chat_template;
    model.why_no_template = model.is_base_model ? "the model has none" : "";
  } catch (const text::UnusableTemplate& error) {
    model.why_no_template = error.what();
  } catch (const text::UnsupportedTokenizer& error) {
    model.why_no_tokenizer = error.what();
  }
  release_free_memory();
  return model;
}

}  // namespace

std::vector<text::Token> ModelText::plain_tokens() const {
  std::vector<text::Token> tokens;
  if (tokenizer) {
    for (text::Token token = 0; token < std::min(tokenizer->size(), vocabulary); ++token) {
      if (!tokenizer->is_special(token) && !tokenizer->bytes_of(token).empty()) {
        tokens.push_back(token);
      }
    }
  }
  if (tokens.empty()) {
    const int size = vocabulary > 0 ? vocabulary : guessed_vocabulary;
    const int margin = size / 30;
    tokens.resize(size - 2 * margin);
    std::iota(tokens.begin(), tokens.end(), margin);
  }
  return tokens;
}

ModelText read_model_text(text::ModelSource& source) {
  return read_with(source, text::find_tokenizer_file(source));
}

ModelText read_model_text(const std::string& name, const text::DownloadProgress& progress) {
  const bool names_file = is_file(name);
  text::ModelSource source(names_file ? fs::absolute(name).parent_path().string() : name, "",
                           text::HubSettings::from_environment(), progress);
  return names_file ? read_with(source, name) : read_model_text(source);
}

}  // namespace infersweep::load
