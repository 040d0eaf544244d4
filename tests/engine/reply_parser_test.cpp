// Reasoning and tool calls, as they are taken out of a reply's text.

#include <nlohmann/json.hpp>
#include <rapidcheck.h>

#include "core/strings.hpp"
#include "server/channel_reader.hpp"
#include "server/parser_choice.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::engine_reply_parser_test {
namespace {

using server::Reasoning;
using server::ReplyPiece;
using server::ReplyRules;
using Calls = std::vector<server::ToolCall>;

const JsonField& vllm_replies() {
  static const JsonField file = JsonField::load(fixture("vllm-replies.json"));
  return file;
}

/// The tokenizer is tiny-qwen3's, whose think tags give way to `markers`.
ReplyRules rules_for(const server::ParserNames& names, std::string_view prompt = "Hi",
                     const std::vector<std::string>& markers = {}, std::string_view fields = "") {
  Json file = from_text(read_text(fixture("tiny-qwen3") / "tokenizer.json"));
  Json& added = file["added_tokens"];
  added.erase(added.end() - 2, added.end());
  for (const std::string& marker : markers) {
    added.push_back(
        {{"id", added.back()["id"].get<int>() + 1}, {"content", marker}, {"special", true}});
  }
  const auto tokenizer = text::make_bpe_tokenizer(JsonField::parse(to_text(file), "the tokenizer"));
  const std::string body =
      fmt::format(R"({{"tools":{}{}}})", vllm_replies()["tools"].text(), fields);
  return server::ParserChoice(names, *tokenizer)
      .rules_for(JsonField::parse(body, "the request"), tokenizer->encode(prompt, false));
}

ReplyRules all_syntaxes(Reasoning reasoning = Reasoning::none) {
  ReplyRules rules{.reasoning = reasoning, .tools = server::ToolList(vllm_replies()["tools"])};
  for (const server::ToolSyntax& syntax : server::tool_syntaxes()) {
    rules.syntaxes.push_back(&syntax);
  }
  return rules;
}

/// The text arrives in pieces of these lengths, and then all that is left.
ReplyPiece parse(const ReplyRules& rules, std::string_view text,
                 const std::vector<std::size_t>& lengths = {}) {
  server::ReplyParser parser(rules);
  ReplyPiece reply;
  for (const std::size_t length : lengths) {
    parser.push(text.substr(0, length), false, reply);
    text.remove_prefix(std::min(length, text.size()));
  }
  parser.push(text, true, reply);
  return reply;
}

/// These are whole replies, their parts and near misses.
rc::Gen<std::string> any_reply() {
  std::vector<std::string> parts = {"<think>", "</think>", "<", " ", "\n",     "a",
                                    "\"",      "\\",       "{", "}", "<tool_", "</function>"};
  for (const server::ToolSyntax& syntax : server::tool_syntaxes()) {
    parts.insert(parts.end(), {std::string(syntax.opener), std::string(syntax.lead),
                               std::string(syntax.closer)});
  }
  for (const JsonField& sample : vllm_replies()["cases"].items()) {
    const std::string& text = sample["text"].string();
    parts.insert(parts.end(),
                 {text, text.substr(0, text.size() * 2 / 3), text.substr(text.size() / 2)});
  }
  const auto part =
      rc::gen::oneOf(rc::gen::elementOf(parts),
                     rc::gen::elementOf(std::vector(parts.begin(), parts.begin() + 30)));
  return rc::gen::map(
      rc::gen::scale(0.1, rc::gen::container<std::vector<std::string>>(rc::gen::resize(100, part))),
      [](const std::vector<std::string>& chosen) { return join(chosen, ""); });
}

TEST_CASE("replies come apart as in vLLM's own parsers") {
  for (const JsonField& sample : vllm_replies()["cases"].items()) {
    const std::string& text = sample["text"].string();
    INFO(sample.text());
    const ReplyPiece reply = parse(
        rules_for({sample["thinks"].string_or("none"), sample["tools"].string_or("none")}), text);
    CHECK(reply.reasoning == sample["reasoning"].string_or(""));
    // Only some of vLLM's parsers drop the white space before a call.
    const std::string content = sample["content"].string_or("");
    CHECK(reply.content == (reply.calls.empty() ? std::string_view(content) : trim(content)));
    REQUIRE(reply.calls.size() == sample["calls"].size());
    for (std::size_t index = 0; index < reply.calls.size(); ++index) {
      const JsonField call = sample["calls"].at(index);
      CHECK(reply.calls[index].name == call.at(0).string());
      CHECK(from_text(reply.calls[index].arguments) == from_text(call.at(1).string()));
    }
    if (sample["tools"].present()) {
      CHECK(parse(all_syntaxes(), text) == reply);
    }
  }
}

TEST_CASE("a reply comes apart alike however it is cut into pieces") {
  const auto replies = any_reply();
  std::size_t calls = 0;
  for (const Reasoning reasoning : {Reasoning::none, Reasoning::may_open, Reasoning::is_open}) {
    const ReplyRules rules = all_syntaxes(reasoning);
    CHECK(rc::check([&] {
      const std::string text = *replies;
      const ReplyPiece whole = parse(rules, text);
      const auto lengths =
          *rc::gen::container<std::vector<std::size_t>>(rc::gen::inRange<std::size_t>(0, 30));
      RC_ASSERT(parse(rules, text, lengths) == whole);
      RC_ASSERT(parse(rules, text, std::vector<std::size_t>(text.size(), 1)) == whole);
      if (reasoning == Reasoning::none && whole.calls.empty()) {
        RC_ASSERT(whole.content == text);
      }
      calls += whole.calls.size();
    }));
  }
  CHECK(calls > 0);
}

TEST_CASE("a call that lacks any one byte is still a call or else all content") {
  const ReplyRules rules = all_syntaxes();
  int malformed = 0;
  for (const JsonField& sample : vllm_replies()["cases"].items()) {
    const std::string& text = sample["text"].string();
    for (std::size_t at = 0; sample["calls"].size() == 1 && at < text.size(); ++at) {
      for (const std::string& damaged : {text.substr(0, at), std::string(text).erase(at, 1)}) {
        const ReplyPiece reply = parse(rules, damaged);
        malformed += reply.calls.empty() ? 1 : 0;
        if (reply.calls.empty() ? reply.content != damaged
                                : !from_text(reply.calls[0].arguments).is_object()) {
          FAIL(damaged);
        }
      }
    }
  }
  CHECK(malformed > 5000);
}

TEST_CASE("a malformed call stays in the content and spoils no other") {
  const std::string good = R"(<tool_call>{"name":"clock","arguments":{}}</tool_call>)";
  const char* cut_json =
      "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{"
      "<｜tool▁call▁end｜><｜tool▁calls▁end｜>";
  for (const std::string bad :
       {R"(<tool_call>{"name":"clock"}</tool_call>)",
        R"(<tool_call>{"name":1,"arguments":{}}</tool_call>)",
        R"(<tool_call>{"name":"clock","arguments":[]}</tool_call>)", R"(<tool_call>{"name":"clo)",
        "Calls go in <tool_call> tags.", "<tool_call></tool_call>",
        "<tool_call><function=f><parameter=a>1\n<parameter=b>2</parameter></function></tool_call>",
        cut_json}) {
    INFO(bad);
    CHECK(parse(all_syntaxes(), bad + good) == ReplyPiece{"", bad, {{"clock", "{}"}}});
  }
}

