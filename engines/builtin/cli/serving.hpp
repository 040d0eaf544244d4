#pragma once

// The commands that answer HTTP share these functions.

#include "engine_cli/commands.hpp"
#include "server/text_interface.hpp"

namespace infersweep::engine_cli {

/// Throws a UsageError if other machines could use `http` without a key, unless the flags allow
/// that.
void require_key_beyond_loopback(const server::HttpServer& http, const ServeFlags& flags);

/// Logs why a rank or worker can no longer be used. An empty `failure` is none.
void log_failure(const std::string& failure);

/// Logs any note about a missing tokenizer.
server::TextInterface load_text(text::ModelSource& source, const model::Config& config,
                                bool is_synthetic, const TextFlags& flags);

/// Adds one rank's or worker's GPUs and fallbacks to those of `whole`.
void merge_hardware(Json& whole, const Json& part);

}  // namespace infersweep::engine_cli
