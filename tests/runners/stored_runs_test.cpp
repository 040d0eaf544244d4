// What a sweep may and may not do to the results and files that are there already.

#include "rig.hpp"

namespace infersweep::testing::runners_stored_runs_test {
namespace {

const Arguments short_load = {"--num-prompts", "1x", "--num-warmups", "0"};

/// Returns the sweep's standard error.
std::string resume(const Rig& rig, const Entry& entry, const Arguments& flags = {}, int code = 0) {
  return rig.sweep_to(code, {entry}, joined(joined(short_load, {"--name", "r", "--resume"}), flags))
      .errors;
}

void flip_a_middle_byte(const fs::path& file) {
  const fs::file_time_type time = fs::last_write_time(file);
  std::string bytes = read_text(file);
  bytes.at(bytes.size() / 2) ^= 1;
  write_file(file, bytes);
  fs::last_write_time(file, time);
}

TEST_CASE("without a name, --resume leaves a finished run alone") {
  const Rig rig;
  rig.sweep_to(0, {scripted()}, joined(short_load, {"--name", "baseline"}));
  const std::string before = rig.infersweep({"results", "--format", "json"}).output;

  rig.write_recipe("SLOW: yes,");
  rig.sweep_to(0, {scripted()}, joined(short_load, {"--resume"}));
  CHECK(rig.infersweep({"results", "--name", "baseline", "--format", "json"}).output == before);
  CHECK(rig.rows().size() == 2);
}

TEST_CASE("a stored job names its scenario as a config does") {
  const Rig rig;
  rig.sweep_to(0, {scripted()}, short_load);
  CHECK(rig.rows().at(0)["provenance"]["job"]["scenario"]["kind"].string() == "fixed-seq-len");
}

TEST_CASE("a resumed run never mixes inherited variables") {
  Rig rig;
  const auto threads = [&] {
    std::string values;
    for (const JsonField& row : rig.rows()) {
      values += row["provenance"]["environment"]["OPENBLAS_NUM_THREADS"].string();
    }
    return values;
  };
  rig.environment["OPENBLAS_NUM_THREADS"] = "1";
  resume(rig, scripted("1, 2"));
  rig.environment["UNRELATED"] = rig.environment["VLLM_API_KEY"] = "anything";
  check_contains(resume(rig, scripted("1, 2"), {"--conc", "1"}), "0 jobs to run, 1 kept");
  CHECK(rig.launches().size() == 1);

  rig.environment["OPENBLAS_NUM_THREADS"] = "2";
  check_contains(resume(rig, scripted("1, 2"), {"--conc", "1"}), "Measuring again 1 point");
  CHECK(threads() == "22");

  rig.environment["OPENBLAS_NUM_THREADS"] = "3";
  Entry other = scripted();
  other.key = "other";
  check_contains(resume(rig, other, {}, 1), "under other inherited variables");
  CHECK(threads() == "22");
}

TEST_CASE("any change to the weights or the prompts is measured again, and a copy is not") {
  const Rig rig;
  Entry entry = scripted("1");
  fs::copy(entry.model, rig.folder / "model");
  entry.model = rig.folder / "model";
  std::string prompts;
  for (int line = 0; line < 4001; ++line) {
    prompts += "{\"prompt\": \"bbbbbbbbbbbbbbbbb\"}\n";
  }
  const fs::path file = rig.folder.write("prompts.jsonl", prompts);
  const Arguments flags = {"--dataset-name", "custom", "--dataset-path", file};
  resume(rig, entry, flags);

  fs::copy(entry.model, rig.folder / "copy");
  fs::remove_all(entry.model);
  fs::rename(rig.folder / "copy", entry.model);
  check_contains(resume(rig, entry, flags), "1 kept");
  for (const fs::path& changed : {file, fs::path(entry.model) / "model.safetensors"}) {
    flip_a_middle_byte(changed);
    check_contains(resume(rig, entry, flags), "(1 changed)");
  }
}

TEST_CASE("a change to the script that a recipe runs is measured again") {
  const Rig rig;
  const Arguments flags = joined(short_load, {"--name", "r", "--resume"});
  rig.sweep_to(0, {scripted()}, flags);
  rig.script_engine("export OMP_NUM_THREADS=1");
  check_contains(rig.sweep_to(0, {scripted()}, flags).errors, "1 changed");
}

TEST_CASE("a run name that is used again never shares a folder") {
  const Rig rig;
  const auto sweep_into = [&](const char* database, const Arguments& flags, int code = 0) {
    return resume(rig, scripted("1, 2"), joined({"--db", database}, flags), code);
  };
  check_contains(sweep_into("a.db", {"--commit", "1111", "--conc", "1"}), "logs in sweeps/r\n");
  check_contains(sweep_into("b.db", {"--commit", "2222", "--conc", "1"}), "logs in sweeps/r-2\n");
  check_contains(sweep_into("b.db", {}), "logs in sweeps/r-2\n");
  check_contains(sweep_into("c.db", {"--out", "sweeps/r"}, 1), "holds the files of another run");

  rig.infersweep({"ingest", "sweeps/r-2"});
  CHECK(rig.column("conc") == "1 2");
}

TEST_CASE("a report never takes the place of an input") {
  const Rig rig;
  rig.folder.write("prompts.csv", "{\"prompt\": \"a\"}\n");
  fs::create_symlink("site.yaml", rig.folder / "link.html");
  for (const char* file : {"sweep.yaml", "./site.yaml", "link.html", "recipes/scripted.yaml",
                           "prompts.csv", "infersweep.db"}) {
    INFO(file);
    check_contains(rig.sweep_to(1, {scripted()},
                                {"--report", file, "--dataset-name", "custom", "--dataset-path",
                                 "prompts.csv"})
                       .errors,
                   "choose another file");
  }
  CHECK(rig.launches().empty());
}

TEST_CASE("a sweep outlives its standard error") {
  Rig rig;
  // The reader of a pipe has gone, or the descriptor is closed.
  const char* script = GENERATE(
      R"(mkfifo pipe; (: < pipe) & exec 3> pipe; wait; exec "$@" >&3 2>&3)", R"(exec "$@" 2>&-)");
  rig.prefix = {"sh", "-c", script, "sh"};
  rig.sweep_to(0, {scripted("1, 2")}, joined(short_load, {"--report", "report.md"}));

  CHECK(rig.column("status") == "ok ok");
  check_contains(read_text(rig.folder / "report.md"), "| finished |");
}

TEST_CASE("skipped rows fail the run, and show in its summary and in every report") {
  const Rig rig;
  const fs::path config = rig.folder.write("skipped.yaml", fmt::format(R"(e:
  {{model: '{}', model-prefix: m, precision: bf16, framework: builtin, runner: cpu, multinode: false,
   seq-len-configs: [{{isl: 16, osl: 8, search-space: [{{tp: 1, conc-list: [1]}}]}}]}}
apart:
  {{model: m, model-prefix: m, precision: bf16, framework: builtin, runner: cpu, multinode: false,
   disagg: true, seq-len-configs: [{{isl: 16, osl: 8, search-space: [{{tp: 1, conc-list: [1, 2]}}]}}]}})",
                                                                       Entry().model));
  const Arguments command = joined({"run", "--config-files", config}, short_load);
  const Finished finished = rig.infersweep(joined(command, {"--name", "r"}));
  CHECK(finished.code == 1);
  check_contains(finished.errors, "1 ok, 0 invalid, 0 failed, 2 skipped");
  check_contains(finished.errors, "apart at conc 2: this version cannot run disaggregated rows");

  rig.infersweep({"ingest", "sweeps/r", "--db", "copy.db"});
  for (const char* format : {"markdown", "html"}) {
    check_contains(
        rig.infersweep({"report", "--db", "copy.db", "--format", format, "-o", "-"}).output,
        "skipped 2 selected points: this version cannot run disaggregated rows");
  }
  CHECK(rig.infersweep({"compare", "r", "r", "--fail-on-regression"}).code == 0);
  CHECK(rig.infersweep(joined(command, {"--config-keys", "e"})).code == 0);
}

}  // namespace
}  // namespace infersweep::testing::runners_stored_runs_test
