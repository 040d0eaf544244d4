#include "engine_cli/serving.hpp"

#include <nlohmann/json.hpp>

#include "base/utf8.hpp"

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
                                bool is_synthetic, const std::string& chat_format) {
  server::TextInterface text =
      server::load_text_interface(source, config, is_synthetic, chat_format);
  for (const auto& [name, value] : text.defaults.unimplemented) {
    fmt::print(stderr,
               "warning: generation_config.json recommends {} {}, which this engine does not have; "
               "it samples without it\n",
               printable(name), printable(value, 60));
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
