#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "engine_cli/commands.hpp"
#include "engine_cli/model_setup.hpp"
#include "model/capacity.hpp"
#include "model/tensor_table.hpp"
#include "reference/reference_device.hpp"

namespace infersweep::engine_cli {

int run_inspect(const ModelFlags& flags, const std::string& format) {
  StatusLine status(progress_log_seconds);
  text::ModelSource source = open_source(flags.model, flags.revision, status);
  source.require("config.json");
  source.find("hf_quant_config.json");  // A file that cannot be fetched says nothing of the model.
  Json report;
  try {
    const model::Config config = model::load_config(source);
    kernels::Arena sizer;
    const model::TensorTable table =
        model::make_tensor_table(config, {}, *kernels::reference::make_device(), sizer);
    report = {
        {"runs", true}, {"model_type", config.model_type}, {"parameters", table.parameters()}};
    if (config.quantization.is_declared()) {
      report["precision"] = model::precision_name(model::main_format(table.formats()));
    }
  } catch (const Error& error) {
    if (format != "json") {
      throw;
    }
    report = {{"runs", false}, {"problem", error.what()}};
  }
  if (format == "json") {
    fmt::print("{}\n", to_text(report));
  } else {
    fmt::print(
        "The engine runs this {} model of {} parameters{}.\n",
        report["model_type"].get<std::string>(), report["parameters"].dump(),
        report.contains("precision") ? ", only in " + report["precision"].get<std::string>() : "");
  }
  return 0;
}

}  // namespace infersweep::engine_cli
