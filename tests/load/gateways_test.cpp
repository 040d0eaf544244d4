// The forms in which hosted services and gateways send text and counts.

#include <functional>

#include <nlohmann/json.hpp>

#include "load/latencies.hpp"
#include "load/raw_result.hpp"
#include "load/reply_stream.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::load_gateways_test {
namespace {

using Events = std::vector<std::string>;

std::string delta(std::string_view members) {
  return fmt::format(R"({{"choices":[{{"delta":{{{}}}}}]}})", members);
}

Events operator+(Events first, const Events& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Events words(std::size_t count, std::string_view field = "content", std::string_view text = " so") {
  Events events(count, delta(fmt::format(R"("{}":"{}")", field, text)));
  return events;
}

/// Returns one event with that many tokens.
Events burst(std::size_t tokens) {
  return words(1, "content", join(std::vector<std::string>(tokens, " so"), ""));
}

Events usage(std::string_view counts) {
  return {fmt::format(R"({{"choices":[],"usage":{{"prompt_tokens":9,{}}}}})", counts)};
}

/// `time_of` gives each event's arrival from its index. By default they come a second apart.
load::Record replay(
    const Events& events,
    const std::function<double(int)>& time_of = [](int index) { return index + 1; },
    bool has_stop = false) {
  load::ReplyContext context{.keep = load::Keep::text};
  load::ReplyStream stream({.input_tokens = 5, .output_tokens = 30, .has_tools_or_stop = has_stop},
                           0, context);
  int index = 0;
  for (const std::string& event : events + Events{"[DONE]"}) {
    stream.receive("data: " + event + "\n\n", time_of(index++));
  }
  load::Record record = stream.finish(200, "", time_of(index - 1));
  REQUIRE(record.error.empty());
  return record;
}

const Events twenty_of_thirty =
    usage(R"("completion_tokens":30,"completion_tokens_details":{"reasoning_tokens":20})");

TEST_CASE("content may be a list of parts, of which some are reasoning") {
  const std::string thought = delta(GENERATE(
      R"("content":[{"type":"thinking","thinking":[{"type":"text","text":"h"},{"text":"m"}]}])",
      R"("content":[{"type":"thinking","thinking":"hm"}])",
      R"("content":[{"type":"reasoning","summary":[{"type":"summary_text","text":"hm"}]}])",
      R"("reasoning_details":[{"type":"reasoning.text","text":"hm"}])",
      R"("reasoning_details":[{"type":"reasoning.text","text":"hm"}],"reasoning":"hm")"));
  const load::Record record =
      replay({delta(R"("content":[])"), delta(R"("content":[{"type":"text","text":""}])"), thought,
              delta(R"("content":[{"type":"thinking","thinking":"!"},{"type":"text","text":"a"}])"),
              delta(R"("content":["b",{"type":"text","text":"c"}])"),
              delta(R"("content":[{"type":"image_url","image_url":{}}])")});
  CHECK(record.first_token == 3.0);
  CHECK(record.first_answer == 4.0);
  CHECK(record.last_token == 6.0);
  CHECK(record.reasoning == "hm!");
  CHECK(record.answer == "abc");
}

TEST_CASE("usage and cached tokens are found wherever a server puts them") {
  const std::string cached =
      GENERATE(R"("prompt_tokens_details":{"cached_tokens":4})", R"("prompt_cache_hit_tokens":4)",
               R"("cached_tokens":4,"prompt_tokens_details":{"cached_tokens":0})",
               R"("num_cached_tokens":4)", R"("cache_read_input_tokens":4)",
               R"("input_tokens_details":{"cached_tokens":4.0})");
  const char* place = GENERATE(R"({"usage":U})", R"({"x_groq":{"usage":U},"usage":null})",
                               R"({"choices":[{"delta":{},"usage":U}]})");
  const char* names = GENERATE(R"({"prompt_tokens":9,"completion_tokens":3,)",
                               R"({"input_tokens":9,"output_tokens":3,)");
  const std::string counts = names + cached + "}";
  const load::Record record = replay(words(2) + Events{replace_all(place, "U", counts)});
  CHECK(record.input_tokens == 9);
  CHECK(record.output_tokens == 3);
  CHECK(record.cached_tokens == 4);
}

TEST_CASE("counts that cannot be meant are not taken for the server's") {
  const std::string zeros = R"({"usage":{"prompt_tokens":0,"completion_tokens":0}})";
  for (const Events& events :
       {words(3) + Events{zeros}, usage(R"("completion_tokens":0)") + words(3)}) {
    CHECK_FALSE(replay(events).counted_by_server);
    CHECK(replay(events).output_tokens == 3);
  }
  const load::Record apart = replay(
      words(3) + usage(R"("completion_tokens":3,"cache_read_input_tokens":8,"total_tokens":20)"));
  CHECK(apart.input_tokens == 17);
  CHECK(apart.output_tokens == 3);
}

TEST_CASE("reasoning that is counted and not streamed stays out of TPOT") {
  const Events report = usage(
      GENERATE(as<std::string>(),
               R"("completion_tokens":30,"completion_tokens_details":{"reasoning_tokens":20})",
               R"("completion_tokens":30,"completion_tokens_details":{"thinking_tokens":20})",
               R"("completion_tokens":30,"reasoning_tokens":20)",
               R"("completion_tokens":10,"total_tokens":39)",
               R"("completion_tokens":10,"total_tokens":39,"reasoning_tokens":20)"));
  const Events summary =
      words(GENERATE(0, 2), "reasoning",
            GENERATE(" so", " a summary with as many bytes as the reasoning had"));
  const load::Record record = replay(summary + words(10) + report);
  CHECK(record.output_tokens == 30);
  CHECK(load::latency_of(record, "tpot") == 1.0);
  CHECK_FALSE(load::latency_of(record, "ttft"));
  CHECK(load::latency_of(record, "first_answer") == 1.0 + static_cast<double>(summary.size()));
}

TEST_CASE("reasoning that is streamed in any form counts as before") {
  for (const Events& events :
       {words(20, "reasoning") + words(10),
        words(1, "reasoning") + words(5, "reasoning", " a few more words") + words(9),
        words(20, "content", "") + words(10), words(30),
        words(1, "content", "<think>") + words(9, "content", " three more words")}) {
    const load::Record record = replay(events + twenty_of_thirty);
    CHECK(load::latency_of(record, "ttft") == 1.0);
    CHECK(load::latency_of(record, "tpot") == static_cast<double>(events.size() - 1) / 29);
  }
}

TEST_CASE("text that is held back and sent at once has no TPOT, and a stream interval has one") {
  const Events thirty = usage(R"("completion_tokens":30)");
  for (const Events& held : {words(18) + burst(12), burst(12) + words(18), burst(29) + words(1)}) {
    CHECK_FALSE(load::latency_of(replay(held + thirty), "tpot"));
    CHECK(load::latency_of(replay(held + thirty), "ttft") == 1.0);
  }
  for (const Events& even : {words(1) + burst(29), words(1) + burst(16) + burst(13),
                             words(29) + words(1, "content", std::string(80, '-'))}) {
    const load::Record record = replay(even + thirty);
    const double span = *record.last_token - *record.first_token;
    CHECK(load::latency_of(record, "tpot") == span / 29);
    CHECK(load::token_gaps_of({&record}).size() == 29);
  }
}

TEST_CASE("events that come out of a buffer together give a true TPOT or none") {
  constexpr int tokens = 400;
  const double pace = GENERATE(0.005, 0.05);
  const double replay_gap = GENERATE(0.0, 0.000'001, 0.000'05);
  const int buffer = GENERATE(1, 3, 12, 25, 100, 390, 400);  // It holds this many events.
  const Events report = usage(R"("completion_tokens":400)");
  const load::Record record = replay(words(tokens) + report, [&](int index) {
    const int event = std::min(index, tokens - 1);
    const int made_by_flush = std::min(((event / buffer) + 1) * buffer, tokens);
    return (made_by_flush * pace) + ((event % buffer) * replay_gap);
  });
  const std::optional<double> tpot = load::latency_of(record, "tpot");
  INFO(pace << " " << replay_gap << " " << buffer);
  CHECK(tpot.has_value() == (buffer <= 12));
  CHECK(std::abs(tpot.value_or(pace) - pace) <= 0.03 * pace);
  CHECK(load::latency_of(record, "ttft") == buffer * pace);
}

TEST_CASE("a buffered reply that takes several round trips to arrive has no TPOT") {
  const load::Record record = replay(words(400) + usage(R"("completion_tokens":400)"),
                                     [](int index) { return index < 40 ? 8.0 : 8.06; });
  CHECK_FALSE(load::latency_of(record, "tpot"));
}

TEST_CASE("tokens that come with the first one do not lower TPOT") {
  const Events thirty = usage(R"("completion_tokens":30)");
  const load::Record in_tens = replay(burst(10) + burst(10) + burst(10) + thirty);
  CHECK(load::latency_of(in_tens, "tpot") == 0.1);
  const load::Record in_fours =
      replay(words(5, "reasoning", " a few more words") + words(10) + twenty_of_thirty);
  CHECK(load::latency_of(in_fours, "tpot") == 14.0 / 26);

  // This buffer holds ten events, which are worth too little time to count as held back.
  const load::Record buffered =
      replay(words(30) + thirty, [](int index) { return 0.01 * std::min(1 + (index / 10), 3); });
  CHECK(std::abs(load::latency_of(buffered, "tpot").value() - 0.001) < 1e-9);
  const load::Measurement measurement{.records = {buffered}, .planned_requests = 1};
  check_contains(join(load::judge(measurement, {}).notes, ";"), "buffering proxy");
}

TEST_CASE("text that lags for a stop string has no TPOT, unless the lag is small or shown") {
  const auto keeps_tpot = [](const Events& events, int tokens) {
    const Events report = usage(fmt::format(R"("completion_tokens":{})", tokens));
    const auto seconds_apart = [](int index) { return index + 1; };
    return load::latency_of(replay(events + report, seconds_apart, true), "tpot").has_value();
  };
  // vLLM sends these for a stop string of three tokens, with and without a stream interval.
  CHECK_FALSE(keeps_tpot(burst(6) + burst(8) + burst(10), 24));
  CHECK_FALSE(keeps_tpot(words(20) + burst(4), 24));
  CHECK(keeps_tpot(words(196) + burst(4), 200));
  CHECK(keeps_tpot(words(3, "content", "") + words(20) + burst(4), 24));
}

TEST_CASE("held text is noticed without a usage report too") {
  const Events cut_off = {R"({"choices":[{"delta":{},"finish_reason":"length"}]})"};
  const auto seconds_apart = [](int index) { return index + 1; };
  CHECK(replay(burst(12) + words(18) + cut_off).was_held_back);
  CHECK(replay(words(26) + burst(4) + cut_off, seconds_apart, true).was_held_back);
  CHECK_FALSE(replay(words(30) + cut_off, seconds_apart, true).was_held_back);
  CHECK(replay(burst(10) + burst(10) + burst(10) + cut_off).first_event_tokens == 10);
}

TEST_CASE("a few replies that were held back cost a measured neither its peak nor its goodput") {
  const Events thirty = usage(R"("completion_tokens":30)");
  load::MeasuredLoad measured{
      .measurement = {.records = std::vector(39, replay(words(30) + thirty)),
                      .planned_requests = 40,
                      .seconds = 39}};
  measured.measurement.records.push_back(replay(burst(30) + thirty));
  const LoadOptions options{.goodput = {{"tpot", 2000}}};
  measured.validity = load::judge(measured.measurement, options);
  const Json raw = Json::parse(load::raw_result(measured, options));
  CHECK(raw["request_goodput"] == 1.0);
  CHECK(raw.contains("peak_output_throughput"));
  CHECK(measured.validity.why_figures_are_absent.empty());

  measured.measurement.records[0] = measured.measurement.records[1] =
      measured.measurement.records.back();
  check_contains(load::judge(measured.measurement, options).why_figures_are_absent,
                 "in 3 of a load's 40 requests");
}

TEST_CASE("a very fast engine, a long queue and a late read are not taken for a buffer") {
  const Events events = words(30) + usage(R"("completion_tokens":30)");
  const auto keeps_tpot = [&](const std::function<double(int)>& time_of) {
    return load::latency_of(replay(events, time_of), "tpot").has_value();
  };
  CHECK(keeps_tpot([](int index) { return 0.021 + (index * 0.000'06); }));
  CHECK(keeps_tpot([](int index) { return 600 + (index * 0.000'3); }));
  CHECK(keeps_tpot([](int index) { return 0.1 + (std::max(index, 10) * 0.000'5); }));
}

TEST_CASE("a reply in one event cannot meet a limit on TPOT, or set the peak") {
  load::MeasuredLoad measured{
      .measurement = {.records = {replay(burst(30) + usage(R"("completion_tokens":30)"))},
                      .planned_requests = 1,
                      .seconds = 2}};
  const LoadOptions options{.goodput = {{"tpot", 1}}};
  measured.validity = load::judge(measured.measurement, options);
  const Json raw = Json::parse(load::raw_result(measured, options));
  CHECK(raw["request_goodput"].is_null());
  CHECK_FALSE(raw.contains("peak_output_throughput"));
  check_contains(raw["notes"].dump(), "held text back");
}

TEST_CASE("a token whose text is cut into two events takes the time of both") {
  const load::Record record = replay(words(60) + usage(R"("completion_tokens":30)"));
  CHECK(load::token_gaps_of({&record}).at(15) == 2);
}

TEST_CASE("a reply that is nothing but a finish and a count has no TTFT") {
  const Events finish = {R"({"choices":[{"delta":{},"finish_reason":"stop"}]})"};
  const load::Record record = replay(finish + usage(R"("completion_tokens":30)"));
  CHECK_FALSE(load::latency_of(record, "ttft"));
  CHECK(load::latency_of(record, "e2el") == 1.0);
}

TEST_CASE("a reply that cannot be accounted for leaves its figures out") {
  const bool has_too_many_events = GENERATE(false, true);
  const Events events = has_too_many_events ? words(15) + twenty_of_thirty
                                            : words(4) + usage(R"("completion_tokens":30)");
  load::MeasuredLoad measured{
      .measurement = {.records = {replay(events)}, .planned_requests = 1, .seconds = 20}};
  const LoadOptions options{.goodput = {{"tpot", 1}}};
  measured.validity = load::judge(measured.measurement, options);
  const Json raw = Json::parse(load::raw_result(measured, options));
  for (const char* key : {"mean_ttft_ms", "mean_tpot_ms", "median_intvty", "mean_token_latency_ms",
                          "peak_output_throughput"}) {
    INFO(key);
    CHECK_FALSE(raw.contains(key));
  }
  CHECK(raw.contains("mean_e2el_ms"));
  CHECK(raw["request_goodput"].is_null());
  check_contains(raw["notes"].dump(), "tokens that it did not stream");
}

}  // namespace
}  // namespace infersweep::testing::load_gateways_test
