#include "rig.hpp"

namespace infersweep::testing::runners_dependencies_test {
namespace {

/// The store opens its port late. The registry counts one more worker at each question.
constexpr const char* service = R"(import http.server, json, sys, time
name, port = sys.argv[1], int(sys.argv[2])
def note(text):
    with open("events", "a") as events:
        print(text, file=events)
workers = []
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        workers.append("w")
        note(f"{name} has {len(workers)}")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"status": {"workers": workers}}).encode())
note(f"{name} starts")
time.sleep(0.3)
note(f"{name} listens")
http.server.HTTPServer(("127.0.0.1", port), Handler).serve_forever()
)";

constexpr const char* recipe = R"(processes:
  store:
    command: [python3, service.py, store, "${store.port}"]
    health-port: true
  registry:
    command: [python3, service.py, registry, "${registry.port}"]
    after: store
    health-path: /workers
    health-count: {at: /status/workers, least: 3}
  server:
    command: [sh, engine.sh]
    after: [registry]
    environment: {BIN: "${bin}", MODEL: "${model-path}", NAME: "${model}", HOST: "${server.host}",
      PORT: "${server.port}"}
service: {process: server, health-path: /health}
)";

TEST_CASE("each process starts once those before it pass their probes, also in a rerun") {
  const Rig rig;
  rig.folder.write("service.py", service);
  rig.folder.write("recipes/scripted.yaml", recipe);
  rig.script_engine("echo server starts >> events");
  const std::string events =
      "store starts\nstore listens\nregistry starts\nregistry listens\n"
      "registry has 1\nregistry has 2\nregistry has 3\nserver starts\n";
  rig.sweep_to(0, {scripted()}, {"--name", "first"});
  CHECK(read_text(rig.folder / "events") == events);

  CHECK(rig.infersweep({"rerun", "first", "--yes"}).code == 0);
  CHECK(read_text(rig.folder / "events") == events + events);
}

TEST_CASE("a process cannot wait for a later one, and a count needs its path") {
  const auto [from, to, error] = GENERATE(table<std::string, std::string, std::string>(
      {{"after: store", "after: server", "scripted.yaml:7: 'after' must name a process above"},
       {"after: store", "after: registry", "not 'registry'"},
       {"health-port: true", "starts-last: true", "does not start last, not 'store'"},
       {"    health-path: /workers\n", "", "'health-count' needs 'health-path'"}}));
  const Rig rig;
  rig.folder.write("recipes/scripted.yaml", replace_all(recipe, from, to));
  check_contains(rig.sweep_to(1, {scripted()}).errors, error);
}

}  // namespace
}  // namespace infersweep::testing::runners_dependencies_test
