// Sharing servers, resuming, and what follows a failure.

#include <set>

#include "rig.hpp"
#include "store/store.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::runners_policy_test {
namespace {

/// So that each point has a launch of its own.
constexpr const char* by_concurrency = R"(CONC: "${conc}",)";

TEST_CASE("points with one plan share a server unless they are repeats") {
  const Rig rig;
  Entry other_lengths = scripted("2");
  other_lengths.key = "other";
  other_lengths.isl = 30;
  rig.sweep_to(0, {scripted("1, 2, 4"), other_lengths}, {"--repeat", "2"});
  CHECK(rig.launches().size() == 2);
  CHECK(rig.column("repetition") == "1 1 1 1 2 2 2 2");
  const JsonField third = rig.rows().at(2);
  CHECK(third["provenance"]["placement"]["turn"].text() == "3");
  check_contains(read_text(fs::path(third["folder"].string()) / "server.log"), "serving");

  rig.sweep_to(0, {scripted("1, 2, 4")}, {"--fresh-server"});
  CHECK(rig.launches().size() == 2 + 3);
}

TEST_CASE("a shared server never sees a prompt twice") {
  const Rig rig;
  const ScriptedServer server([](const Exchange& exchange) {
    if (exchange.request.method == "POST") {
      exchange.stream_completion();
    } else {
      exchange.reply(200, fmt::format(R"({{"data":[{{"id":"{}"}}]}})", Entry().model));
    }
  });
  rig.script_engine(forward_to(server.url()));
  rig.sweep_to(0, {scripted("1, 2, 4")}, {"--prompt-seed", "7"});
  std::set<std::vector<std::string>> openings;
  for (const ReceivedRequest& request : server.requests()) {
    if (request.method == "POST" && request.max_tokens() > 1) {
      const std::vector<std::string> prompt = request.prompt();
      openings.emplace(prompt.begin(), prompt.begin() + 16);
    }
  }
  CHECK(rig.launches().size() == 1);
  CHECK(openings.size() == std::size_t{12} * (1 + 2 + 4));
}

TEST_CASE("after a kill in point 4 of 6 only 4 to 6 run, and after a new image all six") {
  const Rig rig;
  rig.write_recipe(by_concurrency);
  rig.script_engine("[ $LAUNCH != 4 ] || sleep 600");
  Entry entry = scripted("1, 2, 3, 4, 5, 6");
  const Arguments named = {"--name", "night", "--resume"};
  const auto sweep = rig.start({entry}, named);
  rig.wait_for_launch(4);
  check_contains(rig.sweep_to(1, {entry}, {"--resume"}).errors, "still at work on this run");
  sweep->process().signal(SIGKILL);
  sweep->finish();
  const std::string first_three = rig.column("tput_per_gpu");

  check_contains(rig.sweep_to(0, {entry}, {"--resume"}).errors, "3 jobs to run, 3 kept");
  CHECK(rig.launches().size() == 4 + 3);
  CHECK(rig.column("conc") == "1 2 3 4 5 6");
  CHECK(rig.column("tput_per_gpu").starts_with(first_three));
  check_contains(rig.sweep_to(0, {entry}, joined(named, {"--stall-timeout", "99"})).errors,
                 "6 kept");

  entry.more = "image: some/other,";
  check_contains(rig.sweep_to(0, {entry}, named).errors, "6 jobs to run (6 changed)");
  CHECK(rig.launches().size() == 7 + 6);
  CHECK(rig.column("attempt") == "2 2 2 2 2 2");
}

TEST_CASE("a live run cannot be joined through another folder") {
  const Rig rig;
  rig.script_engine("sleep 600");
  const auto sweep = rig.start({scripted()}, {"--name", "night", "--out", "first"});
  rig.wait_for_launch(1);
  check_contains(
      rig.sweep_to(1, {scripted()}, {"--name", "night", "--out", "second", "--resume"}).errors,
      "still at work on this run");
  CHECK(rig.launches().size() == 1);
}

TEST_CASE("other weights of the same size are a change to a resumed job") {
  const Rig rig;
  Entry entry = scripted();
  entry.model = rig.folder.copy_fixture("tiny-qwen3");
  const Arguments named = {"--name", "night", "--resume"};
  rig.sweep_to(0, {entry}, named);
  std::string weights = read_text(rig.folder / "tiny-qwen3/model.safetensors");
  weights.at(weights.size() - 2) ^= 1;
  rig.folder.write("tiny-qwen3/model.safetensors", weights);
  check_contains(rig.sweep_to(0, {entry}, named).errors, "1 changed");
}

TEST_CASE("memory that ran out harmlessly during the start explains no later failure") {
  const Rig rig;
  rig.script_engine("echo 'autotuner: CUDA out of memory, so a smaller tile is used'");
  const auto sweep = rig.start(
      {scripted("1, 2")}, {"--num-prompts", "100", "--request-rate", "50", "--num-warmups", "0"});
  const Rig::Launch first = rig.wait_for_launch(1);
  wait_for_load_on(first.port);
  kill(first.process, SIGKILL);
  Rig::finish(*sweep, 1);
  CHECK(rig.column("failure_class") == "load null");
}

TEST_CASE("a changed job's failure replaces its old success, also when imported") {
  const Rig rig;
  const Arguments flags = {"--name", "night", "--resume"};
  rig.sweep_to(0, {scripted()}, flags);
  rig.write_recipe("BROKEN: 1,");
  rig.script_engine(R"([ -z "$BROKEN" ] || exit 1)");
  rig.sweep_to(1, {scripted()}, flags);
  CHECK(rig.column("status") == "failed");
  fs::remove(rig.folder / "infersweep.db");
  REQUIRE(rig.infersweep({"ingest", "sweeps"}).code == 0);
  CHECK(rig.column("status") == "failed");

  rig.script_engine("");
  rig.sweep_to(0, {scripted()}, flags);
  CHECK(rig.column("attempt") == "3");
}

TEST_CASE("running out of memory skips the curve's higher points and is not tried again") {
  const Rig rig;
  rig.write_recipe(R"(SIZE: "${isl} ${conc}",)");
  rig.script_engine(R"([ "$SIZE" != "40 4" ] || {
  echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB'; echo Bye; exit 1; })");
  Entry shorter = scripted("8");
  shorter.key = "shorter";
  shorter.isl = 20;
  const std::vector<Entry> entries = {scripted("2, 4, 8"), shorter};
  const Arguments flags = {"--repeat", "2", "--name", "night", "--resume"};
  rig.sweep_to(1, entries, flags);

  CHECK(rig.launches().size() == 3 + 2);
  CHECK(rig.column("phase") == " start-up skipped   skipped skipped ");
  const auto rows = rig.rows();
  CHECK(rows[1]["failure_class"].string() == "out-of-memory");
  check_contains(rows[1]["reason"].string(), "Tried to allocate 2 GiB");
  CHECK(rows[2]["reason"].string() == "its curve ran out of memory at concurrency 4");

  check_contains(rig.sweep_to(1, entries, flags).errors,
                 "0 jobs to run, 4 kept, 4 still out of memory");
}

TEST_CASE("only a transient failure is retried, and every attempt is kept") {
  const Rig rig;
  rig.script_engine("echo 'OSError: [Errno 98] Address already in use'; exit 1");
  rig.sweep_to(1, {scripted("1, 2")}, {"--retries", "1", "--name", "port"});
  CHECK(rig.launches().size() == 2);
  CHECK(rig.column("attempt") == "2 1");
  const results::Store store = results::Store::open(rig.folder / "infersweep.db");
  CHECK(store.attempt_counts(store.run("port")).at(0).total == 3);

  rig.script_engine("echo 'no such flag'; exit 2");
  rig.sweep_to(1, {scripted("1, 2")});
  CHECK(rig.launches().size() == 2 + 1);
  CHECK(rig.column("failure_class") == "start-up start-up start-up start-up");
}

TEST_CASE("a point that kills its shared server leaves the next a new one") {
  const Rig rig;
  const auto sweep = rig.start(
      {scripted("1, 2")}, {"--num-prompts", "100", "--request-rate", "50", "--num-warmups", "0"});
  const Rig::Launch first = rig.wait_for_launch(1);
  wait_for_load_on(first.port);
  kill(first.process, SIGKILL);
  Rig::finish(*sweep, 1);
  CHECK(rig.column("status") == "failed ok");
  CHECK(rig.column("failure_class") == "load null");
}

TEST_CASE("a worker that is killed costs one attempt") {
  const Rig rig;
  rig.script_engine("[ $LAUNCH -gt 1 ] || sleep 600");
  const auto sweep = rig.start({scripted()});
  const int engine = rig.wait_for_launch(1).process;
  const int worker = find_helper(rig, "sweep-worker");
  REQUIRE(worker > 0);
  kill(worker, SIGKILL);
  check_contains(Rig::finish(*sweep, 0).errors, "the worker was killed by signal 9");
  CHECK_FALSE(is_running(engine));
}

TEST_CASE("a canary goes first and alone, and its failure stops the sweep") {
  const Rig rig;
  Entry cheap = scripted("1");
  cheap.key = "cheap";
  const std::vector<Entry> entries = {scripted("4, 8"), cheap};
  const Arguments flags = {"--canary", "--parallel", "2", "--fresh-server", "--resume"};
  rig.script_engine("exit 1");
  check_contains(rig.sweep_to(1, entries, flags).errors, "the canary failed");
  CHECK(rig.column("config_key") == "cheap");
  CHECK(rig.launches().size() == 1);

  rig.script_engine("");
  rig.sweep_to(0, entries, flags);
  CHECK(rig.column("config_key") == "cheap tiny tiny");
}

TEST_CASE("failing fast ends the jobs in flight and starts no more") {
  Rig rig;
  rig.environment["CUDA_VISIBLE_DEVICES"] = "0,1";
  rig.write_recipe(by_concurrency);
  rig.script_engine(R"sh([ $CONC = 2 ] || sleep 600
until [ "$(wc -l < launches)" = 2 ]; do sleep 0.02; done; exit 1)sh");
  rig.sweep_to(1, {scripted("1, 2, 3", "cuda")}, {"--fail-fast", "--parallel", "2"});
  CHECK(rig.column("conc") == "2");
  REQUIRE(rig.launches().size() == 2);
  for (const Rig::Launch& launch : rig.launches()) {
    CHECK_FALSE(is_running(launch.process));
  }
}

TEST_CASE("two sweeps at once in one folder keep all their results") {
  Rig rig;
  std::vector<std::unique_ptr<Program>> sweeps;
  rig.script_engine(R"sh(until [ "$(wc -l < launches)" -ge 2 ]; do sleep 0.02; done)sh");
  for (const char* gpu : {"0", "1"}) {
    rig.environment["CUDA_VISIBLE_DEVICES"] = gpu;
    sweeps.push_back(rig.start({scripted("1, 2, 3, 4", "cuda")}, {"--out", "same"}));
    rig.wait_for_launch(sweeps.size());
  }
  std::set<std::string> folders;
  for (const auto& sweep : sweeps) {
    Rig::finish(*sweep, 0);
  }
  for (const JsonField& row : rig.rows()) {
    const fs::path folder = *folders.insert(row["folder"].string()).first;
    CHECK(JsonField::load(folder / "result.json").at(0)["job_id"].text() == row["job_id"].text());
  }
  CHECK(folders.size() == 8);
}

TEST_CASE("offline and without a GPU one command goes from an example to a report") {
  const Rig rig;
  const Finished run = rig.infersweep(
      {"run", "--config-files", source_path("configs/quickstart-synthetic.yaml"), "--conc", "1",
       "--precision", "int8", "--num-prompts", "1", "--num-warmups", "0", "--report", "page.html"});
  INFO(run.errors);
  CHECK(run.code == 0);
  check_contains(read_text(rig.folder / "page.html"), rig.rows().at(0)["config_key"].string());
}

}  // namespace
}  // namespace infersweep::testing::runners_policy_test
