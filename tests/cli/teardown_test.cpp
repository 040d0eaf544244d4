// Sweeps whose engines die, hang or lie, and sweeps that are interrupted.

#include <csignal>

#include "platform/machine.hpp"
#include "support/scripted_server.hpp"
#include "workspace.hpp"

namespace infersweep::testing::cli_teardown_test {
namespace {

/// Runs until it is stopped, if given enough prompts.
const Arguments endless = {"--num-prompts", "1000000", "--num-warmups", "0"};

const std::string real_engine =
    R"(exec "$BIN/infersweep-engine" serve --model "$MODEL" --port "$PORT" --threads 1)";

/// A sweep in the background whose first job runs `script` as its engine, after starting a child.
/// Its second job runs the built-in engine.
class WrappedSweep {
 public:
  explicit WrappedSweep(const std::string& script, const Arguments& flags = {},
                        bool second_job = false)
      : program_(command(script, flags, second_job), workspace.folder.path()) {
    wait_until("the engine starts", [&] { return is_file(workspace.folder / "started"); });
    const std::string line = read_text(workspace.folder / "started");
    const auto words = split(trim(line), ' ');
    leader = static_cast<int>(parse_integer(words.at(0)).value());
    child = static_cast<int>(parse_integer(words.at(1)).value());
    port = static_cast<int>(parse_integer(words.at(2)).value());
  }

  void signal(int number) { program_.process().signal(number); }

  /// Also checks that nothing of the engine is left.
  Finished finish() {
    Finished finished = program_.finish();
    CHECK_FALSE(is_running(leader));
    CHECK_FALSE(is_running(child));
    return finished;
  }

  Workspace workspace;
  int leader = 0;
  int child = 0;
  int port = 0;

 private:
  Arguments command(const std::string& script, Arguments flags, bool second_job) const {
    workspace.folder.write("engine.sh",
                           "sleep 600 &\necho $$ $! $PORT > starting\n"
                           "mv starting started\n" +
                               script);
    workspace.folder.write("recipes/wrapped.yaml", R"(processes:
  server:
    command: [sh, engine.sh]
    environment: {BIN: "${bin}", MODEL: "${model}", PORT: "${server.port}"}
service: {process: server, health-path: /health}
)");
    flags.insert(flags.end(), {"--recipe-dir", "recipes"});
    std::vector<Entry> entries = {{.framework = "wrapped", .more = "image: none,"}};
    if (second_job) {
      entries.push_back({.key = "second"});
    }
    return workspace.sweep_command(entries, flags);
  }

  Program program_;
};

/// A healthy server for `model` whose completions are up to `complete`.
ScriptedServer::Script engine_that(const std::string& model,
                                   const ScriptedServer::Script& complete) {
  return [=](const Exchange& exchange) {
    if (exchange.request.method == "POST") {
      complete(exchange);
    } else {
      exchange.reply(200, fmt::format(R"({{"data":[{{"id":"{}"}}]}})", model));
    }
  };
}

TEST_CASE("success ends the engine's whole process group") {
  CHECK(WrappedSweep(real_engine).finish().code == 0);
}

TEST_CASE("an engine ends its own children before they are signalled") {
  // Like SGLang, it takes a while to act on SIGTERM.
  WrappedSweep sweep(
      R"(sh -c 'trap "echo child >> ended; exit" TERM; touch ready; sleep 600 & wait' &
helper=$!
trap 'sleep 0.5; echo engine >> ended; kill $helper; wait $helper; exit' TERM
touch armed; wait)");
  const TempFolder& folder = sweep.workspace.folder;
  wait_until("both listen", [&] { return is_file(folder / "ready") && is_file(folder / "armed"); });
  sweep.signal(SIGINT);
  CHECK(sweep.finish().code == 130);
  CHECK(read_text(folder / "ended") == "engine\nchild\n");
}

TEST_CASE("an interrupt under load ends the process group and exits with 130") {
  WrappedSweep sweep(real_engine, endless, true);
  wait_for_load_on(sweep.port);
  sweep.signal(GENERATE(SIGINT, SIGTERM));
  CHECK(sweep.finish().code == 130);
  CHECK(sweep.workspace.rows().empty());
}

TEST_CASE("an interrupt during start-up ends an engine that ignores SIGTERM", "[waits]") {
  WrappedSweep sweep("trap '' TERM; touch deaf; sleep 600");
  wait_until("it ignores SIGTERM", [&] { return is_file(sweep.workspace.folder / "deaf"); });
  sweep.signal(SIGINT);
  CHECK(sweep.finish().code == 130);
}

/// Leaves a process that has a session of its own, no parent, and no ear for SIGTERM.
constexpr const char* escape =
    R"((setsid sh -c 'trap "" TERM; echo $$ > leaving; mv leaving left; exec sleep 600' &)
while [ ! -e left ]; do sleep 0.01; done
)";

int escaped_from(const WrappedSweep& sweep) {
  const fs::path file = sweep.workspace.folder / "left";
  wait_until("a process escapes", [&] { return is_file(file); });
  return static_cast<int>(parse_integer(trim(read_text(file))).value());
}

TEST_CASE("a process that escapes its engine does not outlive the job") {
  const bool succeeds = GENERATE(true, false);
  WrappedSweep sweep(escape + (succeeds ? real_engine : "echo CUDA out of memory; exit 1"));
  const int escaped = escaped_from(sweep);
  CHECK(sweep.finish().code == (succeeds ? 0 : 1));
  CHECK_FALSE(is_running(escaped));
  CHECK(sweep.workspace.rows().at(0)["reason"].string() ==
        (succeeds ? "" : "the server process exited with code 1: CUDA out of memory"));
  CHECK(sweep.workspace.rows().at(0)["failure_class"].string_or("") ==
        (succeeds ? "" : "out-of-memory"));
}

TEST_CASE("a sweep that is killed leaves nothing of its own and touches nothing else") {
  const WrappedSweep neighbour(std::string(escape) + "sleep 600");
  WrappedSweep sweep(escape + real_engine, endless);
  const int escaped = escaped_from(sweep);
  wait_for_load_on(sweep.port);
  sweep.signal(SIGKILL);
  wait_until("all have ended", [&] {
    return !is_running(escaped) && !is_running(sweep.leader) && !is_running(sweep.child);
  });
  CHECK(sweep.finish().code == 128 + SIGKILL);
  CHECK(is_running(neighbour.leader));
  CHECK(is_running(escaped_from(neighbour)));
}

TEST_CASE("a sweep runs through a bundled loader") {
  const Workspace workspace;
  const std::string script = R"(mkdir bin
      cp -L $(ldd "$1/infersweep" | grep -o '/[^ ]*/ld-linux[^ ]*' | head -n 1) bin/ld.so
      printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$PWD/bin/ld.so" "$1/infersweep" > bin/infersweep
      chmod +x bin/infersweep && ln -s "$1/infersweep-engine" bin && ln -s "$1/../share" .)";
  REQUIRE(workspace.run({"sh", "-ec", script, "sh", program_folder()}).code == 0);
  Arguments command = workspace.sweep_command({{}});
  command.front() = workspace.folder / "bin/infersweep";
  const Finished finished = workspace.run(command);
  INFO(finished.errors);
  CHECK(finished.code == 0);
}

