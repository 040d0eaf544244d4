// The results of Dynamo's mock workers never pass for measurements.

#include "../load/bench_run.hpp"
#include "../results/ledger.hpp"
#include "rig.hpp"

namespace infersweep::testing::runners_mock_label_test {
namespace {

const Arguments short_load = {"--num-prompts", "1x", "--num-warmups", "0"};

/// Its list of models is that of Dynamo 1.4.2, which gives mock workers a context of 0.
ScriptedServer::Script dynamo_with_context(int tokens) {
  return [tokens](const Exchange& exchange) {
    if (exchange.request.path == "/v1/models") {
      exchange.reply(200, fmt::format(R"({{"object": "list", "data": [{{"id": "m",
          "object": "model", "owned_by": "nvidia", "context_window": {}}}]}})",
                                      tokens));
    } else if (exchange.request.path == "/health") {
      exchange.reply(200, "{}");
    } else {
      generating(answer_well)(exchange);
    }
  };
}

Entry entry_at(const ScriptedServer& server, const std::string& more = "") {
  return {.framework = "external",
          .more = fmt::format("url: '{}', load: {{served-model-name: m}}, {}", server.url(), more)};
}

TEST_CASE("a job that meets mock workers fails unless it is labelled so") {
  const ScriptedServer mock(dynamo_with_context(0));
  const Rig rig;
  const auto check_refused = [&](const Entry& entry, const std::string& label) {
    check_contains(rig.sweep_to(1, {entry}, short_load).errors,
                   fmt::format("'weights' is {}, and the server has Dynamo's mock workers", label));
  };
  check_refused(entry_at(mock), "real");
  check_refused(entry_at(mock, "weights: synthetic,"), "synthetic");
  rig.script_engine(forward_to(mock.url()));
  check_refused(scripted(), "real");

  const ScriptedServer real(dynamo_with_context(8192));
  rig.sweep_to(0, {entry_at(real)}, short_load);
}

TEST_CASE("mock results carry their label everywhere") {
  const ScriptedServer mock(dynamo_with_context(0));
  const Rig rig;
  const Finished sweep =
      rig.sweep_to(0, {entry_at(mock, "weights: mock,")}, joined(short_load, {"--name", "r"}));
  check_contains(sweep.output, "(mock)");
  const fs::path raw = fs::path(rig.column("folder")) / "raw.json";
  CHECK(JsonField::parse(read_text(raw), "raw.json")["weights"].string() == "mock");

  check_contains(rig.infersweep({"recipe", "r"}).output, "A point marked (mock) measures nothing");
  check_contains(rig.infersweep({"report", "--format", "markdown"}).output,
                 "A point marked (mock) measures nothing");
  check_contains(rig.infersweep({"rerun", "r", "--name", "again"}).errors, "it had mock workers");
  CHECK(rig.column("weights") == "mock mock");

  rig.folder.write("rows.json", rig.infersweep({"results", "--format", "json"}).output);
  CHECK(rig.infersweep({"ingest", "rows.json", "--db", "other.db"}).code == 0);
  check_contains(rig.infersweep({"results", "--db", "other.db"}).output, "(mock)");
}

TEST_CASE("mock results compete with no measurement, and have no roofline or cost") {
  const Ledger ledger;
  const auto llama = [](int concurrency, double throughput, const char* weights) {
    return row(
        concurrency, throughput,
        {{"model", R"("meta-llama/Llama-3.1-8B")"}, {"weights", fmt::format("\"{}\"", weights)}});
  };
  ledger.ingest("real", {llama(1, 10, "real")});
  ledger.ingest("mock", {llama(1, 20, "mock")});
  CHECK(ledger.verdicts("real", "mock") == "1 new;1 missing;");
  CHECK(ledger.json({"compare", "real", "real"}).at(0)["roofline"].present());
  CHECK_FALSE(ledger.json({"compare", "mock", "mock"}).at(0)["roofline"].present());

  ledger.ingest("both", {llama(1, 10, "real"), llama(2, 20, "mock")});
  const Arguments across = {"compare", "--across", "hardware", "--price", "h200=3.6", "both"};
  CHECK(listed(ledger.json(across), {"model", "tput_per_gpu", "cost_per_million_tokens"}) ==
        "m 10.0 100.0;m (mock) 20.0 null;");
  check_contains(ledger.output(across), "m (mock) measure no hardware");
}

}  // namespace
}  // namespace infersweep::testing::runners_mock_label_test
