#include "ingest/sources.hpp"

#include <algorithm>
#include <fstream>
#include <map>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "ingest/client_result.hpp"
#include "ingest/rows.hpp"
#include "json/fields.hpp"
#include "json/json.hpp"
#include "json/json_files.hpp"
#include "store/database_file.hpp"
#include "store/store.hpp"

namespace infersweep::ingest {
namespace {

constexpr const char* eval_labels_file = "meta_env.json";

JsonField load_object(const fs::path& path) {
  std::string text = "{}";
  for_each_json_object(path, path.string(), [&](std::string_view object) { text = object; });
  return JsonField::parse(text, path.string());
}

/// From "..._conc64.json". 0 for another name.
std::int64_t concurrency_in(const fs::path& file) {
  constexpr std::string_view mark = "_conc";
  const std::string stem = file.stem();
  const std::size_t at = stem.rfind(mark);
  return at == std::string::npos ? 0 : parse_integer(stem.substr(at + mark.size())).value_or(0);
}

/// By concurrency. Archives lose modification times, so the names' timestamps decide.
std::map<std::int64_t, fs::path> newest_results(const fs::path& folder) {
  std::map<std::int64_t, fs::path> newest;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& file = entry.path();
    if (file.extension() == ".json" && !file.filename().string().starts_with('.') &&
        is_file(file) && contains(read_json_text(file), "\"lm_eval_version\"")) {
      fs::path& kept = newest[concurrency_in(file)];
      kept = std::max(kept, file);
    }
  }
  return newest;
}

void add_scores(ObjectWriter& row, const JsonField& scores) {
  std::map<std::string, std::string> found;
  for (const std::string& key : scores.keys()) {
    const std::string metric = key.substr(0, key.find(','));
    const std::string filter = key.substr(metric.size());
    const std::string ending = metric.ends_with("_stderr") ? "_se" : "";
    if (metric == "acc" || metric == "acc_stderr") {
      found.emplace("score" + ending, scores[key].text());
    } else if (!metric.starts_with("exact_match")) {
      continue;
    } else if (contains(filter, "strict") || contains(filter, "resolved")) {
      found["score" + ending] = found["em_strict" + ending] = scores[key].text();
    } else if (contains(filter, "flex") || contains(filter, "extract")) {
      found["em_flexible" + ending] = scores[key].text();
    }
  }
  for (const auto& [key, json] : found) {
    row.add_json(key, json);
  }
}

std::string row_of(const JsonField& labels, const JsonField& result, const std::string& task,
                   std::int64_t concurrency) {
  ObjectWriter row;
  for (const std::string& key : labels.keys()) {
    if (key != "conc" || concurrency == 0) {
      row.add_json(key, labels[key].text());
    }
  }
  if (concurrency > 0) {
    row.add_whole("conc", concurrency);
  }
  if (result["model_name"].is_string() && !result["model_name"].string().empty()) {
    row.add_json("model", result["model_name"].text());
  }
  row.add_text("task", task);
  add_scores(row, result["results"][task]);
  row.add_json("n_eff", result["n-samples"][task]["effective"].text());
  return row.json();
}

/// Visits the scores of the newest lm-eval result, for each concurrency, in the folder of `labels`.
void read_lm_eval_folder(const fs::path& labels_path, const Visit& visit) {
  const JsonField labels = load_object(labels_path);
  const auto files = newest_results(fs::absolute(labels_path).parent_path());
  if (files.empty()) {
    visit({}, PassedOver());  // The eval failed.
  }
  for (const auto& [concurrency, file] : files) {
    const JsonField result = load_object(file);
    for (const std::string& task : result["results"].keys()) {
      const std::string row = row_of(labels, result, task, concurrency);
      try {
        read_row(row, visit);
      } catch (const Error& error) {
        fail("{} with {}: {}", labels_path.string(), file.filename().string(), error.what());
      }
    }
  }
}

constexpr const char* job_result_file = "result.json";
constexpr std::size_t max_piped_bytes = 256 * mebibyte;

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(one, other, absent);
}

/// Such a file is one that `process` has read, or one that `collect` wrote.
bool has_result_row(const fs::path& file) {
  const std::string name = file.filename();
  return name.starts_with("agg_") || is_file(file.parent_path() / ("agg_" + name));
}

/// SGLang's client appends to a .jsonl file. Other files of that kind are logs and data sets.
bool is_sglang_results(const fs::path& file) {
  std::string start(4 * kibibyte, ' ');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return contains(start, R"("backend")") && contains(start, R"("random_range_ratio")");
}

