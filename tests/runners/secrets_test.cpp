// Where secrets and keys may go.

#include "secrets/secrets.hpp"

#include <span>

#include "../load/bench_run.hpp"
#include "rig.hpp"
#include "store/sqlite.hpp"

namespace infersweep::testing::runners_secrets_test {
namespace {

const Arguments short_load = {"--num-prompts", "1x", "--num-warmups", "0"};

/// Returns the files below the folder that have the text in their names or contents.
std::string files_with(const fs::path& folder, const std::string& text) {
  std::string found;
  for (const fs::path& entry : fs::recursive_directory_iterator(folder)) {
    if (contains(entry.native(), text) || (is_file(entry) && contains(read_text(entry), text))) {
      found += entry.string() + "\n";
    }
  }
  return found;
}

TEST_CASE("secrets are known by their usual names and forms") {
  for (const char* text :
       {"HF_TOKEN_READ=s3cr3t",
        "HF_TOKEN_2=s3cr3t",
        "HFTOKEN=s3cr3t",
        "+ docker login -u me -p s3cr3t registry",
        "wandb login --relogin s3cr3t",
        "aws configure set aws_secret_access_key s3cr3t",
        "API_KEYS=s3cr3t",
        "OPENAI_API_KEY_TEAM=s3cr3t",
        "REDIS_PASS=s3cr3t",
        "MYSQL_PWD=s3cr3t",
        "PGPASSWORD=s3cr3t",
        "GITHUB_PAT=s3cr3t",
        "SECRET_KEY_BASE=s3cr3t",
        "AWS_ACCESS_KEY_ID=s3cr3t",
        "GPG_PASSPHRASE=s3cr3t",
        "SENTRY_DSN=s3cr3t",
        "SLACK_WEBHOOK_URL=s3cr3t",
        "Cookie: a=1; b=s3cr3t",
        "AZURE_STORAGE_CONNECTION_STRING=s3cr3t",
        "DB_PW=s3cr3t",
        "OTEL_EXPORTER_OTLP_HEADERS=team=s3cr3t",
        "HTTPS_PROXY=me:s3cr3t@proxy:3128",
        "https://h/w?hdnts=exp=1~hmac=s3cr3t",
        "https://h/w?a=1&amp;X-Amz-Signature=s3cr3t",
        R"(https://h/w?a=1\u0026Signature=s3cr3t)",
        "https://h/w?u=https%3A%2F%2Fh%2Fw%3Fsig%3Ds3cr3t",
        R"(WANDB_API_KEY=s3cr3t/x+y, and later s3cr3t%2Fx%2By)",
        "curl -u me:s3cr3t host",
        "https://h/w?a=1&X-Amz-Signature=s3cr3t&b=2",
        "https://h/w?sv=1&sig=s3cr3t",
        "https://h/w?X-Goog-Signature=s3cr3t",
        "https://h/w?Expires=1&Signature=s3cr3t",
        "https://me:s3cr3t/x@h/simple",
        "glpat-s3cr3ts3cr3ts3cr3ts3cr3t",
        "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.s3cr3t",
        "-----BEGIN RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----"}) {
    INFO(text);
    CHECK_FALSE(contains(SecretHider().in_text(text), "s3cr3t"));
  }
  for (const char* json :
       {R"({"DOCKER_AUTH_CONFIG":"{\"auths\":\"s3cr3t\"}"})",
        R"({"https_proxy":"me:s3cr3t@proxy:3128"})",
        R"(["podman","login","-p","a s3cr3t","registry"])", R"(["/bin/wandb","login","s3cr3t"])",
        R"(["aws","configure","set","aws_secret_access_key","s3cr3t"])"}) {
    CHECK_FALSE(contains(SecretHider().in_json(json), "s3cr3t"));
  }
  CHECK(SecretHider().in_text("https://h/w?sig=abc&part=2") == "https://h/w?sig=<secret>&part=2");

