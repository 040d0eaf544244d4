#include "engine_cli/serving.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"

namespace infersweep::engine_cli {

void require_key_beyond_loopback(const server::HttpServer& http, const ServeFlags& flags) {
  if (flags.api_key.empty() && !flags.allows_no_key && !http.is_on_loopback()) {
    fail<UsageError>(
        "--host {} lets other machines connect, so the server needs a key: set INFERSWEEP_API_KEY, "
        "or pass --allow-no-key to serve everybody",
        flags.host);
  }
}

void log_failure(const std::string& failure) {
  if (!failure.empty()) {
    fmt::print(stderr, "error: {}\n", failure);
  }
}

server::TextInterface load_text(text::ModelSource& source, const model::Config& config,
                                bool is_synthetic, const TextFlags& flags) {
  server::TextInterface text = server::load_text_interface(source, config, is_synthetic,
                                                           flags.chat_format, flags.chat_template);
  if (flags.generation_config == "auto") {
    // Older checkpoints have these settings in config.json, where transformers finds them too.
    const auto path = source.find("generation_config.json");
    const JsonField file = JsonField::load(path ? *path : source.require("config.json"));
    text.defaults = server::read_sampling_defaults(file);
    if (!is_synthetic) {  // Synthetic weights' output means nothing, with those settings or
                          // without.
      server::refuse_unimplemented_defaults(file);
    }
  }
  if (!text.note.empty()) {
    fmt::print(stderr, "note: {}\n", text.note);
  }
  return text;
}

void merge_hardware(Json& whole, const Json& part) {
  for (const char* key : {"pci_addresses", "fallbacks"}) {
    for (const Json& item : part.value(key, Json::array())) {
      Json& list = whole[key];
      if (std::find(list.begin(), list.end(), item) == list.end()) {
        list.push_back(item);
      }
    }
  }
}

}  // namespace infersweep::engine_cli
