// Replies with known timings, fed to a ReplyStream by hand.

#include "load/reply_stream.hpp"
#include "support/catch.hpp"

namespace infersweep::testing {
namespace {

const std::string token = "data: {\"choices\":[{\"text\":\"a\",\"finish_reason\":null}]}\n\n";
const std::string last_token =
    "data: {\"choices\":[{\"text\":\"a\",\"finish_reason\":\"length\"}]}\n\n";
const std::string usage =
    "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":11,\"completion_tokens\":8}}\n\n";
const std::string done = "data: [DONE]\n\n";

/// The request is sent at time 0, and piece n arrives at time n + 1.
load::Record replay(const std::vector<std::string>& pieces, int status = 200) {
  load::EventReader reader;
  load::ReplyStream stream({.input_tokens = 10, .output_tokens = 8}, 0, reader);
  double now = 0;
  for (const std::string& piece : pieces) {
    stream.receive(piece, ++now);
  }
  return stream.finish(status, "", now);
}

TEST_CASE("only events that carry a token are timed") {
  const load::Record record = replay(
      {": keep-alive\n\n", "data: {\"choices\":[{\"text\":\"\"}]}\n\n", token, ":\n\n",
       "data: {\"choices\":[{\"text\":\"\",\"token_ids\":[7]}]}\n\n", token,
       "data: {\"choices\":[{\"text\":\"\",\"finish_reason\":\"length\"}]}\n\n", usage, done});
  REQUIRE(record.error.empty());
  CHECK(record.first_token == 3.0);
  CHECK(record.last_token == 6.0);
  CHECK(record.gaps == std::vector<float>{2, 1});
}

TEST_CASE("token counts come from usage and never from the request") {
  const load::Record reported = replay({token, last_token, usage, done});
  CHECK(reported.input_tokens == 11);
  CHECK(reported.output_tokens == 8);
  CHECK(reported.counted_by_server);

  const load::Record unreported = replay({token, last_token, done});
  CHECK(unreported.output_tokens == 2);
  CHECK_FALSE(unreported.counted_by_server);
}

TEST_CASE("a stream reads the same wherever the transport cuts it") {
  const std::string stream =
      "\xEF\xBB\xBF"
      "data:{\"choices\":[{\"text\":\"日本 😀\"}]}\r\n\r\n"
      "event: x\rdata: {\"choices\":\r\ndata: [{\"text\":\" \"}]}\r\r" +
      last_token + "data: [DONE]\n";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    const load::Record record = replay({stream.substr(0, cut), stream.substr(cut)});
    INFO("cut at " << cut << ": " << record.error);
    REQUIRE(record.ok());
    REQUIRE(record.output_tokens == 3);
  }
}

TEST_CASE("each kind of failed reply has its own reason") {
  check_contains(replay({token, "data: {\"error\":{\"message\":\"OOM\"}}\n\n", done}).error,
                 "reported an error: OOM");
  check_contains(replay({token, "data: {\"object\":\"error\",\"message\":\"OOM\"}\n\n"}).error,
                 "OOM");
  check_contains(replay({token, replace_all(last_token, "length", "abort"), done}).error, "abort");
  check_contains(replay({done}).error, "held no token");
  check_contains(replay({token, token, token}).error, "no finish reason, after 3 of 8 tokens");
  check_contains(replay({token, "data: {oops\n\n"}).error, "not a JSON object");
  check_contains(replay({"<html>hello</html>"}).error, "not an event stream: <html>");
  check_contains(replay({R"({"error":{"message":"too long"}})"}, 400).error, "HTTP 400: too long");
  check_contains(replay({"data: " + std::string(17 * mebibyte, 'a')}).error, "larger than");
}

}  // namespace
}  // namespace infersweep::testing
