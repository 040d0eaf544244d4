// Sharing one machine. Its GPUs are stand-ins for the drivers' listings; the engine is on the CPU.

#include <numeric>

#include <rapidcheck.h>

#include "rig.hpp"
#include "runners/devices/gpus.hpp"
#include "runners/launch/placement.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::runners_devices_test {
namespace {

constexpr const char* wait_for_two =
    R"sh(until [ "$(wc -l < launches)" -ge 2 ]; do sleep 0.02; done)sh";
constexpr const char* wait_for_go = "until [ -e go ]; do sleep 0.02; done";

void wait_for_words(const Program& sweep, const std::string& words) {
  wait_until("it says: " + words, [&] { return contains(sweep.errors(), words); });
}

TEST_CASE("jobs side by side get their own GPUs and ports from among the visible ones") {
  Rig rig;
  rig.add_nvidia_driver();
  rig.environment["CUDA_VISIBLE_DEVICES"] = "2, GPU-a,7,1";
  rig.script_engine(wait_for_two);
  rig.sweep_to(0, {scripted("2", "cuda")}, {"--repeat", "4", "--parallel", "3"});

  const auto launches = rig.launches();
  REQUIRE(launches.size() == 4);
  CHECK(std::set{launches[0].gpus, launches[1].gpus} == std::set<std::string>{"0", "2"});
  CHECK(launches[0].port != launches[1].port);
  for (const JsonField& row : rig.rows()) {
    const std::string gpu = row["provenance"]["processes"].at(0)["gpus"].at(0).string();
    CHECK(is_among(gpu, {"GPU-a", "GPU-c"}));
    CHECK(row["avg_power_w"].number(0, 1e4) == Approx(gpu == "GPU-a" ? 100 : 300));
  }
}

TEST_CASE("a GPU that the user may not open has no number") {
  Rig rig;
  rig.add_nvidia_driver();
  rig.environment["STAND_IN_FORBIDDEN"] = "GPU-a";
  rig.environment["CUDA_VISIBLE_DEVICES"] = "1";
  rig.sweep_to(0, {scripted("2", "cuda")});
  CHECK(rig.rows().at(0)["avg_power_w"].number(0, 1e4) == Approx(300));
}

TEST_CASE("a job gets a free MIG instance, and not the whole GPU's power") {
  Rig rig;
  rig.add_nvidia_driver();
  rig.environment["STAND_IN_MIG"] = "GPU-a";
  rig.environment["CUDA_VISIBLE_DEVICES"] = "0";
  rig.folder.write("gpu-users", "MIG-x 1\n");
  const Finished sweep = rig.sweep_to(0, {scripted("2", "cuda")});
  CHECK(rig.launches().at(0).gpus == "MIG-y");
  CHECK_FALSE(rig.rows().at(0)["avg_power_w"].present());
  check_contains(sweep.errors + rig.rows().at(0).text(), "divided by MIG");
}

TEST_CASE("jobs side by side get their own cores") {
  Rig rig;
  const bool has_two = usable_cpus() > 1;
  rig.script_engine(has_two ? wait_for_two : "");
  rig.sweep_to(0, {scripted()}, {"--repeat", "2", "--parallel", "2"});
  CHECK((rig.launches().at(0).cores != rig.launches().at(1).cores) == has_two);
}

TEST_CASE("a sweep waits for the devices of another") {
  Rig rig;
  rig.environment["CUDA_VISIBLE_DEVICES"] = "0";
  const Entry entry = scripted("2", GENERATE("cpu", "cuda"));
  rig.script_engine(wait_for_go);
  const auto first = rig.start({entry}, {"--out", "same"});
  rig.wait_for_launch(1);
  rig.sweep_to(1, {entry}, {"--out", "same", "--queue-timeout", "0.3"});
  const auto second = rig.start({entry}, {"--out", "same"});
  wait_for_words(*second, "is in use by another job");
  CHECK(rig.launches().size() == 1);

  rig.folder.write("go", "");
  Rig::finish(*first, 0);
  Rig::finish(*second, 0);
  CHECK(rig.column("status") == "ok failed ok");
  CHECK(rig.rows().at(1)["failure_class"].string() == "allocation");
}

TEST_CASE("a GPU that a stranger uses is passed over or waited for") {
  Rig rig;
  rig.add_nvidia_driver();
  rig.environment["CUDA_VISIBLE_DEVICES"] = "0,1";
  rig.folder.write("gpu-users", "GPU-a 1\n");
  Entry entry = scripted("2", "cuda");
  rig.sweep_to(0, {entry});
  CHECK(rig.launches().at(0).gpus == "1");

  entry.tp = 2;
  const auto sweep = rig.start({entry});
  wait_for_words(*sweep, "GPU GPU-a is in use by process 1");
  rig.folder.write("gpu-users", "");
  Rig::finish(*sweep, 0);
  CHECK(rig.launches().at(1).gpus == "0,1");
}

TEST_CASE("a stranger on a job's GPU makes the point invalid and has it measured again") {
  Rig rig;
  rig.add_nvidia_driver();
  rig.script_engine(
      R"(echo "GPU-a $$" > gpu-users; [ $LAUNCH -gt 1 ] || echo GPU-a 1 >> gpu-users)");
  rig.environment["CUDA_VISIBLE_DEVICES"] = "0";
  if (GENERATE(true, false)) {
    const auto sweep = rig.start({scripted("2", "cuda")});
    wait_for_words(*sweep, "used GPU GPU-a; trying again");
    rig.folder.write("gpu-users", "");
    check_contains(Rig::finish(*sweep, 0).errors, "invalid");
    CHECK(rig.column("attempt") == "2");
  } else {
    rig.sweep_to(0, {scripted("2", "cuda")}, {"--no-exclusive"});
    check_contains(rig.rows().at(0)["provenance"]["notes"].text(), "used GPU GPU-a");
  }
}

TEST_CASE("others on a job's cores are noted") {
  Rig rig;
  // On one core, so that the hog takes half of it however large the machine is.
  rig.prefix = {"taskset", "-c", std::to_string(allowed_cpus().front())};
  Program hog(joined(rig.prefix, {"sh", "-c", "while :; do :; done"}));
  const Finished sweep =
      rig.sweep_to(0, {scripted()}, {"--num-prompts", "200", "--request-rate", "100"});
  check_contains(sweep.errors, "other processes took");
  rig.sweep_to(1, {scripted()}, {"--exclusive", "--queue-timeout", "0.1"});
  check_contains(rig.column("reason"), "is in use by other processes");
}

TEST_CASE("a decoy on a job's port gets no load and is left running") {
  Rig rig;
  rig.script_engine("[ $LAUNCH -gt 1 ] || sleep 600");
  const auto sweep = rig.start({scripted()});
  const ScriptedServer decoy(
      [](const Exchange& exchange) {
        if (exchange.request.method == "POST") {
          exchange.stream_completion();
        } else {
          exchange.reply(200, fmt::format(R"({{"data":[{{"id":"{}"}}]}})", Entry().model));
        }
      },
      rig.wait_for_launch(1).port);
  check_contains(Rig::finish(*sweep, 0).errors, "has taken the port");
  CHECK(std::ranges::count(decoy.requests(), "POST", &ReceivedRequest::method) == 0);
  CHECK(rig.column("attempt") == "2");
}

TEST_CASE("AMD's GPUs and their users are read from the driver's files") {
  const TempFolder root;
  const std::string driver = "sys/class/kfd/kfd/";
  for (int node = 0; node < 5; ++node) {
    const std::string folder = fmt::format("{}topology/nodes/{}/", driver, node);
    root.write(folder + "gpu_id", std::to_string(node * 1000));  // The first is a CPU.
    root.write(folder + "properties",
               fmt::format("location_id {}\ndomain 0\ndrm_render_minor {}\nunique_id {}\n",
                           (0x10 + node) << 8, 127 + node, 0xab00 + node));
    if (node != 2) {  // Another job's.
      root.write(fmt::format("dev/dri/renderD{}", 127 + node), "");
    }
  }
  root.write(driver + "proc/71/vram_4000", "4096");
  root.write(driver + "proc/72/vram_4000", "0");
  root.write(driver + "proc/73/queues/0/gpuid", "4000");
  setenv("INFERSWEEP_SYSFS", (root / "sys").c_str(), 1);
  setenv("ROCR_VISIBLE_DEVICES", "1,GPU-000000000000ab04", 1);
  setenv("HIP_VISIBLE_DEVICES", "1,0", 1);
  const std::vector<runners::Gpu> gpus = runners::visible_gpus("hip").value();
  REQUIRE(gpus.size() == 2);
  CHECK(gpus[0].id == "0000:14:00.0");
  CHECK(gpus[1].render_node == root / "dev/dri/renderD130");
  CHECK(runners::variables_showing("hip", {gpus[0]}).at("HIP_VISIBLE_DEVICES") == "1");
  CHECK(runners::users_of("hip", gpus[0]) == std::set{71, 73});
  for (const char* name : {"INFERSWEEP_SYSFS", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    unsetenv(name);
  }
}

TEST_CASE("processes that ask for GPUs never share one") {
  CHECK(rc::check([] {
    plan::LaunchPlan plan{.devices = *rc::gen::inRange(1, 9)};
    for (int count = *rc::gen::inRange(1, 7); count > 0; --count) {
      const int gpus = *rc::gen::inRange(-1, 5);
      plan.processes.push_back({.node = *rc::gen::inRange(0, 3),
                                .gpus = gpus < 0 ? std::nullopt : std::optional(gpus),
                                .mpi_nodes = gpus > 0 ? *rc::gen::inRange(0, 3) : 0});
    }
    runners::Settings settings{.device = "cuda"};
    if (*rc::gen::arbitrary<bool>()) {
      settings.slurm.emplace();
    }
    const std::vector<int> totals = runners::gpus_for(plan, settings);
    const auto places = runners::places_for(plan, settings);
    std::map<std::pair<int, int>, const plan::PlannedProcess*> owners;
    for (std::size_t index = 0; index < places.size(); ++index) {
      const plan::PlannedProcess& process = plan.processes[index];
      RC_ASSERT(std::ssize(places[index]) == process.nodes());
      for (const runners::Place& place : places[index]) {
        RC_ASSERT(place.own.count == process.gpus.value_or(plan.devices));
        RC_ASSERT(place.own.first == place.all.first + place.in_plan.first);
        for (int gpu = place.own.first; gpu < place.own.first + place.own.count; ++gpu) {
          const auto* owner = owners.try_emplace({place.node, gpu}, &process).first->second;
          RC_ASSERT(owner == &process || (!owner->gpus && !process.gpus));
          RC_ASSERT(owner->node == process.node);
        }
      }
    }
    RC_ASSERT(std::ssize(owners) == std::accumulate(totals.begin(), totals.end(), 0));
  }));
}

}  // namespace
}  // namespace infersweep::testing::runners_devices_test
