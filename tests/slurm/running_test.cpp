// Sweeps that go well on a real cluster, and those that are refused there.

#include "cluster.hpp"

namespace infersweep::testing::slurm_running_test {
namespace {

const std::string proxied_recipe = R"(processes:
  proxy:
    command: [/usr/sbin/nginx, -e, stderr, -p, "${folder}", -c, nginx.conf]
    gpus: 0
    image: ""
    files:
      nginx.conf: |
        daemon off;
        user root;
        pid nginx.pid;
        events {}
        http {
          access_log /dev/stdout;
          server {
            listen ${proxy.host}:${proxy.port};
            location / {
              proxy_pass http://${server.host}:${server.port};
              proxy_http_version 1.1;
              proxy_buffering off;
            }
          }
        }
  server:
    node: 1
    command: [sh, engine.sh]
    environment: {BIN: "${bin}", MODEL: "${model-path}", NAME: "${model}",
      HOST: "${server.host}", PORT: "${server.port}"}
service: {process: proxy, health-path: /health}
)";

TEST_CASE("a config runs under Slurm as one job on each node", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  cluster->write_site("partition: main, account: ours, time-limit: '1:30:00', max-jobs: 2,");
  rig.script_engine(R"sh(while [ "$(wc -l < launches)" -lt 2 ]; do sleep 0.05; done
squeue -h -t pending,running -o %i | wc -l >> in-flight)sh");
  rig.sweep_to(0, {scripted("1, 2", "nodes")}, {"--repeat", "3", "--out", "100% \\odd %j"});

  CHECK(cluster->states() == "COMPLETED COMPLETED COMPLETED");
  CHECK(cluster->jobs("%P %a %l").at(0) == "main ours 1:30:00");
  CHECK(read_text(rig.folder / "in-flight").find_first_not_of("12\n") == std::string::npos);
  CHECK(rig.launches().at(0).host != rig.launches().at(1).host);
  REQUIRE(rig.rows().size() == 6);
  for (const JsonField& row : rig.rows()) {
    // The load came from the server's own node, and not from the login host.
    const JsonField provenance = row["provenance"];
    CHECK(provenance["machine"]["host"].string().starts_with("n"));
    CHECK(provenance["machine"]["host"].string() == provenance["processes"].at(0)["host"].string());
    CHECK(provenance["processes"].at(0)["address"].string() == "127.0.0.1");
    CHECK(provenance["placement"]["slurm_job"].present());
    check_contains(read_text(fs::path(row["folder"].string()) / "server.log"), "serving");
  }
  CHECK(cluster->nodes_are_idle());
  CHECK(list_folder(rig.folder / "100% \\odd %j/.infersweep").empty());
}

TEST_CASE("flags are fitted to the engine on its node", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  cluster->write_site("");
  rig.script_engine(R"sh(case $* in *--help) echo "  --on-$(uname -n | cut -c 1)"; exit; esac
echo "$*" > flags)sh");
  Entry entry = scripted("2", "nodes");
  entry.more += "overrides: {flags: {--on-n: 1, --gone: 2}, where-missing: {--gone: omit}},";
  rig.sweep_to(0, {entry});
  CHECK(read_text(rig.folder / "flags") == "--on-n 1\n");
}

TEST_CASE("a proxy on one node and a server on the other are measured", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.folder.write("recipes/scripted.yaml", proxied_recipe);
  rig.script_engine("squeue -h -s -o '%j@%N' > steps");
  rig.add_nvidia_driver();
  rig.environment["http_proxy"] = "http://127.0.0.1:1";  // The cluster's own traffic goes past it.
  cluster->write_site("", "network: {interface: eth0},");
  rig.sweep_to(0, {scripted("2", "gpus")}, {"--name", "first", "--repeat", "2"});

  for (const char* step : {"proxy@n1", "server@n2"}) {
    check_contains(read_text(rig.folder / "steps"), step);
  }
  const JsonField row = rig.rows().at(0);
  const fs::path folder = row["folder"].string();
  CHECK(row["provenance"]["processes"].at(1)["address"].string() == "10.88.0.3");
  CHECK(row["avg_power_w"].number(0, 1e4) == Approx(100));
  check_contains(read_text(folder / "proxy.log"), "POST /v1/completions");
  check_contains(read_text(folder / "server.log"), "serving");
  check_contains(rig.infersweep({"recipe"}).output, "proxy_pass http://10.88.0.3:");

  // The stored launch has the nodes and the file, and other ports and folders make no difference.
  fs::remove(rig.folder / "recipes/scripted.yaml");
  const Finished again = rig.infersweep({"rerun", "first", "--site", "site.yaml", "--repeat", "1"});
  INFO(again.errors);
  CHECK(again.code == 0);
  CHECK_FALSE(contains(again.output, "differs"));
}

TEST_CASE("each role gets its own GPUs and each node's power is recorded", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.folder.write("recipes/scripted.yaml", R"(processes:
  server:
    command: [sh, engine.sh]
    gpus: 1
    environment: {BIN: "${bin}", MODEL: "${model}", NAME: "${model}",
      HOST: "${server.host}", PORT: "${server.port}"}
  near: {command: &rank [sh, -c, 'echo $CUDA_VISIBLE_DEVICES; exec sleep 600'], gpus: 1}
  far: {command: *rank, gpus: 2, node: 1}
service: {process: server, health-path: /health}
)");
  rig.add_nvidia_driver();
  cluster->write_site("", "exclusive: false, cores: 2,");
  Entry entry = scripted("2", "gpus");
  entry.tp = 4;
  rig.sweep_to(0, {entry});

  CHECK(join(cluster->jobs("%D %C %b"), ",") == "2 4 gres:gpu:standin:2");
  const JsonField row = rig.rows().at(0);
  const fs::path folder = row["folder"].string();
  CHECK(rig.launches().at(0).gpus == "0");
  CHECK(read_text(folder / "near.log") == "1\n");
  CHECK(read_text(folder / "far.log") == "0,1\n");
  CHECK(row["avg_total_gpu_power_w"].number(0, 1e4) == Approx(2 * (100 + 200)));
  check_contains(read_text(folder / "gpu_metrics.csv"), ",n2/1,200.000\n");
}

TEST_CASE("a bad config or site never reaches sbatch", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  cluster->wrap("sbatch", "touch submitted");
  const auto check_refused = [&](const Entry& bad, const char* cause) {
    Entry good = scripted("2", "nodes");
    good.key = "good";
    check_contains(rig.sweep_to(1, {good, bad}).errors, cause);
    CHECK_FALSE(fs::exists(rig.folder / "submitted"));
    CHECK_FALSE(fs::exists(rig.folder / "infersweep.db"));
  };
  Entry wide = scripted("2", "gpus");
  wide.tp = 8;
  check_refused(wide, "it needs 8 GPUs on a node, and those of the partition main have at most 4");
  check_refused(scripted("2", "ndoes"),
                "no runner serves the label 'ndoes' (did you mean 'nodes'?)");
  check_refused({.precision = "fp3", .runner = "nodes"}, "cannot run 'precision: fp3'");
  check_refused({.more = "revison: x,"}, "sweep.yaml:4: unknown key 'revison' in a config");

  const Entry usual = scripted("2", "nodes");
  cluster->write_site("partition: mian,");
  check_refused(usual, "Slurm has no partition 'mian' (did you mean 'main'?)");
  cluster->write_site("partiton: main,");
  check_refused(usual, "site.yaml:2: unknown key 'partiton' in a runner's Slurm settings");
  cluster->write_site("", "container: pyxis,");
  check_refused(usual, "this Slurm has no Pyxis");
  cluster->write_site("", "container: {runtime: apptainer, command: [no-apptainer]},");
  check_refused(usual, "the container runtime 'no-apptainer' is not installed here");
  cluster->write_site("", "cores: 64,");
  check_refused(usual, "it needs 1 node of 64 cores, and the partition main has 0");
  cluster->write_site();
  rig.folder.write(
      "recipes/scripted.yaml",
      replace_all(proxied_recipe, "service:", "  third: {command: [x], node: 2}\nservice:"));
  check_refused(usual, "it needs 3 nodes, and the partition main has 2");
}

TEST_CASE("a job that Slurm rejects or can never start is not tried again", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  cluster->write_site("options: [--constraint=unheard-of],");
  rig.sweep_to(1, {scripted("1, 2", "nodes")});
  cluster->write_site("time-limit: 3-0,");
  rig.sweep_to(1, {scripted("2", "nodes")});

  CHECK(rig.column("failure_class") == "allocation allocation allocation");
  CHECK(rig.column("attempt") == "1 1 1");
  check_contains(rig.rows().at(1)["reason"].string(), "Invalid feature specification");
  check_contains(rig.rows().at(2)["reason"].string(), "can never start: PartitionTimeLimit");
  CHECK(cluster->states() == "CANCELLED");
}

TEST_CASE("a node that dies under a job costs one attempt", "[waits]") {
  const auto cluster = Cluster::start_own();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.script_engine("[ $LAUNCH -gt 1 ] || sleep 600");
  const auto sweep = rig.start({scripted("1, 2", "nodes")});
  const std::string first_host = rig.wait_for_launch(1).host;
  cluster->crash(first_host);

  check_contains(Rig::finish(*sweep, 0).errors, "ended as NODE_FAIL; trying again");
  CHECK(rig.launches().at(1).host != first_host);
  CHECK(rig.column("attempt") == "2 1");
}

TEST_CASE("the death of a job's other node under load is no fault of the engine", "[waits]") {
  const auto cluster = Cluster::start_own();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.folder.write("recipes/scripted.yaml", proxied_recipe);
  const bool slurm_notices_first = GENERATE(true, false);
  if (!slurm_notices_first) {
    cluster->ask({"sh", "-c", "echo SlurmdTimeout=300 >> $SLURM_CONF; scontrol reconfigure"});
  }
  const auto sweep = rig.start({scripted("2", "nodes")}, {"--num-prompts", "50000", "--num-warmups",
                                                          "0", "--retries", "0", "--out", "out"});
  wait_until("the load starts", [&] {
    return read_tail(rig.folder / "out/001_tiny_40_10_tp1_conc2/proxy.log", 1 << 16).size() > 9000;
  });
  cluster->crash("n2");

  Rig::finish(*sweep, 1);
  INFO(rig.column("reason"));
  CHECK(rig.column("failure_class") == "allocation");
  const std::string reason = rig.column("reason");
  CHECK(
      (contains(reason, "the node n2") || (slurm_notices_first && contains(reason, "NODE_FAIL"))));
}

TEST_CASE("mpirun starts its rank on the node of its own process", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  // Without a database, srun fails if it reads this.
  cluster->wrap(
      "sbatch",
      R"(for word do case $word in --export=*) word=--export=ALL,SLURM_CLUSTERS=east;; esac
set -- "$@" "$word"; shift; done; exec $REAL "$@")");
  rig.folder.write(
      "recipes/scripted.yaml",
      replace_all(proxied_recipe, "[sh, engine.sh]",
                  "[mpirun, -n, 1, --oversubscribe, --allow-run-as-root, sh, engine.sh]"));
  rig.sweep_to(0, {scripted("2", "nodes")}, {"--retries", "0"});
  CHECK(rig.launches().at(0).host == "n2");
}

}  // namespace
}  // namespace infersweep::testing::slurm_running_test
