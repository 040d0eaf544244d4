#include "traces/dataset.hpp"

#include <set>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "crypto/sha256.hpp"
#include "job/replay_options.hpp"
#include "json/json_files.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "text/model_source.hpp"
#include "traces/trace_field.hpp"

namespace infersweep::traces {
namespace {

/// A long trace lists a million-token context in each of thousands of requests.
constexpr std::size_t max_trace_bytes = 512 * mebibyte;

bool is_json_name(const fs::path& path) {
  return is_among(to_lower(path.extension().string()), {".json", ".jsonl"});
}

std::vector<fs::path> find_files(const std::string& path, const text::DownloadProgress& progress,
                                 std::string& commit) {
  if (names_hub_dataset(path)) {
    const std::size_t at = path.find('@');
    text::ModelSource source(path.substr(0, at), at == std::string::npos ? "" : path.substr(at + 1),
                             text::HubSettings::from_environment(), progress,
                             text::Repository::dataset);
    commit = source.commit();
    return {source.require("traces.jsonl")};
  }
  if (is_file(path)) {
    return {path};
  }
  if (!is_folder(path)) {
    fail("there is no file or folder of traces at {}", printable(path));
  }
  std::vector<fs::path> files = list_folder(path);
  // macOS leaves hidden files with such endings in folders that it copies.
  std::erase_if(files, [](const fs::path& file) {
    return !is_json_name(file) || file.filename().string().starts_with('.');
  });
  if (files.empty()) {
    fail("the folder {} has no .json or .jsonl file of traces", printable(path));
  }
  return files;
}

}  // namespace

std::string reading_key_of(const LoadOptions& options) {
  return fmt::format("{} {} {} {}", options.dataset, options.replay.block_tokens.value_or(0),
                     options.replay.longest_context.value_or(0),
                     fs::absolute(options.dataset_path).string());
}

Dataset read_dataset(const LoadOptions& options, const text::DownloadProgress& progress) {
  Dataset dataset;
  const int longest = options.replay.longest_context.value_or(2 * max_length);
  std::set<std::string> ids;
  const auto add_tree = [&](const TraceField& object) {
    TracePlan plan = plan_of(read_recorded_trace(object));
    if (!ids.insert(plan.id()).second) {
      object["id"].reject("is that of an earlier trace");
    }
    if (plan.longest_context() > longest) {
      ++dataset.left_out;
    } else {
      dataset.trees.push_back(std::move(plan));
    }
  };
  MooncakeReader mooncake(options.replay.block_tokens.value_or(mooncake_block_tokens));
  const auto add_arrival = [&](const TraceField& object) {
    MooncakeRequest request = mooncake.read(object);
    if (request.input_tokens + request.output_tokens > longest) {
      ++dataset.left_out;
    } else if (std::ssize(dataset.arrivals) == max_requests) {
      fail("the trace passes the limit of {} requests", max_requests);
    } else {
      dataset.arrivals.push_back(std::move(request));
    }
  };

  {
    simdjson::dom::parser parser;
    for (const fs::path& file : find_files(options.dataset_path, progress, dataset.commit)) {
      const auto visit = [&](std::string_view json) {
        throw_if_interrupted();
        dataset.fingerprint = random_bits(dataset.fingerprint, stable_hash(sha256_of_text(json)));
        const TraceField object = TraceField::parse(json, parser);
        options.has_lanes() ? add_tree(object) : add_arrival(object);
      };
      for_each_json_object(file, file.string(), visit, max_trace_bytes);
    }
  }
  release_free_memory();
  if (dataset.trees.empty() && dataset.arrivals.empty()) {
    fail("{} holds no trace{}", printable(options.dataset_path),
         dataset.left_out > 0 ? " within max-context-length" : "");
  }
  std::ranges::stable_sort(dataset.arrivals, {}, &MooncakeRequest::milliseconds);
  return dataset;
}

}  // namespace infersweep::traces
