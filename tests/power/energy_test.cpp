// Energy from stand-ins for each kind of sensor.

#include <thread>

#include "../cli/workspace.hpp"
#include "../load/bench_run.hpp"
#include "platform/machine.hpp"
#include "power/recorder.hpp"

namespace infersweep::testing::power_energy_test {
namespace {

void answer_slowly(const Exchange& exchange) {
  sleep_seconds(0.1);
  exchange.stream_completion();
}

Environment with_nvml() {
  return {{"LD_LIBRARY_PATH", program_folder().parent_path() / "tests/nvml"}};
}

void check_absent(const JsonField& row) {
  CHECK(row["power_valid"].int32_or(0, 0, 1) == 0);
  CHECK_FALSE(row["avg_power_w"].present());
  CHECK_FALSE(row["joules_per_output_token"].present());
}

/// A /sys whose processors are all in package 1.
struct Sys {
  TempFolder folder;

  Sys() {
    for (const int cpu : allowed_cpus()) {
      folder.write(fmt::format("devices/system/cpu/cpu{}/topology/physical_package_id", cpu),
                   "1\n");
    }
    for (const auto& [zone, name] :
         {std::pair("0", "package-0"), std::pair("1", "package-1"), std::pair("1:0", "core")}) {
      write(zone, "name", name);
      write(zone, "max_energy_range_uj", "1000000000");
      write(zone, "energy_uj", "999000000");
    }
  }

  void write(std::string_view zone, std::string_view file, const std::string& text) const {
    folder.write(fmt::format("class/powercap/intel-rapl:{}/{}", zone, file), text + "\n");
  }
};

TEST_CASE("NVML gives the energy of the named GPUs over the measured window") {
  const ScriptedServer server(answer_slowly);
  const Benched run = bench(
      server.url(), "--num-warmups 3 --power-sensor nvml --power-devices 0,GPU-c,0000:3b:00.0",
      with_nvml());
  REQUIRE(run.code == 0);
  CHECK(run.number("avg_power_w") == Approx(200));
  CHECK(run.number("total_gpu_energy_j") == Approx(600 * run.number("duration")).epsilon(1e-4));
  CHECK(run.number("joules_per_output_token") ==
        Approx(run.number("total_gpu_energy_j") / 40).epsilon(1e-4));
}

TEST_CASE("a sensor that is missing or fails gives no figure and leaves the point valid") {
  const ScriptedServer server(answer_slowly);
  for (const auto& [device, cause] :
       {std::pair("9", "Invalid Argument"), std::pair("3", "GPU is lost")}) {
    const Benched run = bench(
        server.url(), fmt::format("--power-sensor nvml --power-devices {}", device), with_nvml());
    CHECK(run.code == 0);
    check_contains(run.errors, cause);
    check_absent(run.json());
  }
  Environment divided = with_nvml();
  divided["STAND_IN_MIG"] = "GPU-a";
  check_absent(bench(server.url(), "--power-sensor nvml --power-devices 0", divided).json());

  const Sys stuck;
  const Benched run =
      bench(server.url(), "--power-sensor rapl", {{"INFERSWEEP_SYSFS", stuck.folder.path()}});
  check_contains(run.errors, "rapl reads 0 W");
  check_absent(run.json());
}

TEST_CASE("amd-smi is asked for the named GPUs") {
  const TempFolder folder;
  const fs::path program = folder.write("amd-smi", R"(#!/bin/sh
[ "$1 $2 $3 $4 $5" = "metric --power --clock --csv --gpu" ] || exit 1
shift 5
printf 'WARNING: advice\ngpu,socket_power,gfx_voltage\r\n'
for gpu in "$@"; do printf '%s,%s00,N/A\r\n' "$gpu" "$gpu"; done
)");
  fs::permissions(program, fs::perms::owner_all);
  const ScriptedServer server(answer_slowly);
  const Environment path = {{"PATH", folder.path()}};
  CHECK(bench(server.url(), "--power-sensor amd-smi --power-devices 2 5", path)
            .number("avg_total_gpu_power_w") == Approx(700));
  check_absent(bench(server.url(), "--power-sensor amd-smi --power-devices N/A", path).json());
}

TEST_CASE("RAPL counts our own package across the counter's wrap") {
  const Sys sys;
  setenv("INFERSWEEP_SYSFS", sys.folder.path().c_str(), 1);
  const double before = unix_seconds();
  const auto sensor = power::open_rapl();
  unsetenv("INFERSWEEP_SYSFS");
  sys.write("0", "energy_uj", "500000000");
  sys.write("1", "energy_uj", "2000000");
  sys.write("1:0", "energy_uj", "1000000");
  const double watts = sensor->read().at(0).watts;
  CHECK(watts >= 3 / (unix_seconds() - before));
  CHECK(watts <= 3 / 0.05);
}

TEST_CASE("a sweep stores the power of its job's device and nothing without a sensor") {
  const Workspace workspace;
  // Our engine on the CPU, under a GPU's label.
  workspace.folder.write(
      "recipes/relabelled.yaml",
      replace_all(read_text(source_path("engines/recipes/builtin.yaml")), "${device}", "cpu"));
  Environment environment = with_nvml();
  environment.insert(
      {{"CUDA_VISIBLE_DEVICES", "2"}, {"INFERSWEEP_SYSFS", workspace.folder.path()}});
  const Finished sweep = run_to_end(
      workspace.sweep_command(
          {{.framework = "relabelled", .more = "image: none,", .runner = "cuda"}, {.key = "plain"}},
          {"--recipe-dir", "recipes"}),
      workspace.folder.path(), environment);
  INFO(sweep.errors);
  REQUIRE(sweep.code == 0);
  const auto rows = workspace.rows();
  CHECK(rows.at(0)["power_valid"].text() == "1");
  CHECK(rows.at(0)["avg_power_w"].number(0, 1e4) == Approx(300));
  check_contains(read_text(fs::path(rows.at(0)["folder"].string()) / "gpu_metrics.csv"),
                 ",0,300.000\n");
  check_absent(rows.at(1));
  check_contains(rows.at(1)["provenance"]["notes"].text(), "no RAPL counters");
}

}  // namespace
}  // namespace infersweep::testing::power_energy_test