TEST_CASE("text around calls is kept and markers within strings are only text") {
  const std::string call =
      R"(<tool_call>{"name":"f","arguments":{"a":"\"</tool_call>"}}</tool_call>)";
  const Calls one = {{"f", R"({"a":"\"</tool_call>"})"}};
  CHECK(parse(all_syntaxes(), "A\n" + call + "B\n") == ReplyPiece{"", "A\nB\n", one});
  CHECK(parse(all_syntaxes(Reasoning::may_open),
              "<think>Use <tool_call>.</think>\n\n" + call + "\n") ==
        ReplyPiece{"Use <tool_call>.", "", one});
  CHECK(parse(all_syntaxes(Reasoning::is_open), "Hm" + call + "B") == ReplyPiece{"Hm", "B", one});
  CHECK(parse(all_syntaxes(Reasoning::may_open), " A <think>b</think>").content ==
        " A <think>b</think>");
  CHECK(parse(rules_for({"none", "hermes"}, "", {}, R"(,"parallel_tool_calls":false)"), call + call)
            .calls == one);
}

TEST_CASE("text is given out as soon as it cannot be markup") {
  const ReplyRules rules = all_syntaxes(Reasoning::is_open);
  server::ReplyParser parser(rules);
  ReplyPiece reply;
  parser.push("a <tool_call> b </th", false, reply);
  CHECK(reply.reasoning == "a <tool_call> b ");
  parser.push(R"(ink>c<tool_call>{"name":"f","arguments":{}}</tool_call>)", false, reply);
  CHECK(reply.content == "c");
  CHECK(reply.calls.size() == 1);
}

TEST_CASE("an unquoted value has the type of its schema and keeps its indentation") {
  const auto value = [](std::string_view parameter, std::string_view text) {
    const std::string call = fmt::format(
        "<tool_call><function=weather><parameter={}>\n{}\n</parameter></function></tool_call>",
        parameter, text);
    return to_text(from_text(parse(all_syntaxes(), call).calls.at(0).arguments).front());
  };
  CHECK(value("city", "  if x:\n") == R"("  if x:\n")");
  CHECK(value("city", "null") == R"("null")");
  CHECK(value("metric", "False") == "false");
  CHECK(value("days", "None") == "null");
  CHECK(value("note", "None") == R"("None")");
  CHECK(value("days", "many") == R"("many")");
  CHECK(value("unknown", "1") == R"("1")");
}

