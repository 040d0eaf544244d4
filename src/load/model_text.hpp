#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "text/chat_template.hpp"
#include "text/model_source.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::load {

/// What a model's own files tell of its text. Any part may be missing.
struct ModelText {
  std::shared_ptr<const text::Tokenizer> tokenizer;
  std::string why_no_tokenizer = "no tokenizer was named";
  /// tokenizer_config.json puts this before a text, if its kind of tokenizer has such a setting.
  /// SGLang and transformers 4 go by it. Transformers 5 and `tokenizer` go by tokenizer.json.
  std::optional<std::vector<text::Token>> configured_start;
  std::optional<text::ChatTemplate> chat_template;
  std::string why_no_template;  ///< It is set if there is a tokenizer but no usable template.
  bool is_base_model = false;   ///< It is known to have no chat template at all.
  int vocabulary = 0;           ///< It is 0 if it is not known.

  /// Returns the ids that a random prompt may hold. Special ones stay out, since a server may take
  /// them for an image or a turn.
  [[nodiscard]] std::vector<text::Token> plain_tokens() const;
};

/// Throws for a damaged file, and not for one that is missing or of an unknown kind.
ModelText read_model_text(text::ModelSource& source);

/// Reads from a hub id, a folder, or a tokenizer.json within one.
ModelText read_model_text(const std::string& name, const text::DownloadProgress& progress);

}  // namespace infersweep::load
