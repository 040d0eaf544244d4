#include "results/store.hpp"

#include <future>

#include "results/table.hpp"
#include "samples.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {
namespace {

using namespace results;

TEST_CASE("a sample and its requests come back as they were stored") {
  const TempFolder folder;
  Sample sample = sample_at(4, 100);
  sample.run = "it's; DROP TABLE runs; --";
  sample.status = Status::failed;
  sample.log_tail = std::string("a\0b 日本", 10);
  {
    const Store store = Store::open_or_create(folder / "new/folder/r.db");
    REQUIRE(store.begin_run(sample.run));
    CHECK_FALSE(store.begin_run(sample.run));
    store.add_sample(sample, std::vector<RequestRow>{{.first_token = 0.5}, {.error = "gone"}});
  }
  const auto samples = Store::open(folder / "new/folder/r.db").samples(sample.run);
  REQUIRE(samples.size() == 1);
  CHECK(samples[0].status == Status::failed);
  CHECK(samples[0].log_tail == sample.log_tail);
  CHECK(samples[0].aggregate == sample.aggregate);

  const sqlite::Database database(folder / "new/folder/r.db", false);
  CHECK(database.query_integer("PRAGMA user_version") == 1);
  CHECK(database.query_integer("SELECT number FROM requests WHERE first_token IS NULL") == 2);
}

TEST_CASE("a database that is not ours to read is refused untouched") {
  const TempFolder folder;
  Store::open_or_create(folder / "newer.db");
  sqlite::Database(folder / "newer.db", false).execute("PRAGMA user_version = 999");
  sqlite::Database(folder / "foreign.db", true).execute("CREATE TABLE theirs (a)");
  folder.write("text.db", std::string(200, 'x'));

  const std::map<std::string, std::string> causes = {{"newer.db", "has schema version 999"},
                                                     {"foreign.db", "not an infersweep database"},
                                                     {"text.db", "file is not a database"}};
  for (const auto& entry : causes) {
    const fs::path path = folder / entry.first;
    const std::string before = read_text(path);
    check_contains(error_of([&] { Store::open_or_create(path); }), entry.second);
    check_contains(error_of([&] { Store::open(path); }), entry.second);
    CHECK(read_text(path) == before);
  }
  check_contains(error_of([&] { Store::open(folder / "absent.db"); }), "there is no database");
  CHECK_FALSE(fs::exists(folder / "absent.db"));
}

TEST_CASE("writers that start on one new database at once lose nothing") {
  const TempFolder folder;
  const auto write = [&](const std::string& run) {
    const Store store = Store::open_or_create(folder / "r.db");
    const bool began = store.begin_run(run);
    for (int concurrency = 1; concurrency <= 10; ++concurrency) {
      Sample sample = sample_at(concurrency, 1);
      sample.run = run;
      store.add_sample(sample, {});
    }
    return began;
  };
  std::vector<std::future<bool>> writers;
  for (const char* run : {"a", "b", "c", "d"}) {
    writers.push_back(std::async(std::launch::async, write, run));
  }
  for (auto& writer : writers) {
    CHECK(writer.get());
  }
  CHECK(Store::open(folder / "r.db").samples({}).size() == 40);
}

TEST_CASE("text stays text in every kind of table") {
  const Table table{.columns = {{"name"}, {"n", true}},
                    .rows = {{"=1+1", "-5"}, {"a|b, \"c\"\n<i>", "10"}, {"日本", "1"}}};
  CHECK(render_csv(table) == "name,n\r\n'=1+1,-5\r\n\"a|b, \"\"c\"\"\n<i>\",10\r\n日本,1\r\n");
  check_contains(render_markdown(table), R"(| a\|b, "c" \<i\> | 10 |)");
  CHECK(render_text(table) ==
        "name           n\n"
        "=1+1          -5\n"
        "a|b, \"c\" <i>  10\n"
        "日本           1\n");
}

}  // namespace
}  // namespace infersweep::testing