/// Files come before folders, so that a run is met before its jobs.
void walk(const fs::path& folder, const fs::path& destination, std::vector<Source>& sources) {
  std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  std::ranges::sort(entries);
  std::vector<fs::path> folders;
  for (const fs::path& entry : entries) {
    const std::string name = entry.filename();
    const std::string ending = to_lower(entry.extension().string());
    const bool is_database = ending == ".db" || ending.starts_with(".sqlite");
    // A job's own result has its figures and its eval's scores already, and its files are its
    // engine's.
    const bool is_jobs_own =
        is_among(name, {"eval", "files", "trace", "raw.json", "aggregate.json"}) &&
        is_file(folder / job_result_file);
    if (name.starts_with('.') || is_jobs_own || is_same_file(entry, destination)) {
      continue;
    }
    if (fs::is_directory(fs::symlink_status(entry))) {
      folders.push_back(entry);
    } else if (ending == ".json" || (is_database && !contains(ending, "-")) ||
               (ending == ".jsonl" && is_file(entry) && is_sglang_results(entry))) {
      sources.push_back({.path = entry,
                         .name = entry,
                         .must_hold_results = name.starts_with("agg_"),
                         .is_database = is_database,
                         .has_result_row = has_result_row(entry),
                         .is_from_folder = true});
    }
  }
  for (const fs::path& inner : folders) {
    walk(inner, destination, sources);
  }
}

std::vector<results::RequestRow> read_requests_beside(const fs::path& result) {
  std::vector<results::RequestRow> requests;
  const fs::path file = result.parent_path() / "requests.jsonl";
  if (result.filename() == job_result_file && is_file(file) && fs::file_size(file) > 0) {
    for_each_json_object(file, file.string(),
                         [&](std::string_view line) { requests.push_back(read_request(line)); });
  }
  return requests;
}

void read_json_file(const Source& source, const Visit& visit) {
  std::vector<results::RequestRow> requests = read_requests_beside(source.path);
  std::size_t objects = 0;
  std::size_t unknown = 0;
  bool has_results = false;
  const Visit count_and_visit = [&](const results::Run& run, Record record) {
    if (auto* attempt = std::get_if<Attempt>(&record)) {
      attempt->requests = std::exchange(requests, {});
    }
    has_results = has_results || !(std::holds_alternative<PassedOver>(record) ||
                                   std::holds_alternative<Remark>(record));
    visit(run, std::move(record));
  };
  for_each_json_object(source.path, source.name, [&](std::string_view object) {
    ++objects;
    if (!source.has_result_row && read_client_result(object, source, count_and_visit)) {
      return;
    }
    if (object != "{}" && !read_row(object, count_and_visit)) {
      if (has_results) {
        fail("this object is no result: it has no 'tput_per_gpu' and no 'task'");
      }
      ++unknown;
      visit({}, PassedOver());
    }
  });
  if (has_results && unknown > 0) {
    fail("{}: it starts with an object that is no result", source.name);
  }
  if (source.must_hold_results && !has_results && objects > 0) {
    fail(
        "{} holds no aggregate row, eval or run statistics; a client's raw result needs "
        "`infersweep process` first, or --label",
        source.name);
  }
}

void read_database(const Source& source, const Visit& visit) {
  const results::Store store = results::Store::open(source.path);
  for (const results::Run& run : store.runs()) {
    visit(run, RunAlone());
    const auto visit_all = [&](const auto& records) {
      for (const auto& record : records) {
        visit(run, record);
      }
    };
    visit_all(store.plan(run));
    store.for_each_attempt(run, [&](const results::Sample& sample) {
      visit(run, Attempt{sample, store.requests(sample)});
    });
    std::vector<results::Eval> evals = store.evals(run);
    std::erase_if(evals, [](const results::Eval& eval) { return eval.sample_id != 0; });
    visit_all(evals);
    visit_all(store.success_counts(run));
    visit_all(store.changelog(run));
  }
}

}  // namespace

std::vector<Source> find_sources(const fs::path& path, const fs::path& destination,
                                 const TemporaryFolder& scratch) {
  std::vector<Source> sources;
  if (is_folder(path)) {
    try {
      walk(path, destination, sources);
    } catch (const fs::filesystem_error& error) {
      fail("cannot list {}: {}", error.path1().string(), error.code().message());
    }
    return sources;
  }
  if (is_same_file(path, destination)) {
    fail("{} is the database that it would be imported into", path.string());
  }
  Source source{.path = path,
                .name = path,
                .must_hold_results = true,
                .has_result_row = path.filename().native().starts_with("agg_")};
  if (!is_file(path)) {
    source.path = make_new_folder(scratch / "pipe") / "contents";
    write_file(source.path, read_file(path, max_piped_bytes));
  }
  source.is_database = results::is_sqlite_file(source.path);
  return {source};
}

void read_source(const Source& source, const Visit& visit) {
  if (!is_file(source.path)) {
    fail("{} is not a regular file", source.name);
  }
  if (source.is_database) {
    read_database(source, visit);
  } else if (source.path.filename() == eval_labels_file) {
    read_lm_eval_folder(source.path, visit);
  } else {
    read_json_file(source, visit);
  }
}

}  // namespace infersweep::ingest
