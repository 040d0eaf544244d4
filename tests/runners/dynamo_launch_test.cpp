// An srt-slurm recipe's whole launch, with the real nginx and our engine behind stand-ins for
// Dynamo.

#include "rig.hpp"
#include "support/scripted_server.hpp"
#include "worker/server_description.hpp"

namespace infersweep::testing::runners_dynamo_launch_test {
namespace {

/// As Dynamo 1.4.2's does, it is healthy with no worker and lists other endpoints too. It admits
/// one more worker at each question, so a launch that does not count them finds none to answer.
constexpr const char* frontend = R"py(import glob, json, socket, sys, threading
port = int(sys.argv[1].split("=")[1])
admitted = []
def pump(source, target):
    while data := source.recv(65536):
        target.sendall(data)
    target.close()
def serve(client):
    request = client.recv(65536)
    if request.startswith(b"GET /health"):
        admitted.extend([name for name in glob.glob("worker.*") if name not in admitted][:1])
        instances = [{"component": "backend", "endpoint": "router-discovery"}] * 3 + [
            {"component": name.split(".")[1], "endpoint": "generate"} for name in admitted]
        body = json.dumps({"status": "healthy", "instances": instances}).encode()
        client.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + body)
    elif len(admitted) < 3:
        client.sendall(b"HTTP/1.1 400 Too early\r\nConnection: close\r\n\r\n")
    else:
        name = min(admitted)
        worker = socket.create_connection(("127.0.0.1", int(name.split(".")[2])))
        worker.sendall(request)
        threading.Thread(target=pump, args=(client, worker), daemon=True).start()
        pump(worker, client)
    client.close()
server = socket.create_server(("127.0.0.1", port))
while True:
    threading.Thread(target=serve, args=(server.accept()[0],), daemon=True).start()
)py";

constexpr const char* worker = R"py(import os, sys
value = lambda flag: sys.argv[sys.argv.index(flag) + 1]
port = os.environ["DYN_SYSTEM_PORT"]
component = "prefill" if value("--disaggregation-mode") == "prefill" else "backend"
with open(f"worker.{component}.{port}", "w") as note:
    print(os.getpid(), file=note)
engine = os.environ["ENGINE"]
os.execv(engine, [engine, "serve", "--model", value("--model-path"), "--served-model-name",
                  value("--served-model-name"), "--host", "127.0.0.1", "--port", port, "--threads", "1"])
)py";

constexpr const char* service = R"py(import http.server, os, sys
name = sys.argv[1]
port = sys.argv[sys.argv.index("-p" if name == "nats" else "--listen-client-urls") + 1]
with open(name + ".pid", "w") as note:
    print(os.getpid(), file=note)
print(name, "is the last to speak", flush=True)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
    def log_message(self, *arguments):
        pass
http.server.HTTPServer(("127.0.0.1", int(port.split(":")[-1])), Handler).serve_forever()
)py";

constexpr const char* recipe = R"(model: {path: weights, container: any}
resources: {gpu_type: any, gpus_per_node: 2, prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, decode_workers: 2}
frontend: {nginx_session_affinity: true}
benchmark: {env: {MY_API_KEY: kept-from-reports}, type: sa-bench, concurrencies: [2], use_chat_template: false, num_prompts_mult: 2}
)";

struct DynamoRig : Rig {
  DynamoRig() {
    folder.write("dynamo/frontend.py", frontend);
    folder.write("dynamo/sglang.py", worker);
    folder.write("service.py", service);
    write_program("etcd", R"(exec python3 service.py etcd "$@")");
    write_program("nats-server", R"(exec python3 service.py nats "$@")");
    environment["PATH"] += ":/usr/sbin";
    environment["ENGINE"] = program_folder() / "infersweep-engine";
    folder.write("recipes/srt-slurm/r.yaml", recipe);
    write_site("models: {weights: " + fixture("tiny-qwen3").string() + "}");
    folder.write("c.yaml", R"(e:
  {image: i, model: org/m, model-prefix: m, runner: cpu, precision: bf16, framework: dynamo-sglang,
  multinode: true, disagg: true, kv-p2p-transfer: nixl, scenarios: {fixed-seq-len: [{isl: 32, osl: 8,
    search-space: [{conc-list: [2], decode: {num-worker: 1, tp: 1, ep: 1, dp-attn: false},
      prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false, additional-settings: [CONFIG_FILE=recipes/srt-slurm/r.yaml]}}]}]}}
)");
  }

  const Arguments run = {"run",          "--config-files", "c.yaml", "--site", "site.yaml",
                         "--recipe-dir", "recipes",        "--name", "first"};

  /// Returns the workers' processes, and forgets them.
  [[nodiscard]] std::vector<int> take_workers() const {
    std::vector<int> processes;
    for (const fs::path& file : list_folder(folder.path())) {
      if (file.filename().native().starts_with("worker.")) {
        processes.push_back(std::stoi(read_text(file)));
        fs::remove(file);
      }
    }
    return processes;
  }
};

