#include <nlohmann/json.hpp>

#include "base/machine.hpp"
#include "engine_cli/commands.hpp"
#include "server/api.hpp"
#include "server/http_server.hpp"

namespace infersweep::engine_cli {

int serve(const ModelFlags& model_flags, const ServeFlags& flags) {
  raise_open_file_limit();
  server::HttpServer http(flags.host, flags.port);
  ModelSetup setup(model_flags);

  // Before the weights, so that the memory which parsing takes is returned by then.
  server::TextInterface text = server::load_text_interface(
      setup.source(), setup.config(), model_flags.synthetic(), flags.chat_format);
  if (!text.note.empty()) {
    setup.log("note: " + text.note);
  }
  model::Model& model = setup.load();

  const std::string& name =
      flags.served_model_name.empty() ? model_flags.model : flags.served_model_name;
  server::Api api(
      {.model_name = name, .api_key = flags.api_key, .description = to_text(setup.describe())},
      std::move(text), model);
  http.run(api, [&] { setup.log(fmt::format("serving {} at {}", name, http.url())); });
  return 0;
}

}  // namespace infersweep::engine_cli
