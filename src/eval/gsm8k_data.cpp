#include "eval/gsm8k_data.hpp"

#include <set>

#include "core/strings.hpp"
#include "http/http_client.hpp"
#include "json/json_files.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::eval {
namespace {

/// GSM8K is by Cobbe et al. (2021), under the MIT licence.
constexpr const char* published_folder =
    "https://raw.githubusercontent.com/openai/grade-school-math/"
    "3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data";

std::vector<Problem> read_problems(const fs::path& file) {
  const JsonRecords records(file);
  std::vector<Problem> problems;
  for (std::size_t index = 0; index < records.size(); ++index) {
    const JsonField record = records.at(index);
    problems.push_back({record["question"].string(), std::string(trim(record["answer"].string()))});
    if (!contains(problems.back().solution, "#### ")) {
      record["answer"].reject("must end with '#### ' and the number");
    }
  }
  return problems;
}

void download(const fs::path& file, std::size_t problems) {
  if (is_file(file)) {
    return;
  }
  const std::string url = environment_variable("INFERSWEEP_GSM8K_URL").value_or(published_folder) +
                          "/" + file.filename().string();
  try {
    const HttpReply reply = http_call({.url = url, .timeout_seconds = 300});
    if (!reply.ok()) {
      fail("{} gave HTTP {}", url, reply.status);
    }
    // A proxy's page or half a file must not stay in the cache.
    if (split(trim(reply.body), '\n').size() != problems || !trim(reply.body).ends_with('}')) {
      fail("{} does not hold the {} problems that were published", url, problems);
    }
    make_folder(file.parent_path());
    write_file(file, reply.body);
  } catch (const Error& error) {
    fail("cannot download GSM8K ({}); name a copy with --data, or --eval-data in a sweep",
         error.what());
  }
}

fs::path downloaded_folder() {
  fs::path folder = user_cache_folder() / "gsm8k";
  download(folder / "test.jsonl", 1319);
  download(folder / "train.jsonl", 7473);
  return folder;
}

/// Empty if there is none.
fs::path find_training_file(const fs::path& folder) {
  if (is_file(folder / "train.jsonl")) {
    return folder / "train.jsonl";
  }
  std::set<fs::path> files;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    if (file.filename().string().starts_with("train") && file.extension() == ".jsonl") {
      files.insert(file);
    }
  }
  return files.empty() ? fs::path() : *files.begin();
}

}  // namespace

Gsm8kData load_gsm8k(const fs::path& path, const fs::path& examples) {
  fs::path test = path.empty() ? downloaded_folder() : path;
  if (is_folder(test)) {
    test /= "test.jsonl";
  }
  Gsm8kData data{.test = read_problems(test), .source = test.string()};
  const fs::path training =
      examples.empty() ? find_training_file(fs::absolute(test).parent_path()) : examples;
  if (!training.empty() && fs::absolute(training) != fs::absolute(test)) {
    data.examples = read_problems(training);
  }
  return data;
}

}  // namespace infersweep::eval