TEST_CASE(
    "a recipe's launch waits for every worker, counts its GPUs, and reruns without its file") {
  const DynamoRig rig;
  const Finished first = rig.infersweep(rig.run);
  INFO(first.errors);
  REQUIRE(first.code == 0);
  CHECK(rig.take_workers().size() == 3);
  const JsonField row = rig.rows().at(0);
  CHECK(row["num_prefill_gpu"].text() + "+" + row["num_decode_gpu"].text() == "2+2");
  CHECK(4 * row["tput_per_gpu"].number(0, 1e9) ==
        Approx(2 * row["input_tput_per_gpu"].number(0, 1e9) +
               2 * row["output_tput_per_gpu"].number(0, 1e9)));
  const Finished page = rig.infersweep({"recipe", "first"});
  check_contains(page.output, "recipes/srt-slurm/r.yaml");
  check_contains(page.output, "dynamo.frontend");
  CHECK(run_to_end({"grep", "-rl", "kept-from", "sweeps", "infersweep.db"}, rig.folder.path())
            .output.empty());

  fs::remove_all(rig.folder / "recipes/srt-slurm");
  const Finished again = rig.infersweep({"rerun", "first", "--yes"});
  INFO(again.errors);
  CHECK(again.code == 0);
  CHECK_FALSE(contains(again.errors, "srt_slurm"));
  CHECK(rig.take_workers().size() == 3);
  const std::vector<JsonField> rows = rig.rows();
  REQUIRE(rows.size() == 2);
  const std::string other = rows[rows[0]["run"].string() == "first" ? 1 : 0]["run"].string();
  const std::string comparison = rig.infersweep({"compare", "first", other}).output;
  INFO(comparison);
  CHECK_FALSE(contains(comparison, "launch."));
  CHECK_FALSE(contains(comparison, "srt_slurm"));
}

TEST_CASE("a chat template that nobody can apply fails a job before its workers are ready") {
  const DynamoRig rig;
  const fs::path model = rig.folder.copy_fixture("tiny-qwen3");
  fs::remove(model / "chat_template.jinja");
  fs::remove(model / "tokenizer_config.json");
  rig.write_site("models: {weights: " + model.string() + "}");
  edit_file(rig.folder / "recipes/srt-slurm/r.yaml", "use_chat_template: false, ", "");
  edit_file(rig.folder / "recipes/srt-slurm/r.yaml",
            "frontend:", "environment: {HF_TOKEN: kept-from-results}\nfrontend:");
  CHECK(rig.infersweep(rig.run).code == 1);
  check_contains(rig.column("reason"), "its front end cannot apply");
  CHECK(rig.column("phase") == "model");
  CHECK(run_to_end({"grep", "-rl", "kept-from", "sweeps", "infersweep.db"}, rig.folder.path())
            .output.empty());
}

TEST_CASE("a version that the workers lack is taken from the front end") {
  const ScriptedServer silent([](const Exchange& exchange) { exchange.reply(404, "{}"); });
  const ScriptedServer front([](const Exchange& exchange) {
    exchange.reply(200, R"({"openapi": "3.1.0", "info": {"version": "1.4.2"}})");
  });
  const auto version_at = [&](const char* key) {
    return sweep::describe_by_recipe({.root = front.url()}, {.root = silent.url()},
                                     {.describe_path = "/openapi.json", .version_key = key})
        .json;
  };
  CHECK(version_at("info/version") == R"({"version":"1.4.2"})");
  CHECK(version_at("openapi/version") == "{}");
}

TEST_CASE("a service that dies fails the job with its name and log, and nothing is left") {
  const DynamoRig rig;
  Program sweep(joined(joined({"infersweep"}, rig.run), joined(without_end, {"--retries", "0"})),
                rig.folder.path(), rig.environment);
  // The front end sends everything to the first of the decode workers' files.
  std::vector<std::string> names;
  wait_until("both decode workers have started", [&] {
    names.clear();
    for (const fs::path& file : list_folder(rig.folder.path())) {
      if (file.filename().native().starts_with("worker.backend.")) {
        names.push_back(file.extension().native().substr(1));
      }
    }
    return names.size() == 2;
  });
  wait_for_load_on(std::stoi(std::ranges::min(names)));
  kill(std::stoi(read_text(rig.folder / "etcd.pid")), SIGKILL);
  Rig::finish(sweep, 1);
  check_contains(rig.column("reason"), "the etcd process was killed");
  check_contains(rig.column("log_tail"), "etcd is the last to speak");
  std::vector<int> processes = rig.take_workers();
  processes.push_back(std::stoi(read_text(rig.folder / "nats.pid")));
  CHECK(std::ranges::none_of(processes, is_running));
}

}  // namespace
}  // namespace infersweep::testing::runners_dynamo_launch_test