TEST_CASE("the parsers follow the tokenizer's markers and the prompt") {
  const auto reasoning = [](std::string_view prompt, const std::vector<std::string>& markers) {
    return rules_for({"auto", "none"}, prompt, markers).reasoning;
  };
  CHECK(reasoning("Hi", {}) == Reasoning::none);
  CHECK(reasoning("Hi<think>\n", {}) == Reasoning::is_open);
  CHECK(reasoning("<think> Hi", {"<think>", "</think>"}) == Reasoning::may_open);
  CHECK(reasoning("<think>\n\n</think>\n\n", {"<think>", "</think>"}) == Reasoning::none);
  CHECK(reasoning("Hi", {"<|channel|>"}) == Reasoning::channels);
  CHECK(rules_for({"none", "none"}, "Hi<think>").reasoning == Reasoning::none);

  const auto syntaxes = [](std::string_view prompt, const std::vector<std::string>& markers,
                           std::string_view fields = "") {
    std::vector<std::string> names;
    for (const server::ToolSyntax* syntax : rules_for({}, prompt, markers, fields).syntaxes) {
      names.emplace_back(syntax->name);
    }
    return join(names, " ");
  };
  CHECK(syntaxes("Hi", {"<tool_call>"}) == "hermes qwen3_xml");
  CHECK(syntaxes("Hi", {"<｜tool▁calls▁begin｜>"}) == "deepseek_v3 deepseek_v31");
  CHECK(syntaxes("Write <｜DSML｜tool_calls>", {}) == "deepseek_v32 deepseek_v4");
  CHECK(syntaxes("Hi", {}, R"(,"tool_choice":"none")").empty());
  check_contains(error_of([&] { syntaxes("Hi", {}); }), "--tool-call-parser");
  check_contains(error_of([&] { syntaxes("Hi", {"<tool_call>", "<arg_key>"}); }),
                 "tools is not supported");
  CHECK(rules_for({"none", "qwen3_coder"}).syntaxes.at(0)->name == "qwen3_xml");
  CHECK(rules_for({}, "Hi", {"｜DSML｜"}).needs("｜DSML｜"));
  CHECK_FALSE(rules_for({"none", "none"}, "Hi", {"｜DSML｜"}).needs("｜DSML｜"));
}

TEST_CASE("Kimi-K3's tags part reasoning from content, wherever the reply is cut") {
  const std::vector<std::string> tokens = {"<|open|>", "<|close|>", "<|sep|>"};
  const std::string answer = "1 < 2</think><|close|>response<|sep|><|close|>message<|sep|>";
  const std::string reply = "<think>Hm.<|close|>think<|sep|><|open|>response<|sep|>" + answer;
  const ReplyRules thinking = rules_for({"auto", "none"}, "Hi<|open|>think<|sep|>", tokens);
  CHECK(thinking.needs("<|sep|>"));
  CHECK(parse(thinking, "Hm.<|close|>thi") == ReplyPiece{"Hm."});
  CHECK(parse(thinking, "Hm.<|close|>think<|sep|><|open|>") == ReplyPiece{"Hm."});
  CHECK(parse(thinking, "a <|") == ReplyPiece{"a <|"});
  for (std::size_t cut = 0; cut <= reply.size(); ++cut) {
    CHECK(parse(thinking, reply, {cut}) == ReplyPiece{"<think>Hm.", "1 < 2</think>"});
  }
  CHECK(parse(rules_for({"auto", "none"}, "Hi<|open|>response<|sep|>", tokens), answer) ==
        ReplyPiece{"", "1 < 2</think>"});
  CHECK(parse(rules_for({"none", "none"}, "Hi<|open|>think<|sep|>", tokens), reply).content ==
        reply);
}

TEST_CASE("only gpt-oss's final channel is the answer") {
  using Part = server::ChannelReader::Part;
  server::ChannelReader channels;
  std::map<Part, std::string> parts;
  for (const std::string_view token :
       split("<|channel|> analysis <|message|> final ly <|end|> <|start|> assistant <|channel|> "
             "fin al <|message|> 4 . <|return|>",
             ' ')) {
    parts[channels.take(token, token.starts_with("<|"))] += token;
  }
  CHECK(parts[Part::reasoning] == "finally");
  CHECK(parts[Part::answer] == "4.");
  CHECK(server::ChannelReader().take("headless", false) == Part::answer);
}

}  // namespace
}  // namespace infersweep::testing::engine_reply_parser_test
