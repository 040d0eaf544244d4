#include <csignal>
#include <deque>
#include <random>

#include "ledger.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"
#include "store/sqlite.hpp"
#include "support/skip.hpp"

namespace infersweep::testing::results_durability_test {
namespace {

constexpr int many = 3000;

/// A database with one sample, and a file whose rows outgrow SQLite's cache.
struct LargeImport : Ledger {
  LargeImport() {
    ingest("earlier", {row(1, 1)});
    const std::string padding = '"' + std::string(2000, 'x') + '"';
    const std::string pattern = row(1, 1, {{"conc", "CONC"}, {"note", padding}});
    Rows rows;
    for (int concurrency = 1; concurrency <= many; ++concurrency) {
      rows.push_back(replace_all(pattern, "CONC", std::to_string(concurrency)));
    }
    folder.write("large.json", array_of(rows));
  }

  [[nodiscard]] std::int64_t samples_of(const std::string& run) const {
    const results::sqlite::Database database(folder / "infersweep.db", false);
    CHECK(database.query_integer("SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1);
    return *database.query_integer(
        "SELECT count(*) FROM samples JOIN runs ON runs.id = run_id WHERE name = ?", {run});
  }

  static Arguments command(const std::string& run) {
    return {"infersweep", "ingest", "large.json", "--name", run};
  }

  /// Runs shell commands in which "$0" is infersweep.
  Finished shell(Arguments argv, const std::string& script) const {
    argv.insert(argv.end(), {"sh", "-c", script, program_folder() / "infersweep"});
    return run(argv);
  }
};

TEST_CASE("an ingest that is killed at any moment stores all or nothing") {
  const LargeImport ledger;
  const double start = monotonic_seconds();
  REQUIRE(ledger.run(LargeImport::command("whole")).code == 0);
  const double seconds = monotonic_seconds() - start;

  std::mt19937 random(9);
  int cut_short = 0;
  for (int trial = 0; trial < 12; ++trial) {
    const std::string name = std::to_string(trial);
    Program program(LargeImport::command(name), ledger.folder.path());
    if (trial % 2 == 0) {
      sleep_seconds(std::uniform_real_distribution(0.0, 1.2 * seconds)(random));
    } else {
      // The writing is short, so half the trials wait for it.
      const fs::path log = ledger.folder / "infersweep.db-wal";
      const auto bytes = std::uniform_int_distribution<std::uintmax_t>(1, 2000 * many)(random);
      std::error_code absent;
      while (!program.process().wait() && (fs::file_size(log, absent) < bytes || absent)) {
      }
    }
    program.process().signal(SIGKILL);
    program.finish();
    const std::int64_t stored = ledger.samples_of(name);
    CHECK((stored == 0 || stored == many));
    cut_short += stored == 0 ? 1 : 0;
    REQUIRE(ledger.run(LargeImport::command(name)).code == 0);
    CHECK(ledger.samples_of(name) == many);
    results::sqlite::Database(ledger.folder / "infersweep.db", false)
        .change("DELETE FROM runs WHERE name = ?", {name});
  }
  CHECK(cut_short > 0);
  CHECK(ledger.samples_of("earlier") == 1);
  CHECK(ledger.samples_of("whole") == many);
}

TEST_CASE("an ingest that may not grow the file changes nothing") {
  const LargeImport ledger;
  const std::string before = read_text(ledger.folder / "infersweep.db");
  const Finished refused =
      ledger.shell({}, R"(trap '' XFSZ; ulimit -f 2000; "$0" ingest large.json --name run)");
  CHECK(refused.code == 1);
  check_contains(refused.errors, "the database infersweep.db: ");
  CHECK(read_text(ledger.folder / "infersweep.db") == before);
  REQUIRE(ledger.run(LargeImport::command("run")).code == 0);
  CHECK(ledger.samples_of("run") == many);
}

TEST_CASE("a full disk loses and duplicates nothing") {
  const LargeImport ledger;
  make_folder(ledger.folder / "disk");
  const Arguments own_mounts = {"unshare", "--map-root-user", "--mount"};
  if (ledger.shell(own_mounts, "mount -t tmpfs disk disk").code != 0) {
    skip(Missing::root, "a small file system cannot be mounted");
    return;
  }
  // The smaller disk fills while the log is written, the larger as the log goes into the file.
  for (const auto& [size, samples] : {std::pair("2m", 0), std::pair("20m", many)}) {
    const Finished full = ledger.shell(own_mounts, fmt::format(R"(
        mount -t tmpfs -o size={} disk disk && cp infersweep.db disk
        "$0" ingest large.json --name run --db disk/infersweep.db
        "$0" results --db disk/infersweep.db --format csv | wc -l
        mount -o remount,size=100m disk
        "$0" ingest large.json --name run --db disk/infersweep.db
        mount -o remount,ro disk
        "$0" results --db disk/infersweep.db --format csv | wc -l)",
                                                               size));
    INFO(full.errors);
    CHECK(contains(full.errors, "disk is full") == (samples == 0));
    CHECK(full.output == fmt::format("{}\n{}\n", 2 + samples, 2 + many));
  }
}

TEST_CASE("four writers at once lose and duplicate nothing") {
  const LargeImport ledger;
  fs::remove(ledger.folder / "infersweep.db");
  std::deque<Program> writers;
  for (const char* run : {"shared", "shared", "third", "fourth"}) {
    writers.emplace_back(LargeImport::command(run), ledger.folder.path());
  }
  for (Program& writer : writers) {
    CHECK(writer.finish().code == 0);
  }
  for (const char* run : {"shared", "third", "fourth"}) {
    CHECK(ledger.samples_of(run) == many);
  }
}

TEST_CASE("a newer or foreign or damaged database is refused untouched") {
  const Ledger ledger;
  const TempFolder& folder = ledger.folder;
  ledger.ingest("run", repeats(1, 1) + repeats(2, 1) + repeats(3, 1));
  const std::string sound = read_text(folder / "infersweep.db");
  results::sqlite::Database(folder.write("newer.db", sound), false)
      .execute("PRAGMA user_version = 999");
  results::sqlite::Database(folder / "foreign.db", true).execute("CREATE TABLE theirs (a)");
  folder.write("text.db", std::string(200, 'x'));
  constexpr std::size_t page = 4096;
  folder.write("cut.db", sound.substr(0, sound.size() - page));
  folder.write("holed.db", std::string(sound).replace(sound.size() - page, page, page, '\xff'));

  const std::map<std::string, std::string> causes = {{"newer.db", "has schema version 999"},
                                                     {"foreign.db", "not an infersweep database"},
                                                     {"text.db", "file is not a database"},
                                                     {"cut.db", "is damaged"},
                                                     {"holed.db", "is damaged"}};
  for (const auto& [name, cause] : causes) {
    const std::string before = read_text(folder / name);
    for (Arguments argv :
         {Arguments{"ingest", "rows.json"}, Arguments{"results"}, Arguments{"report"}}) {
      argv.insert(argv.end(), {"--db", name});
      const Finished refused = ledger.call(argv);
      CHECK(refused.code == 1);
      check_contains(refused.errors, cause);
    }
    CHECK(ledger.call({"ingest", name}).code == 1);
    CHECK(read_text(folder / name) == before);
  }
  CHECK(read_text(folder / "infersweep.db") == sound);
  check_contains(ledger.call({"results", "--db", "absent.db"}).errors, "there is no database");
  CHECK_FALSE(fs::exists(folder / "absent.db"));
}

}  // namespace
}  // namespace infersweep::testing::results_durability_test
