#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "engine_cli/commands.hpp"
#include "kernels/tracing_device.hpp"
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
  server::ApiSettings settings{
      .model_name = name, .api_key = flags.api_key, .description = to_text(setup.describe())};
  if (auto* tracer = dynamic_cast<kernels::TracingDevice*>(&setup.device())) {
    const fs::path folder = model_flags.profile_folder;
    make_folder(folder);
    settings.start_profile = [tracer] { tracer->start(); };
    settings.stop_profile = [tracer, folder] {
      write_file(folder / fmt::format("trace-{:.3f}.json", unix_seconds()), tracer->stop());
    };
  }
  server::Api api(std::move(settings), std::move(text), model);
  http.run(api, [&] { setup.log(fmt::format("serving {} at {}", name, http.url())); });
  return 0;
}

}  // namespace infersweep::engine_cli