  for (const char* text :
       {"--max-num-batched-tokens 8192", "--first-token-timeout 30",
        "total_token_throughput=12345678", "PWD=/home/me", "HF_TOKEN_PATH=/run/token",
        "VLLM_ENABLE_FUSION_PASS=yes", "HF_HUB_DISABLE_IMPLICIT_TOKEN=1", "PASS: all",
        "--tokenizer org/name", "http://host:8000/a@b", "docker://nvcr.io#a/b:1.0@sha256:abc",
        "--user 1000:1000", "python -u serve.py", "mkdir -p login",
        "aws configure set region eu-west-1", "https://h/w?version=2&part=1",
        "-----Inter-token Latency-----"}) {
    CHECK(SecretHider().in_text(text) == text);
  }
}

TEST_CASE("a known secret is hidden whole, whatever is in it and however a shell prints it") {
  const std::string value =
      GENERATE("x7 s3cr3t-tail", "x7's3cr3t-tail", R"(x7"s3cr3t-tail)",
               R"({"auths":{"r":{"a":"s3cr3t"}}})", "x7,s3cr3t\\tail", "x7\ns3cr3t-tail");
  const Finished shell = run_to_end(
      {"bash", "-xc",
       R"(env | grep -A1 ^DB_PASSWORD; echo "--password $DB_PASSWORD"; declare -p DB_PASSWORD)"},
      {}, {{"DB_PASSWORD", value}});
  const std::string log = shell.output + shell.errors;
  SecretHider hider;
  hider.learn(value);
  REQUIRE(contains(log, "s3cr3t"));
  const std::string hidden = hider.in_text(log);
  INFO(hidden);
  CHECK_FALSE(contains(hidden, "s3cr3t"));
}

TEST_CASE("no file, folder name or message of a sweep holds a secret") {
  Rig rig;
  rig.environment["HF_TOKEN"] = "s3cr3t-inherited";
  // The first launch fails, with the secrets as its last words.
  rig.script_engine(R"(echo "$HF_TOKEN $DB_PASS $MODEL_URL"; [ "$LAUNCH" = 2 ] || exit 1)");
  Entry entry = scripted();
  entry.more +=
      "overrides: {environment: {MODEL_URL: 'https://h/w?sig=s3cr3t-signed'}},"
      "variants: {environment: {DB_PASS: [s3cr3t-first, s3cr3t-second]}},";
  const Arguments flags =
      joined(short_load, {"--db", "out/a.db", "--out", "out", "--report", "out/a.html"});

  for (const Finished& finished : {rig.sweep_to(0, {entry}, {"--dry-run"}),
                                   rig.sweep_to(0, {entry}, {"--dry-run", "--format", "json"}),
                                   rig.sweep_to(1, {entry}, flags)}) {
    INFO(finished.output << finished.errors);
    CHECK_FALSE(contains(finished.output + finished.errors, "s3cr3t"));
  }
  CHECK(files_with(rig.folder / "out", "s3cr3t").empty());
  check_contains(files_with(rig.folder / "out", "<secret> <secret> https://h/w?sig=<secret>"),
                 "server.log");
}

TEST_CASE("a matrix's rows hold no secret") {
  const Rig rig;
  const Entry entry{.roles =
                        "prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false, "
                        "additional-settings: [HF_TOKEN=s3cr3t, A=1]}, "
                        "decode: {num-worker: 1, tp: 1, ep: 1, dp-attn: false}"};
  check_contains(rig.infersweep({"matrix", "full-sweep", "--config-files",
                                 rig.folder.write("sweep.yaml", entry.yaml())})
                     .output,
                 R"(["HF_TOKEN=<secret>", "A=1"])");
}

TEST_CASE("the logs of a sweep that is killed lose their secrets too") {
  Rig rig;
  rig.environment["HF_TOKEN"] = "s3cr3t-inherited";
  rig.script_engine(R"(echo "$HF_TOKEN")");
  const auto sweep = rig.start({scripted()}, joined(without_end, {"--name", "r"}));
  wait_for_load_on(rig.wait_for_launch(1).port);
  const int worker = find_helper(rig, "sweep-worker");
  sweep->process().signal(SIGKILL);

  wait_until("the worker ends", [&] { return !is_running(worker); });
  CHECK(files_with(rig.folder / "sweeps/r", "s3cr3t").empty());
}

