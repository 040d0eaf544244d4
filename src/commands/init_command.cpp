#include <climits>

#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"
#include "planning/builtin_support.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

/// What the built-in engine can run on here.
struct Devices {
  std::string runner;
  std::string name;
  int count = 0;  ///< It counts GPUs, or the CPU's threads.

  [[nodiscard]] bool is_cpu() const { return runner == "cpu"; }
};

/// The engine does the looking, since a broken driver may crash or hang.
JsonField examine_machine() {
  constexpr double deadline_seconds = 300;
  const fs::path engine = program_folder() / "infersweep-engine";
  return JsonField::parse(output_of({engine, "doctor", "--format", "json"}, deadline_seconds),
                          "the engine's list of devices");
}

Devices best_devices(const JsonField& machine) {
  for (const char* runner : {"cuda", "hip"}) {
    Devices gpus{.runner = runner};
    for (const JsonField& gpu : machine[runner]["gpus"].items()) {
      if (gpu["usable"].boolean()) {
        gpus.name = gpu["name"].string();
        ++gpus.count;
      }
    }
    if (gpus.count > 0) {
      return gpus;
    }
  }
  const JsonField cpu = machine["cpu"];
  return {"cpu", cpu["name"].string(), cpu["threads"].int32(1, INT_MAX)};
}

std::string describe(const Devices& devices) {
  return fmt::format("{} ({})", printable(devices.name),
                     count_of(devices.count, devices.is_cpu() ? "thread" : "GPU"));
}

std::string model_for(const InitFlags& flags, const Devices& devices) {
  if (!flags.model.empty()) {
    // So that the config works from any folder.
    return is_folder(flags.model) ? fs::canonical(flags.model).string() : flags.model;
  }
  if (flags.synthetic) {
    return data_folder() / "configs/models" / (devices.is_cpu() ? "smollm2-135m" : "qwen3-0.6b");
  }
  return devices.is_cpu() ? "HuggingFaceTB/SmolLM2-135M-Instruct" : "Qwen/Qwen3-0.6B";
}

/// Small enough to end within minutes.
std::string workload_for(const Devices& devices) {
  if (devices.is_cpu()) {
    return R"(      # The standard lengths, 1024 or 8192 in and 1024 out, take long on a CPU.
      - isl: 128
        osl: 32
        search-space:
          - { tp: 1, conc-list: [1, 2, 4] }
)";
  }
  std::string text = R"(      - isl: 1024
        osl: 1024
        search-space:
          - { tp: 1, conc-list: [1, 8, 64] }
)";
  if (devices.count > 1) {
    text += "          - { tp: 2, conc-list: [1, 8, 64] }\n";
  }
  return text;
}

/// A string of JSON is one of YAML too.
std::string in_quotes(const std::string& text) {
  return to_text(Json(text));
}

/// Returns "" if the model can run in any. Throws if it cannot run at all.
std::string only_precision_of(const std::string& model) {
  const sweep::BuiltinSupport support = sweep::builtin_support_for(model, "");
  if (!support.is_known) {
    sweep::note_unchecked_model(model);
  } else if (!support.problem.empty()) {
    fail("the built-in engine cannot run {}: {}. The configs in {} show how to use other engines",
         printable(model, 200), support.problem, (data_folder() / "configs/examples").string());
  }
  return support.precision;
}

std::string starter_config(const InitFlags& flags, const Devices& devices,
                           const std::string& precision) {
  const char* usual_precisions = devices.is_cpu() ? "[bf16, int8]" : "[bf16, fp8]";
  constexpr std::size_t longest_path = 4096;
  const std::string shipped = printable((data_folder() / "configs").string(), longest_path);
  return fmt::format(
      R"(# yaml-language-server: $schema={shipped}/schema.json
#
# A first sweep for {devices}.
# Model, precision, framework and runner may each be a list. Other engines and clusters are in
# {shipped}/examples.

starter:
  model: {model}
  weights: {weights}
  precision: {precision}
  framework: builtin
  runner: {runner}
  scenarios:
    fixed-seq-len:
{workload})",
      fmt::arg("shipped", shipped), fmt::arg("devices", describe(devices)),
      fmt::arg("model", in_quotes(model_for(flags, devices))),
      fmt::arg("weights", flags.synthetic ? "synthetic" : "real"),
      fmt::arg("precision", precision.empty() ? usual_precisions : "[" + precision + "]"),
      fmt::arg("runner", devices.runner), fmt::arg("workload", workload_for(devices)));
}

}  // namespace

int init(const InitFlags& flags) {
  std::error_code ignored;
  if (fs::exists(flags.file, ignored) && !flags.force) {
    fail("{} exists; name another file, or replace it with --force", flags.file.string());
  }
  check_writable(flags.file);
  const std::string precision = flags.model.empty() ? "" : only_precision_of(flags.model);
  const Devices devices = best_devices(examine_machine());
  write_file(flags.file, starter_config(flags, devices, precision));

  if (const std::string driver = gpu_driver(); devices.is_cpu() && !driver.empty()) {
    print_diagnostic("warning: the driver {} is loaded, but no GPU is usable; {}\n", driver,
                     "'infersweep doctor' says why");
  }
  print_diagnostic(
      "Wrote {} for {}. Next:\n"
      "  infersweep run --config-files {} --report report.html\n",
      flags.file.string(), describe(devices), shell_quote(flags.file.string()));
  return 0;
}

}  // namespace infersweep::cli
