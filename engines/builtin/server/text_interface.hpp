#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/config.hpp"
#include "server/sampling_defaults.hpp"
#include "text/chat_template.hpp"
#include "text/model_source.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::server {

/// Everything that stands between a client's text and a model's tokens.
struct TextInterface {
  std::unique_ptr<text::Tokenizer> tokenizer;
  std::vector<text::Token> eos_tokens;
  SamplingDefaults defaults;
  std::optional<text::ChatTemplate> chat_template;
  std::string why_no_chat;  ///< It is set when there is no chat template.
  std::string note;         ///< It tells the log of a tokenizer or a template that cannot be used.
};

/// `chat_format` names a bundled template, or is "auto". In that case the template is the Jinja
/// source `chat_template`, or the model's own if that is empty. The sampling defaults are left as
/// the engine's own.
TextInterface load_text_interface(text::ModelSource& source, const model::Config& config,
                                  bool synthetic_weights, const std::string& chat_format,
                                  const std::string& chat_template = "");

}  // namespace infersweep::server
