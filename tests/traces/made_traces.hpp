#pragma once

// These write small traces in the Weka format, with blocks of four tokens.

#include <string>
#include <vector>

#include <fmt/format.h>

#include "support/fixtures.hpp"
#include "traces/dataset.hpp"

namespace infersweep::testing {

inline constexpr int made_block_tokens = 4;

struct MadeRequest {
  double start = 0;
  double seconds = 0;
  std::vector<int> blocks;
  int output_tokens = 4;
  int filler_tokens = 1;
  std::string model = "m";

  [[nodiscard]] std::string json() const {
    return fmt::format(
        R"({{"t":{},"type":"n","model":"{}","in":{},"out":{},"hash_ids":[{}],"api_time":{}}})",
        start, model, (std::ssize(blocks) * made_block_tokens) + filler_tokens, output_tokens,
        fmt::join(blocks, ","), seconds);
  }
};

inline std::string request_json(double start, double seconds, std::vector<int> blocks) {
  return MadeRequest{start, seconds, std::move(blocks)}.json();
}

inline std::string sub_agent_json(const std::string& name, double start,
                                  const std::vector<std::string>& requests) {
  return fmt::format(R"({{"t":{},"type":"subagent","agent_id":"{}","requests":[{}]}})", start, name,
                     fmt::join(requests, ","));
}

/// `more` holds further members, each followed by a comma.
inline std::string trace_json(const std::string& id, const std::vector<std::string>& entries,
                              std::string_view more = "") {
  return fmt::format(R"({{"id":"{}","block_size":{},"hash_id_scope":"local",{}"requests":[{}]}})"
                     "\n",
                     id, made_block_tokens, more, fmt::join(entries, ","));
}

inline traces::Dataset read_traces(const fs::path& path, const std::string& format = "weka") {
  return traces::read_dataset({.dataset = format, .dataset_path = path}, [](std::string_view) {});
}

inline std::vector<traces::TracePlan> plans_of(std::string_view text) {
  const TempFolder folder;
  return read_traces(folder.write("traces.jsonl", text)).trees;
}

}  // namespace infersweep::testing