TEST_CASE("other users can read a log only once its secrets are hidden") {
  const Rig rig;
  const auto sweep = rig.start({scripted()}, joined(without_end, {"--name", "r"}));
  wait_for_load_on(rig.wait_for_launch(1).port);
  fs::path log;
  for (const auto& entry : fs::recursive_directory_iterator(rig.folder / "sweeps/r")) {
    log = entry.path().filename() == "server.log" ? entry.path() : log;
  }
  const auto readers_of = [](const fs::path& path) {
    return fs::status(path).permissions() & (fs::perms::group_read | fs::perms::others_read);
  };
  CHECK(readers_of(log) == fs::perms::none);

  sweep->process().signal(SIGINT);
  sweep->finish();
  CHECK(readers_of(log) == readers_of(log.parent_path()));
}

TEST_CASE("an imported point runs only with consent") {
  const Rig rig;
  rig.sweep_to(0, {scripted()}, joined(short_load, {"--name", "theirs", "--db", "theirs.db"}));
  rig.sweep_to(0, {scripted("1")}, joined(short_load, {"--name", "mine"}));
  CHECK(rig.infersweep({"rerun", "mine"}).code == 0);
  // A run of our own is no longer ours once it holds somebody else's point.
  const std::string name = GENERATE("theirs", "mine");
  rig.infersweep({"ingest", "theirs.db", "--name", name});

  const Finished refusal = rig.infersweep({"rerun", name, "--conc", "2"});
  CHECK(refusal.code == 1);
  check_contains(refusal.errors, "sh engine.sh");
  check_contains(refusal.errors, "add --yes");
  CHECK(rig.launches().size() == 3);

  CHECK(rig.infersweep({"rerun", name, "--conc", "2", "--yes", "--name", "again"}).code == 0);
  CHECK(rig.launches().size() == 4);
  CHECK(rig.infersweep({"rerun", "again"}).code == 1);
}

TEST_CASE("a database that somebody sent needs consent without being imported") {
  Rig rig;
  rig.sweep_to(0, {scripted()}, joined(short_load, {"--name", "r"}));
  fs::rename(rig.folder / "sweeps", rig.folder / "moved");
  CHECK(rig.infersweep({"rerun", "r"}).code == 0);  // The user's own sample needs no folder.
  fs::rename(rig.folder / "moved/r", rig.folder / "sweeps/r");

  SECTION("another user measured it on this host, and its folder is here") {
    rig.environment["XDG_STATE_HOME"] = rig.folder / "another-user";
  }
  SECTION("the user's own sample has come back with another command") {
    results::sqlite::Database(rig.folder / "infersweep.db", true)
        .change("UPDATE attempts SET provenance = replace(provenance, 'engine.sh', './engine.sh')",
                {});
  }
  check_contains(rig.infersweep({"rerun", "r"}).errors, "add --yes");
  CHECK(rig.launches().size() == 2);
}

TEST_CASE("the user's key goes only to a server that the user named") {
  Rig rig;
  rig.environment["OPENAI_API_KEY"] = "s3cr3t-of-the-user";
  const ScriptedServer server([](const Exchange& exchange) {
    exchange.request.path == "/health" ? exchange.reply(200, "{}")
                                       : generating(answer_well)(exchange);
  });
  std::size_t seen = 0;
  const auto got_key = [&] {
    const std::vector<ReceivedRequest> requests = server.requests();
    REQUIRE(requests.size() > seen);
    return std::ranges::any_of(
        std::span(requests).subspan(std::exchange(seen, requests.size())),
        [](const auto& request) { return request.headers.contains("authorization"); });
  };
  rig.sweep_to(0, {{.framework = "external", .more = fmt::format("url: '{}',", server.url())}},
               joined(short_load, {"--db", "theirs.db"}));
  CHECK(got_key());

  rig.infersweep({"ingest", "theirs.db"});
  check_contains(rig.infersweep({"rerun", "--yes"}).errors, server.url());
  CHECK_FALSE(got_key());
  rig.infersweep({"rerun", "--yes", "--pass-variable", "OPENAI_API_KEY"});
  CHECK(got_key());

  rig.script_engine(forward_to(server.url()));
  rig.sweep_to(0, {scripted()}, short_load);
  CHECK_FALSE(got_key());
}

