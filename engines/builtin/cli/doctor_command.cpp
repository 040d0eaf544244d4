#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "cpu/paths.hpp"
#include "engine_cli/commands.hpp"
#include "gpu/modules.hpp"
#include "mpi/mpi_comm.hpp"
#include "platform/machine.hpp"

namespace infersweep::engine_cli {
namespace {

namespace gpu = kernels::gpu;

std::string examine_mpi() {
  try {
    kernels::mpi::require_module();
    return is_program("mpirun") ? "several, with MPI" : "only one, since mpirun is not on the PATH";
  } catch (const Error& error) {
    return fmt::format("only one: {}", error.what());
  }
}

Json examine_cpu() {
  Json paths = Json::array();
  for (const kernels::cpu::KernelSet& path : kernels::cpu::usable_paths()) {
    paths.push_back(path.name);
  }
  return {{"name", cpu_name()},
          {"threads", usable_cpus()},
          {"available_bytes", available_memory()},
          {"kernels", paths},
          {"ranks", examine_mpi()}};
}

/// Opens the GPU and runs the self-test, as serving would.
Json examine_gpu(const gpu::Module& module, int index, const gpu::GpuFacts& facts) {
  Json report = {{"name", facts.name},
                 {"architecture", facts.architecture},
                 {"memory_bytes", facts.memory_bytes},
                 {"usable", false}};
  try {
    const auto device = gpu::make_device(module.open(index));
    const kernels::DeviceInfo info = device->info();
    report.update({{"available_bytes", device->available_bytes()},
                   {"kernels", info.kernels},
                   {"library", join(info.libraries, ", ")},
                   {"fallbacks", info.fallbacks},
                   {"usable", true}});
  } catch (const std::runtime_error& error) {
    report["problem"] = error.what();
  }
  return report;
}

/// Holds what was learnt up to the first problem.
Json examine_back_end(const std::string& name) {
  Json report = {{"gpus", Json::array()}};
  try {
    const gpu::Module& module = gpu::load_module(name);
    report["module"] = module_path(name).string();
    report["targets"] = module.targets();
    report["driver"] = module.driver();
    for (const gpu::GpuFacts& facts : module.gpus()) {
      const auto index = static_cast<int>(report["gpus"].size());
      report["gpus"].push_back(examine_gpu(module, index, facts));
    }
  } catch (const std::runtime_error& error) {
    report["problem"] = error.what();
  }
  return report;
}

void print_fact(std::string_view label, const std::string& text) {
  fmt::print("  {:<10}{}\n", label, text);
}

void print_gpu(std::size_t index, const Json& report) {
  print_fact(fmt::format("GPU {}", index),
             fmt::format("{}, {}, {}", report.value("name", ""), report.value("architecture", ""),
                         format_bytes(report["memory_bytes"])));
  if (report.contains("problem")) {
    print_fact("", "unusable: " + report.value("problem", ""));
    return;
  }
  const std::string library = report["library"];
  print_fact("", fmt::format("usable: {} tiles{}, {} available", report.value("kernels", ""),
                             library.empty() ? "" : " and " + library,
                             format_bytes(report["available_bytes"])));
  for (const Json& fallback : report["fallbacks"]) {
    print_fact("", "warning: " + fallback.get<std::string>());
  }
}

void print_back_end(const std::string& name, const Json& report) {
  fmt::print("{}\n", name);
  if (report.contains("module")) {
    print_fact("module", report["module"]);
    print_fact("targets", join(report["targets"], ", "));
  }
  if (report.contains("driver")) {
    print_fact("driver", report["driver"]);
  }
  for (std::size_t index = 0; index < report["gpus"].size(); ++index) {
    print_gpu(index, report["gpus"][index]);
  }
  if (report.contains("problem")) {
    print_fact("unusable", report["problem"]);
  }
}

}  // namespace

int run_doctor(const std::string& format) {
  const Json report = {
      {"cpu", examine_cpu()}, {"cuda", examine_back_end("cuda")}, {"hip", examine_back_end("hip")}};
  if (format == "json") {
    fmt::print("{}\n", to_text(report, 2));
    return 0;
  }
  const Json& cpu = report["cpu"];
  fmt::print("cpu\n");
  print_fact("usable",
             fmt::format("{}, {}, {} available", cpu.value("name", ""),
                         count_of(cpu["threads"], "thread"), format_bytes(cpu["available_bytes"])));
  print_fact("kernels", join(cpu["kernels"], ", "));
  print_fact("ranks", cpu["ranks"]);
  print_back_end("cuda", report["cuda"]);
  print_back_end("hip", report["hip"]);
  return 0;
}

}  // namespace infersweep::engine_cli
