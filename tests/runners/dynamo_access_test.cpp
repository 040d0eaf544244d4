// Who can reach a launch with Dynamo's programs, etcd and NATS.

#include "runners/launch/access.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::runners_dynamo_access_test {
namespace {

using plan::Text;
using runners::Access;

Text host_of(const std::string& process) {
  return {{{.kind = Text::Part::Kind::host, .value = process}}};
}

struct DynamoLaunch : runners::Launch {
  DynamoLaunch() {
    settings.entry = "cpu";
    const std::map<std::string, Text> services = {{"ETCD_ENDPOINTS", host_of("etcd")},
                                                  {"NATS_SERVER", host_of("nats")}};
    plan.processes = {
        {.name = "etcd",
         .argv = {Text::of("etcd"), Text::of("--listen-client-urls"), host_of("etcd")}},
        {.name = "nats",
         .argv = {Text::of("/usr/sbin/nats-server"), Text::of("-a"), host_of("nats")}},
        {.name = "server",
         .argv = {Text::of("python3")},
         .environment = services,
         .fits_flags = true},
        {.name = "frontend", .argv = {Text::of("python3")}, .environment = services},
        {.name = "nginx", .argv = {Text::of("nginx")}, .files = {{"conf", host_of("nginx")}}}};
  }

  plan::PlannedProcess& process(const std::string& name) {
    return *std::ranges::find(plan.processes, name, &plan::PlannedProcess::name);
  }

  /// Returns the variables of Dynamo's that the launch adds for a process.
  std::string variables_of(const std::string& name) {
    Command command;
    restrict_access(command, process(name), *this);
    std::string text;
    for (const auto& [variable, value] : command.environment) {
      text += variable.starts_with("DYN_") ? fmt::format("{}={} ", variable, value) : "";
    }
    return text;
  }

  [[nodiscard]] Access access() const { return access_of(plan, settings); }
};

TEST_CASE("on one machine Dynamo is told to listen on loopback") {
  DynamoLaunch launch;
  launch.process("server").node = GENERATE(0, 1);
  CHECK(launch.access() == Access::loopback);
  for (const char* name : {"server", "frontend"}) {
    CHECK(launch.variables_of(name) ==
          "DYN_EVENT_PLANE=nats DYN_HTTP_HOST=127.0.0.1 DYN_SYSTEM_HOST=127.0.0.1 "
          "DYN_TCP_RESPONSE_STREAM_HOST=lo DYN_TCP_RPC_HOST=127.0.0.1 ");
  }
  CHECK(launch.variables_of("etcd").empty());
}

TEST_CASE("across nodes Dynamo keeps its own addresses, and the plan says that it is open") {
  DynamoLaunch launch;
  launch.settings.slurm.emplace();
  CHECK(launch.access() == Access::loopback);

  launch.process("server").node = 1;
  CHECK(launch.variables_of("server").empty());
  CHECK(launch.access() == Access::open);
  check_contains(runners::why_open(launch.plan), "neither do its etcd and NATS");
}

TEST_CASE("a Dynamo launch with one socket beyond loopback is open") {
  DynamoLaunch launch;
  SECTION("the site names another address") {
    launch.settings.environment["DYN_SYSTEM_HOST"] = "0.0.0.0";
    check_contains(launch.variables_of("server"), "DYN_SYSTEM_HOST=0.0.0.0 ");
  }
  SECTION("the recipe chooses ZeroMQ") {
    launch.process("server").environment["DYN_EVENT_PLANE"] = Text::of("zmq");
  }
  SECTION("there is no NATS for the events") {
    launch.process("server").environment.erase("NATS_SERVER");
  }
  SECTION("a flag of the front end names another address") {
    launch.process("frontend").argv.push_back(Text::of("--http-host=192.0.2.1"));
  }
  SECTION("NATS is given no address") {
    launch.process("nats").argv.resize(1);
  }
  SECTION("etcd is given the wildcard address too") {
    launch.process("etcd").argv.push_back(Text::of("--listen-peer-urls=http://0.0.0.0:2380"));
  }
  SECTION("nginx is given only a port") {
    launch.process("nginx").files["conf"] = Text::of("listen 8000;");
  }
  CHECK(launch.access() == Access::open);
}

}  // namespace
}  // namespace infersweep::testing::runners_dynamo_access_test
