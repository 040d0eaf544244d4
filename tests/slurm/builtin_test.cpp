// The built-in engine over both nodes of a real cluster.

#include <csignal>

#include "cluster.hpp"
#include "platform/process_table.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing::slurm_builtin_test {
namespace {

/// A node counts as two devices, so four ranks span both.
std::unique_ptr<Cluster> start_cluster() {
  auto cluster = Cluster::start();
  if (cluster) {
    cluster->write_site("", "gpus-per-node: 2,");
  }
  return cluster;
}

Entry on_nodes(const fs::path& model, const std::string& roles, const std::string& more = "") {
  return {.model = model,
          .more = more,
          .osl = 20,
          .concurrencies = "4",
          .runner = "nodes",
          .roles = roles};
}

const std::string four_ranks =
    "prefill: {num-worker: 1, tp: 4, ep: 2, dp-attn: false}, decode: {num-worker: 0, tp: 4, ep: 1, "
    "dp-attn: false}";

double figure(const JsonField& row, const char* key) {
  return row[key].number(1e-9, 1e9);
}

double tokens_a_second(const JsonField& row, const char* key) {
  return figure(JsonField::load(fs::path(row["folder"].string()) / "raw.json"), key);
}

TEST_CASE("ranks that span two nodes are measured and reported", "[alone]") {
  const auto cluster = start_cluster();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.sweep_to(0, {on_nodes(fixture("tiny-qwen3.5"), four_ranks, "disagg: false,")},
               {"--report", "report.html"});
  const JsonField row = rig.rows().at(0);
  CHECK(row["status"].string() == "ok");
  CHECK(row["provenance"]["processes"].at(0)["host"].string() == "n1");
  CHECK(row["provenance"]["processes"].at(1)["host"].string() == "n2");
  CHECK(row["provenance"]["engine"]["tensor_parallel_size"].text() == "4");
  CHECK(figure(row, "tput_per_gpu") == Approx(tokens_a_second(row, "total_token_throughput") / 4));
  CHECK(figure(row, "output_tput_per_gpu") ==
        Approx(tokens_a_second(row, "output_throughput") / 4));
  check_contains(read_text(rig.folder / "report.html"), "tiny");
  CHECK(cluster->states() == "COMPLETED");
  wait_until("the nodes are idle", [&] { return cluster->nodes_are_idle(); });
}

TEST_CASE("prefill and decode workers on two nodes are measured and reported", "[alone]") {
  const auto cluster = start_cluster();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  const std::string roles =
      "spec-decoding: mtp, prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false}, decode: "
      "{num-worker: 1, tp: 2, ep: 2, dp-attn: true}";
  rig.sweep_to(0, {on_nodes(fixture("tiny-qwen3.5"), roles, "disagg: true, weights: synthetic,")},
               {"--report", "report.html"});
  const JsonField row = rig.rows().at(0);
  CHECK(row["status"].string() == "ok");
  CHECK(row["provenance"]["processes"].at(1)["host"].string() == "n2");
  CHECK(figure(row, "tput_per_gpu") == Approx(tokens_a_second(row, "total_token_throughput") / 3));
  CHECK(figure(row, "output_tput_per_gpu") ==
        Approx(tokens_a_second(row, "output_throughput") / 2));
  const JsonField engine = row["provenance"]["engine"];
  CHECK(engine["tensor_parallel_size"].text() == "2");
  CHECK(engine["prefill"]["tensor_parallel_size"].text() == "1");
  CHECK_FALSE(contains(engine.text(), "peer_port"));
  CHECK(figure(row, "accepted_length") >= 1);
  CHECK(figure(row, "engine_handover_s") < figure(row, "mean_ttft"));
  CHECK_FALSE(contains(row.text(), "JOB_TOKEN"));
  check_contains(read_text(rig.folder / "report.html"), "tiny");
  CHECK(cluster->nodes_are_idle());
}

TEST_CASE("a topology that the model cannot have is never submitted", "[one-cluster]") {
  const auto cluster = start_cluster();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.sweep_to(1, {on_nodes(fixture("tiny-qwen3"), four_ranks, "disagg: false,")});
  check_contains(rig.rows().at(0)["reason"].string(), "'ep: 2' needs a model with experts");
  CHECK(cluster->states().empty());
}

TEST_CASE("a rank that is killed under load gives a stored failure and a clean cluster",
          "[one-cluster]") {
  const auto cluster = start_cluster();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  const fs::path model = rig.folder.copy_fixture("tiny-qwen3-moe");
  const auto sweep = rig.start({on_nodes(model, four_ranks, "disagg: false,")},
                               joined(without_end, {"--retries", "0"}));
  // Only work for the load takes a rank this much CPU time.
  wait_until("the ranks work", [&] {
    const std::vector<int> ranks = ranks_of(model);
    return ranks.size() == 4 &&
           std::ranges::any_of(live_processes(), [&](const LiveProcess& process) {
             return process.id == ranks.back() && process.cpu_seconds > 1;
           });
  });
  kill(ranks_of(model).back(), SIGKILL);
  Rig::finish(*sweep, 1);
  const JsonField row = rig.rows().at(0);
  CHECK(row["status"].string() == "failed");
  check_contains(row["reason"].string(), "has died");
  wait_until("the nodes are idle", [&] { return cluster->nodes_are_idle(); });
  CHECK(cluster->ask({"squeue", "-h"}).empty());
}

}  // namespace
}  // namespace infersweep::testing::slurm_builtin_test
