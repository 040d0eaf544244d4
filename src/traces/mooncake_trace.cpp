#include "traces/mooncake_trace.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "job/load_options.hpp"
#include "traces/trace_field.hpp"

namespace infersweep::traces {

const char* doubt_about_timestamp(double milliseconds) {
  // As milliseconds, these would be the first months of 1970, or the second week of a recording.
  return milliseconds >= 1e9 && milliseconds < 1e10
             ? "looks like Unix seconds, and must be milliseconds"
             : nullptr;
}

MooncakeBlock MooncakeReader::make_block(const std::vector<MooncakeBlock>& earlier) {
  const auto id = static_cast<std::uint32_t>(followers_.size());
  followers_.push_back(0);
  return {id, earlier.empty() ? openings_++ : followers_[earlier.back().id]++};
}

MooncakeRequest MooncakeReader::read(const TraceField& object) {
  if (object["requests"].present()) {
    object["requests"].reject("belongs to a Weka trace; set dataset-name to weka");
  }
  for (const char* key : {"session_id", "delay", "text_input", "messages", "prompt"}) {
    if (object[key].present()) {
      object[key].reject(
          "would change the load, and is not replayed from a Mooncake trace; a custom file can "
          "have "
          "sessions and text");
    }
  }
  MooncakeRequest request{
      .milliseconds = object["timestamp"].number(0, latest_timestamp),
      .input_tokens = object["input_length"].whole(1, max_length),
      .output_tokens = std::max(1, object["output_length"].whole(0, max_length))};
  if (const char* doubt = doubt_about_timestamp(request.milliseconds)) {
    object["timestamp"].reject(doubt);
  }
  const std::size_t count = divide_up(request.input_tokens, block_tokens_);
  const std::vector<std::uint64_t> ids = object["hash_ids"].ids();
  // Some recorders give a partial last block no id.
  if (!ids.empty() && ids.size() != count &&
      std::cmp_not_equal(ids.size(), request.input_tokens / block_tokens_)) {
    object["hash_ids"].reject(
        fmt::format("has {} ids, where {} tokens take {} of {}; trace-block-size sets another size",
                    ids.size(), request.input_tokens, count_of(count, "block"), block_tokens_));
  }
  request.blocks.reserve(count);
  for (const std::uint64_t id : ids) {
    const auto [known, is_new] = blocks_.try_emplace(id);
    if (is_new) {
      known->second = make_block(request.blocks);
    }
    request.blocks.push_back(known->second);
  }
  while (request.blocks.size() < count) {
    request.blocks.push_back(make_block(request.blocks));
  }
  return request;
}

}  // namespace infersweep::traces
