// Replies with known timings, fed to a ReplyStream by hand.

#include "load/reply_stream.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::load_stream_test {
namespace {

const std::string token = "data: {\"choices\":[{\"text\":\"a\",\"finish_reason\":null}]}\n\n";
const std::string last_token =
    "data: {\"choices\":[{\"text\":\"a\",\"finish_reason\":\"length\"}]}\n\n";
const std::string usage =
    "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":11,\"completion_tokens\":8}}\n\n";
const std::string done = "data: [DONE]\n\n";

std::string event(std::string_view choice, int completion_tokens = 0) {
  const std::string count =
      fmt::format(R"(,"usage":{{"completion_tokens":{}}})", completion_tokens);
  return fmt::format("data: {{\"choices\":[{{{}}}]{}}}\n\n", choice,
                     completion_tokens > 0 ? count : "");
}

/// The request is sent at time 0, and piece n arrives at time n + 1.
load::Record replay(const std::vector<std::string>& pieces, int status = 200) {
  load::ReplyContext context{.keep = load::Keep::text};
  load::ReplyStream stream({.input_tokens = 10, .output_tokens = 8}, 0, context);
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

TEST_CASE("a chunk that announces the role is no token") {
  const load::Record record =
      replay({event(R"("delta":{"role":"assistant"})"), event(R"("delta":{"content":""})"),
              event(R"("delta":{"content":"a"})"), event(R"("delta":{"content":"b"})"),
              event(R"("delta":{},"finish_reason":"stop")", 2), done});
  CHECK(record.first_byte == 1.0);
  CHECK(record.first_token == 3.0);
  CHECK(record.gaps == std::vector<float>{1});
}

TEST_CASE("reasoning and tool calls are tokens") {
  const std::string thought = event(fmt::format(R"("delta":{{"{}":"so","content":null}})",
                                                GENERATE("reasoning", "reasoning_content")));
  const std::string answer =
      event(GENERATE(R"("delta":{"content":"a"})", R"("delta":{"tool_calls":[{"index":0}]})"));
  const load::Record record = replay({thought, thought, answer, done});
  CHECK(record.first_token == 1.0);
  CHECK(record.first_answer == 3.0);

  const load::Record unanswered = replay({thought, thought, done});
  CHECK(unanswered.ok());
  CHECK_FALSE(unanswered.first_answer);
}

TEST_CASE("empty chunks count where usage shows that they were tokens") {
  const std::string empty = event(R"("text":"")");
  const std::string end = R"("text":"","finish_reason":"length")";
  CHECK(replay({token, empty, empty, event(end, 4), done}).last_token == 4.0);
  CHECK(replay({token, empty, empty, event(end, 3), done}).last_token == 3.0);
  CHECK(replay({token, empty, empty, event(end, 1), done}).last_token == 1.0);
  CHECK(replay({empty, empty, event(R"("finish_reason":"length")"), usage, done}).ok());

  const load::Record counted =
      replay({event(R"("text":"")", 1), event(R"("text":"abc")", 4), event(end, 4), done});
  CHECK(counted.first_token == 1.0);
  CHECK(counted.event_sizes == std::vector{1, 3});
}

TEST_CASE("tokens without text take their time wherever they stand") {
  const std::string empty = event(R"("text":"")");
  const std::string role = event(R"("delta":{"role":"assistant"})");
  const std::string ping = ":\n\n";
  const std::string words = event(R"("text":"several words")");
  const auto end = [](int tokens) { return event(R"("finish_reason":"length")", tokens); };
  CHECK(replay({role, empty, empty, token, token, end(4)}).first_token == 2.0);
  CHECK(replay({role, empty, empty, end(2)}).first_token == 2.0);
  CHECK(replay({role, empty, empty, end(8)}).first_token == 2.0);

  // With no events of their own they show as a late finish.
  CHECK(replay({words, words, ping, ping, end(8)}).last_token == 5.0);
  CHECK(replay({words, words, end(8)}).last_token == 2.0);
  CHECK(replay({token, ping, end(8)}).last_token == 3.0);
  CHECK(replay({words, ping, end(8)}).last_token == 1.0);
}

TEST_CASE("half a character in an event does not fail the request") {
  CHECK(replay({event(R"("text":"\ud83d")"), event("\"text\":\"\xF0\x9F\""), done}).output_tokens ==
        2);
}

TEST_CASE("token counts come from usage and never from the request") {
  const load::Record reported = replay({token, last_token, usage, done});
  CHECK(reported.input_tokens == 11);
  CHECK(reported.output_tokens == 8);
  CHECK(reported.counted_by_server);

  CHECK(replay({token, event(R"("text":"a","finish_reason":"length")", 8)}).output_tokens == 8);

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
    REQUIRE(record.answer == "日本 😀 a");
  }
}

TEST_CASE("each kind of failed reply has its own reason") {
  check_contains(replay({token, "data: {\"error\":{\"message\":\"OOM\"}}\n\n", done}).error,
                 "reported an error: OOM");
  check_contains(replay({token, "data: {\"object\":\"error\",\"message\":\"OOM\"}\n\n"}).error,
                 "OOM");
  check_contains(replay({token, replace_all(last_token, "length", "abort"), done}).error, "abort");
  for (const char* start : {"error: ", "event: error\ndata: "}) {
    check_contains(replay({token, start + std::string("{\"message\":\"OOM\"}\n\n"), done}).error,
                   "OOM");
  }
  check_contains(replay({done}).error, "held no token");
  check_contains(replay({token, token, token}).error, "no finish reason, after 3 of 8 tokens");
  check_contains(replay(std::vector(5000, token)).error, "far past");
  check_contains(replay({token, "data: {oops\n\n"}).error, "not a JSON object");
  check_contains(replay({"<html>hello</html>"}).error, "not an event stream: <html>");
  check_contains(replay({R"({"error":{"message":"too long"}})"}, 400).error, "HTTP 400: too long");
  check_contains(replay({"data: " + std::string(17 * mebibyte, 'a')}).error, "larger than");
}

}  // namespace
}  // namespace infersweep::testing::load_stream_test
