#include "store/store.hpp"

#include <future>

#include "inferencex/identity.hpp"
#include "ledger.hpp"
#include "samples/point.hpp"
#include "secrets/secrets.hpp"
#include "tables/table.hpp"

namespace infersweep::testing::results_store_test {
namespace {

using namespace results;

Sample sample_at(const std::string& run, int concurrency) {
  const std::string aggregate = row(concurrency, 100);
  return {
      .run = run, .status = Status::ok, .point = read_point(aggregate), .source_row = aggregate};
}

TEST_CASE("a sample and its requests come back as they were stored") {
  const TempFolder folder;
  Sample sample = sample_at("it's; DROP TABLE runs; --", 4);
  sample.status = Status::failed;
  sample.log_tail = std::string("a\0b 日本", 10);
  {
    const Store store = Store::open_or_create(folder / "new/folder/r.db");
    REQUIRE(store.begin_run({sample.run}));
    CHECK_FALSE(store.begin_run({sample.run}));
    store.add_sample(sample, std::vector<RequestRow>{{.first_token = 0.5}, {.error = "gone"}});
  }
  const auto samples = Store::open(folder / "new/folder/r.db").samples(sample.run);
  REQUIRE(samples.size() == 1);
  CHECK(samples[0].status == Status::failed);
  CHECK(samples[0].log_tail == sample.log_tail);
  CHECK(samples[0].source_row == sample.source_row);

  const sqlite::Database database(folder / "new/folder/r.db", false);
  CHECK(database.query_integer("SELECT journal_mode = 'wal' FROM pragma_journal_mode") == 1);
  CHECK(database.query_integer("SELECT number FROM requests WHERE first_token IS NULL") == 2);
}

TEST_CASE("sweeps that start on one new database at once lose nothing") {
  const TempFolder folder;
  const auto write = [&](const std::string& run) {
    const Store store = Store::open_or_create(folder / "r.db");
    const bool began = store.begin_run({run});
    for (int concurrency = 1; concurrency <= 10; ++concurrency) {
      store.add_sample(sample_at(run, concurrency), {});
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

/// All that a release printed is still there. Verdicts are left out, since later ones test more.
void check_kept(const JsonField& then, const JsonField& now) {
  if (then.is_array()) {
    REQUIRE(now.size() == then.size());
    for (std::size_t index = 0; index < then.size(); ++index) {
      check_kept(then.at(index), now.at(index));
    }
  } else if (then.is_object()) {
    for (const std::string& key : then.keys()) {
      if (key != "verdict") {
        check_kept(then[key], now[key]);
      }
    }
  } else {
    INFO(now.describe("has changed"));
    CHECK(now.text() == then.text());
  }
}

// Each folder has a database and a sweep folder that a release wrote, and what it printed of them.
TEST_CASE("the database and the sweep folder of each released format open whole") {
  for (const auto& entry : fs::directory_iterator(fixture("released"))) {
    const Ledger ledger;
    const std::string released = read_text(entry.path() / "results.db");
    const fs::path path = ledger.folder.write("infersweep.db", released);
    const auto check_all = [&] {
      check_kept(JsonField::load(entry.path() / "results.json"), ledger.json({"results"}));
      check_kept(JsonField::load(entry.path() / "compare.json"),
                 ledger.json({"compare", "before", "after"}));
      return *sqlite::Database(path, false)
                  .query_integer(
                      "SELECT count(*) FROM requests JOIN samples ON samples.id = sample_id JOIN "
                      "runs ON runs.id = run_id"
                      " JOIN points ON points.id = point_id WHERE json_extract(identity, '$.conc') "
                      "> 0");
    };
    const std::int64_t requests = check_all();
    CHECK(requests > 0);
    check_contains(ledger.output({"recipe", "before"}), "infersweep-engine serve");
    CHECK(read_text(path) == released);

    const fs::path twin = ledger.folder.write("twin.db", released);
    check_contains(ledger.call({"ingest", twin, entry.path() / "results.json"}).errors,
                   "added 0 samples");
    CHECK(check_all() == requests);
    CHECK(read_text(twin) == released);
    // The folder of the run "after" gives another database all that the run has.
    CHECK(ledger.call({"ingest", entry.path() / "sweep", "--db", "folder.db"}).code == 0);
    check_kept(ledger.json({"results", "--name", "after"}),
               ledger.json({"results", "--db", "folder.db"}));
    const auto requests_of_after = [&](const char* file) {
      return *sqlite::Database(ledger.folder / file, false)
                  .query_integer(
                      "SELECT count(*) FROM requests JOIN samples ON samples.id = sample_id"
                      " JOIN runs ON runs.id = run_id WHERE name = 'after'");
    };
    CHECK(requests_of_after("folder.db") == requests_of_after("twin.db"));

    CHECK(ledger
              .call({"rerun", "after", "--conc", "2", "--model-path", fixture("tiny-qwen3"),
                     "--name", "again", "--yes"})
              .code == 0);
    CHECK(ledger.json({"compare", "after", "again"}).at(0)["base"]["valid_samples"].text() == "1");
  }
}

TEST_CASE("secrets are known by name and form and other text is left alone") {
  const std::map<std::string, std::string> secrets = {
      {"HF_TOKEN=abc x", "HF_TOKEN=<secret> x"},
      {"run --api-key abc --tp 8", "run --api-key <secret> --tp 8"},
      {"args: {'api_key': ['two words']}", "args: {'api_key': ['<secret>']}"},
      {"Authorization: Bearer abc", "Authorization: <secret>"},
      {"'authorization: Basic abc' Bearer abc", "'authorization: <secret>' Bearer <secret>"},
      {"api_key=['a', 'b'], n=1", "api_key=['<secret>'], n=1"},
      {R"({"accessToken":"a"} PGPASSWORD=a&b)",
       R"({"accessToken":"<secret>"} PGPASSWORD=<secret>)"},
      {"GET https://me:pw@host/a@b", "GET https://<secret>@host/a@b"},
      {"bad hf_" + std::string(30, 'a') + ".", "bad <secret>."},
      {"12345678 password=12345678", "<secret> password=<secret>"}};
  for (const auto& [text, hidden] : secrets) {
    CHECK(SecretHider().in_text(text) == hidden);
  }
  for (const char* text :
       {"--max-num-batched-tokens 8192 --tokenizer t --eos-token x", "api_key=None",
        "it generates no token: refused", "docker://img@sha256:ab",
        "hf_hub_download_with_retries failed", "config_key=a", "sk-small-4-light-72b-instruct",
        "Missing credentials: refused", "image_token=151655", "ssh://git@host", "MY_CACHE_KEY=a"}) {
    CHECK(SecretHider().in_text(text) == text);
  }
  CHECK(
      SecretHider().in_json(R"({"a":["--hf-token","x","z","--n","1"],"MY_KEY":"y","NO_KEY":""})") ==
      R"({"a":["--hf-token","<secret>","<secret>","--n","1"],"MY_KEY":"<secret>","NO_KEY":""})");
}

TEST_CASE("text stays text in every kind of table") {
  const Table table{.columns = {{"name"}, {"n", true}},
                    .rows = {{"=1+1", "-5"}, {"a|b, \"c\"\n<i>", "10"}, {"日本", "1"}}};
  CHECK(render_csv(table) == "name,n\r\n'=1+1,-5\r\n\"a|b, \"\"c\"\"\n<i>\",10\r\n日本,1\r\n");
  CHECK(render_csv({.columns = {{"=x", true}}}) == "'=x\r\n");
  check_contains(render_markdown(table), R"(| a\|b, "c" \<i\> | 10 |)");
  CHECK(markdown_block("```\n# x", "sh") == "````sh\n```\n# x\n````\n");
  CHECK(render_text(table) ==
        "name           n\n"
        "=1+1          -5\n"
        "a|b, \"c\" <i>  10\n"
        "日本           1\n");
}

}  // namespace
}  // namespace infersweep::testing::results_store_test