TEST_CASE("an engine that cannot start is named") {
  const Workspace workspace;
  workspace.folder.write("recipes/absent.yaml", R"(processes: {server: {command: [no-such-engine]}}
service: {process: server, health-path: /health}
)");
  workspace.sweep({{.framework = "absent", .more = "image: none,"}}, {"--recipe-dir", "recipes"});
  check_contains(workspace.rows().at(0)["reason"].string(),
                 "cannot start no-such-engine: No such file");
}

TEST_CASE("an engine that exits at start-up fails its job with its last words") {
  WrappedSweep sweep("echo loading; echo no such flag >&2; exit 3", {}, true);
  CHECK(sweep.finish().code == 1);
  const auto rows = sweep.workspace.rows();
  REQUIRE(rows.size() == 2);
  CHECK(rows[0]["reason"].string() == "the server process exited with code 3: no such flag");
  CHECK(rows[0]["log_tail"].string() == "loading\nno such flag\n");
  CHECK(rows[1]["status"].string() == "ok");
}

TEST_CASE("an engine that dies under load fails its job") {
  WrappedSweep sweep(real_engine, endless);
  wait_for_load_on(sweep.port);
  kill(sweep.leader, SIGKILL);
  CHECK(sweep.finish().code == 1);
  const JsonField row = sweep.workspace.rows().at(0);
  CHECK(row["status"].string() == "failed");
  CHECK(row["phase"].string() == "load");
  check_contains(row["reason"].string(), "the server process was killed by signal 9");
}

TEST_CASE("an engine that freezes under load gives an invalid point", "[waits]") {
  Arguments flags = endless;
  flags.insert(flags.end(), {"--stall-timeout", "2", "--first-token-timeout", "2"});
  WrappedSweep sweep(real_engine, flags);
  wait_for_load_on(sweep.port);
  kill(sweep.leader, SIGSTOP);
  CHECK(sweep.finish().code == 1);
  const JsonField row = sweep.workspace.rows().at(0);
  CHECK(row["status"].string() == "invalid");
  check_contains(row["reason"].string(), "token came within 2 s");
}

TEST_CASE("a healthy server is not ready until it generates a token for our model", "[waits]") {
  const bool right_model = GENERATE(true, false);
  const ScriptedServer server(
      engine_that(right_model ? Entry().model : "another model",
                  [](const Exchange& exchange) { exchange.reply(503, "warming"); }));
  WrappedSweep sweep(forward_to(server.url()), {"--startup-timeout", "3"});
  CHECK(sweep.finish().code == 1);
  check_contains(sweep.workspace.rows().at(0)["reason"].string(),
                 right_model ? "it generates no token: HTTP 503" : "does not list the model");
}

TEST_CASE("an engine that cuts its outputs short gives an invalid point") {
  const ScriptedServer server(
      engine_that(Entry().model, [](const Exchange& exchange) { exchange.stream_completion(3); }));
  WrappedSweep sweep(forward_to(server.url()));
  CHECK(sweep.finish().code == 1);
  const JsonField row = sweep.workspace.rows().at(0);
  CHECK(row["status"].string() == "invalid");
  check_contains(row["reason"].string(), "60 output tokens came where");
  CHECK(server.requests().size() == 3 + 1 + 4 + 20);  // Questions, one token, warm-ups and prompts.
}

}  // namespace
}  // namespace infersweep::testing::cli_teardown_test
