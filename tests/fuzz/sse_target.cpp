// A server's reply, as the load generator reads it.

#include "core/utf8.hpp"
#include "fuzz/target.hpp"
#include "load/reply_stream.hpp"

namespace infersweep::fuzz {
namespace {

using Events = std::vector<std::pair<std::string, bool>>;

Events events_of(std::string_view stream, std::size_t piece_bytes) {
  Events events;
  const auto keep = [&](std::string_view data, bool is_error) {
    events.emplace_back(data, is_error);
  };
  load::SseParser parser;
  for (std::size_t at = 0; at < stream.size(); at += piece_bytes) {
    parser.feed(stream.substr(at, piece_bytes), keep);
  }
  parser.finish(keep);
  return events;
}

load::Record record_of(std::string_view stream, std::size_t piece_bytes, load::Keep keep,
                       int status) {
  static load::ReplyContext context{.secrets = {"secret"}};
  context.keep = keep;
  load::ReplyStream reply({.input_tokens = 4, .output_tokens = 4}, 0, context);
  double now = 0;
  for (std::size_t at = 0; at < stream.size(); at += piece_bytes) {
    if (!reply.receive(stream.substr(at, piece_bytes), ++now)) {
      break;
    }
  }
  return reply.finish(status, "", now);
}

void take_sse(std::string_view stream) {
  const std::size_t piece_bytes = 1 + stream.size() % 61;
  expect(events_of(stream, piece_bytes) == events_of(stream, stream.size()),
         "events do not depend on how the stream is cut");

  load::Record record;
  expect_no_error([&] {
    expect(!record_of(stream, piece_bytes, load::Keep::timings, 500).ok(), "a 500 is a failure");
    record_of(stream, piece_bytes, load::Keep::answers, 200);
    record = record_of(stream, piece_bytes, load::Keep::text, 200);
  });
  expect(is_valid_utf8(record.error), "a failure's cause can be printed");
  if (!record.ok()) {
    throw Error(record.error);
  }
  expect(record.input_tokens >= 0 && record.output_tokens >= 0, "counts are not negative");
  expect(record.first_token && record.first_token <= record.last_token, "tokens are in order");
}

std::vector<std::string> sse_seeds() {
  const std::string end = "data: [DONE]\n\n";
  const std::string completion = R"(data: {"choices":[{"index":0,"text":"a","token_ids":[1,2]}]}

: comment

data: {"choices":[{"text":"","finish_reason":null}],"usage":null}

data: {"choices":[{"text":"b","finish_reason":"length"}]}

data: {"choices":[],"usage":{"prompt_tokens":4,"completion_tokens":4,
data: "prompt_tokens_details":{"cached_tokens":1}}}

)";
  const std::string chat = R"(event: message
data: {"choices":[{"delta":{"role":"assistant","content":""}}]}

data: {"choices":[{"delta":{"reasoning_content":"\u00e9","tool_calls":[{}]}}]}

data: {"choices":[{"delta":{"content":"b"},"finish_reason":"stop"}]}

)";
  return {completion + end, chat + end};
}

}  // namespace

Target sse_target() {
  return {"sse", take_sse, sse_seeds};
}

}  // namespace infersweep::fuzz
