#pragma once

// What the commands that answer HTTP share.

#include "engine_cli/commands.hpp"
#include "server/text_interface.hpp"

namespace infersweep::engine_cli {

/// Logs any note about a missing tokenizer.
server::TextInterface load_text(text::ModelSource& source, const model::Config& config,
                                bool is_synthetic, const std::string& chat_format);

/// Adds one rank's or worker's GPUs and fallbacks to those of `whole`.
void merge_hardware(Json& whole, const Json& part);

}  // namespace infersweep::engine_cli
