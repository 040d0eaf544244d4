// A file of results, from its import to its report.

#include "fuzz/target.hpp"
#include "ingest/ingest.hpp"
#include "json/json.hpp"
#include "report/html.hpp"
#include "report/report_tables.hpp"
#include "tables/listing.hpp"

namespace infersweep::fuzz {
namespace {

void show(const fs::path& database) {
  static fit::Catalogue catalogue;
  const results::Store store = results::Store::open(database);
  const std::vector<results::Sample> samples = store.samples("run");
  results::list_as_json(samples);
  results::list_as_csv(samples);
  results::list_as_table(samples);
  const report::Report report(store, store.runs(), catalogue);
  report::report_as_html(report);
  report::report_as_markdown(report);
}

void take_ingest(std::string_view contents) {
  const TemporaryFolder folder;
  const ingest::Request request{.paths = {scratch_file("rows.json", contents)},
                                .database = folder / "results.db",
                                .run = {.name = "run"}};
  ingest::ingest(request);
  expect_no_error([&] {
    const ingest::Summary again = ingest::ingest(request);
    expect(again.samples + again.evals == 0, "a second import adds nothing");
    show(request.database);
  });
}

std::vector<std::string> ingest_seeds() {
  const std::string labels = R"("hw":"h200","image":"engine:1","model":"Qwen/Qwen3-0.6B",
 "infmax_model_prefix":"qwen3","framework":"vllm","precision":"fp8","spec_decoding":"none",
 "isl":1024,"osl":1024,"conc":4,"tput_per_gpu":80.5,"median_ttft":0.3,"median_intvty":50,)";
  const std::string single = "{" + labels + R"("disagg":false,"is_multinode":false,"tp":8,"ep":1,
 "dp_attention":"false","avg_power_w":300,"joules_per_output_token":1.5})";
  const std::string multiple = "{" + labels + R"("disagg":true,"is_multinode":true,"prefill_tp":4,
 "decode_tp":4,"prefill_num_workers":1,"decode_num_workers":2,"num_prefill_gpu":4,
 "num_decode_gpu":8,"status":"ok","reason":"","repetition":1})";
  return {single, "[" + single + "," + multiple + "]", R"({"h200":{"n_success":3,"total":4}})",
          JsonField::load(source_path("tests/fixtures/released/2/results.json")).at(0).text()};
}

}  // namespace

Target ingest_target() {
  return {"ingest", take_ingest, ingest_seeds};
}

}  // namespace infersweep::fuzz