TEST_CASE("a plan says who can reach its servers") {
  const Rig rig;
  const auto access_of = [&](const std::string& framework, const std::string& more, int tp) {
    Entry entry{.framework = framework, .more = "image: i, " + more, .runner = "h200"};
    if (tp > 0) {
      entry.roles = fmt::format(
          "prefill: {{num-worker: 1, tp: {0}, ep: 1, dp-attn: false}}, "
          "decode: {{num-worker: 1, tp: {0}, ep: 1, dp-attn: false}}",
          tp);
    }
    return rig.sweep_to(0, {entry}, {"--dry-run", "--format", "json"})
        .json()
        .at(0)["access"]
        .string();
  };
  CHECK(access_of("builtin", "", 0) == "loopback");
  CHECK(access_of("builtin", "disagg: true,", 8) == "key");
  CHECK(access_of("sglang", "overrides: {flags: {--host: 0.0.0.0}},", 0) == "key");
  CHECK(access_of("vllm", "overrides: {flags: {--host: 0.0.0.0}},", 0) == "open");
  CHECK(access_of("trt", "", 0) == "loopback");
  CHECK(access_of("trt", "overrides: {flags: {--host: false}},", 0) == "open");
  CHECK(access_of("trt", "disagg: true,", 8) == "open");
}

TEST_CASE("a program that binds the wildcard address is kept on loopback") {
  const Rig rig;
  rig.folder.write("recipes/forced.yaml", R"(processes:
  server:
    command: [sh, forced.sh, "${bin}/infersweep-engine", serve]
    flags: {--model: "${model-path}", --served-model-name: "${model}", --port: "${server.port}"}
    environment: {LD_PRELOAD: libm.so.6}
    force-loopback: true
service: {process: server, health-path: /health}
)");
  // The sockets never listen, so nothing is exposed even if this test fails.
  rig.folder.write("bind.py", R"(import os, socket
print(os.environ["LD_PRELOAD"].split(":")[0])
for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
    with socket.socket(socket.AF_INET, kind) as own:
        own.bind(("", 0))
        print(own.getsockname()[0])
)");
  rig.folder.write("forced.sh", R"(python3 bind.py > bound; exec "$@")");
  rig.sweep_to(0, {{.framework = "forced", .more = "image: i,"}}, short_load);
  CHECK(read_text(rig.folder / "bound") == "libm.so.6\n127.0.0.1\n0.0.0.0\n");

  const std::string own_address = "image: i, overrides: {environment: {VLLM_HOST_IP: 192.0.2.1}},";
  rig.sweep_to(0, {{.framework = "forced", .more = own_address}}, short_load);
  CHECK(read_text(rig.folder / "bound") == "libm.so.6\n0.0.0.0\n0.0.0.0\n");
}

TEST_CASE("our engine requires its launch's key beyond loopback") {
  if (!can_make_namespaces()) {
    return;
  }
  Rig rig;
  rig.prefix = {"unshare", "--net", "sh", "-c", R"(ip link set lo up && exec "$@")", "sh"};
  rig.folder.write("recipes/keyed.yaml", R"(processes:
  server:
    command: [sh, keyed.sh, "${bin}/infersweep-engine", serve]
    flags: {--model: "${model-path}", --served-model-name: "${model}", --host: 0.0.0.0, --port: "${server.port}"}
    key-flag: --api-key
service: {process: server, health-path: /health}
)");
  rig.folder.write("keyed.sh", R"(echo "$*" | tee arguments; unset INFERSWEEP_API_KEY; exec "$@")");
  rig.sweep_to(0,
               {{.framework = "keyed", .more = "image: i,"},
                {.key = "ours", .more = "overrides: {flags: {--host: 0.0.0.0}},"}},
               joined(short_load, {"--out", "out", "--db", "out/a.db"}));

  const std::string arguments(trim(read_text(rig.folder / "arguments")));
  const std::string key = arguments.substr(arguments.rfind(' ') + 1);
  CHECK(arguments.ends_with("--api-key " + key));
  CHECK(key.size() == 64);
  CHECK(files_with(rig.folder / "out", key).empty());
}

}  // namespace
}  // namespace infersweep::testing::runners_secrets_test
