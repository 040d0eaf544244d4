#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/config.hpp"
#include "server/sampling_defaults.hpp"
#include "text/chat_format.hpp"
#include "text/model_source.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::server {

/// Everything that stands between a client's text and a model's tokens.
struct TextInterface {
  std::unique_ptr<text::Tokenizer> tokenizer;
  std::vector<text::Token> eos_tokens;
  SamplingDefaults defaults;
  std::optional<text::ChatFormat> chat_format;
  std::string why_no_chat;  ///< It is set when there is no chat format.
  std::string note;         ///< It tells the log what stands in for a missing tokenizer.
};

/// `chat_format` names a format, or is "auto" to recognise the model's own template. The sampling
/// defaults are left as the engine's own.
TextInterface load_text_interface(text::ModelSource& source, const model::Config& config,
                                  bool synthetic_weights, const std::string& chat_format);

}  // namespace infersweep::server
