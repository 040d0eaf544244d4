#include "ingest/lm_eval_folder.hpp"

#include <map>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "ingest/rows.hpp"
#include "json/fields.hpp"
#include "json/json.hpp"
#include "json/json_objects.hpp"
#include "platform/files.hpp"

namespace infersweep::ingest {
namespace {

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

}  // namespace

void read_lm_eval_folder(const fs::path& labels_path, const Visit& visit) {
  const JsonField labels = load_object(labels_path);
  const auto files = newest_results(fs::absolute(labels_path).parent_path());
  if (files.empty()) {
    visit({}, PassedOver::side_file);  // The eval failed.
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

}  // namespace infersweep::ingest
