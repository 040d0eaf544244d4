#include <fmt/ranges.h>

#include "load/model_text.hpp"
#include "real_templates.hpp"
#include "support/engine_server.hpp"
#include "text/chat_template.hpp"
#include "text/regex.hpp"
#include "text/tokenizer_files.hpp"

namespace infersweep::testing::text_tiktoken_test {
namespace {

text::ModelSource source_of(const fs::path& model) {
  return {model, "", {}, {}};
}

text::ModelTokenizer load_from(const fs::path& model) {
  text::ModelSource source = source_of(model);
  return text::load_tokenizer_file(source, text::find_tokenizer_file(source).value());
}

std::vector<text::Token> special_tokens_of(const text::Tokenizer& tokenizer) {
  std::vector<text::Token> special;
  for (text::Token token = -1; token <= tokenizer.size(); ++token) {
    if (tokenizer.is_special(token)) {
      special.push_back(token);
    }
  }
  return special;
}

TEST_CASE("Kimi's tokenizer gives the ids of the tiktoken library") {
  const auto tokenizer = load_from(fixture("kimi-tokenizer")).tokenizer;
  const JsonField file = expected("kimi-tokens");
  REQUIRE(file["cases"].size() > 60);
  for (const JsonField& sample : file["cases"].items()) {
    INFO(sample["text"].text());
    const std::vector<int> ids = sample["ids"].integers(0, text::max_vocabulary);
    CHECK(tokenizer->encode(sample["text"].string(), true) == ids);
    CHECK(tokenizer->decode(ids) == sample["text"].string());
  }
  check_contains(error_of([&] { static_cast<void>(tokenizer->encode("\xff", true)); }), "UTF-8");
}

TEST_CASE("Kimi's tokenizer cuts long texts where Moonshot's class does") {
  const auto tokenizer = load_from(fixture("kimi-tokenizer")).tokenizer;
  const JsonField samples = expected("kimi-tokens")["long"];
  REQUIRE(samples.size() > 5);
  for (const JsonField& sample : samples.items()) {
    INFO(sample.text());
    std::string text;
    for (const JsonField& part : sample["parts"].items()) {
      text += replace_all(std::string(part.at(1).int32(1, 999'999), 'x'), "x", part.at(0).string());
    }
    const std::string ids = fmt::format("{}", fmt::join(tokenizer->encode(text, false), " "));
    CHECK(short_digest(ids) == sample["digest"].string());
  }
}

// The results are those of Moonshot's class under transformers 5.27.1.
TEST_CASE("of Kimi's reserved tokens, only the named ones are special") {
  const text::ModelTokenizer loaded = load_from(fixture("kimi-tokenizer"));
  CHECK(loaded.listed_size == 956);
  CHECK(loaded.tokenizer->size() == 956);
  CHECK(loaded.end_tokens == std::vector{701});
  CHECK(loaded.tokenizer->bytes_of(956).empty());
  CHECK(special_tokens_of(*loaded.tokenizer) == std::vector{700, 701, 702, 703, 718, 954, 955});

  const TempFolder folder;
  const fs::path model = folder.copy_fixture("kimi-tokenizer");
  edit_file(model / "tokenizer_config.json", "additional_special_tokens", "unused");
  CHECK(special_tokens_of(*load_from(model).tokenizer) ==
        std::vector{700, 701, 702, 703, 704, 706, 707, 709, 710, 717, 954, 955});
}

TEST_CASE("the server and the load generator use Kimi's tokenizer") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("kimi-tokenizer");
  text::ModelSource source = source_of(model);
  const load::ModelText text = load::read_model_text(source);
  REQUIRE(text.tokenizer);
  CHECK(text.vocabulary == 956);

  fs::copy_file(fixture("tiny-qwen3") / "config.json", model / "config.json");
  edit_file(model / "config.json", "411", "956");
  write_file(model / "chat_template.jinja", "<|im_user|>{{ messages[0].content }}{{ eos_token }}");
  const EngineServer server(model, {"--load-format", "dummy"});
  const std::string chat = R"({"messages":[{"role":"user","content":"zqxj"}]})";
  CHECK(server.json("/tokenize", chat)["tokens"].text() == "[703,699,701]");
}

TEST_CASE("an end token that Kimi's files give no id is refused") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("kimi-tokenizer");
  edit_file(model / "tokenizer_config.json", R"("eos_token": "[EOS]")", R"("eos_token": "</s>")");
  check_contains(error_of([&] { load_from(model); }), "eos_token is not in added_tokens_decoder");
}

TEST_CASE("a damaged tiktoken.model is refused with its line") {
  for (const auto& [from, to, problem] :
       {std::tuple("/Q== 2\n", "/Q==\n", ", line 3: expected a token in base64 and its rank"),
        {"/Q== 2\n", "/Q= 2\n", ", line 3: expected a token"},
        {"/Q== 2\n", "/=Q= 2\n", ", line 3: expected a token"},
        {"/Q== 2\n", "/*== 2\n", ", line 3: expected a token"},
        {"/Q== 2\n", "/Q== -2\n", ", line 3: expected a token"},
        {"/Q== 2\n", "/Q== 2 2\n", ", line 3: expected a token"},
        {"/Q== 2\n", "/Q== 99999999999\n", ", line 3: expected a token"},
        {"/Q== 2\n", "\r\n/Q== 1\n", ", line 4: an earlier line has the same rank"},
        {"/Q== 2\n", "/g== 2\n", ", line 3: an earlier line has the same token"},
        {"/Q== 2\n", "", " has no line for the rank 2"},
        {"/Q== 2\n", "/f39 2\n", " has no line for the byte 0xFD"},
        {"enF4ag== 699\n", "", " leaves for such are 699 to 954"}}) {
    const TempFolder folder;
    const fs::path model = folder.copy_fixture("kimi-tokenizer");
    edit_file(model / "tiktoken.model", from, to);
    check_contains(error_of([&] { load_from(model); }), std::string("tiktoken.model") + problem);
  }
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("kimi-tokenizer");
  write_file(model / "tiktoken.model", std::string(2000, 'A') + " 0\n");
  check_contains(error_of([&] { load_from(model); }), "line 1: the token is longer than 1");
}

TEST_CASE("the tiktoken.model of another class is refused by name") {
  for (const auto& [config, name] :
       {std::pair(R"({"tokenizer_class":"QWenTokenizer"})", "names QWenTokenizer"),
        {R"({"tokenizer_class":"TikTokenTokenizer",)"
         R"("auto_map":{"AutoTokenizer":["other.TikTokenTokenizer",null]}})",
         "names other.TikTokenTokenizer"},
        {"{}", "names no class"}}) {
    const TempFolder folder;
    const fs::path model = folder.copy_fixture("kimi-tokenizer");
    write_file(model / "tokenizer_config.json", config);
    text::ModelSource source = source_of(model);
    CHECK_FALSE(text::find_tokenizer_file(source));
    check_contains(text::describe_missing_tokenizer(source), name);
    CHECK_THROWS_AS(text::load_tokenizer_file(source, model / "tiktoken.model"),
                    text::UnsupportedTokenizer);
  }
}

TEST_CASE("an intersection of classes that is not Kimi's is refused, and not misread") {
  CHECK_THROWS_AS(text::Regex("[a-z&&[^b]]"), text::UnsupportedTokenizer);
  CHECK_NOTHROW(text::Regex(R"(&&|[&a\&&])"));
}

std::string render_tools(const std::string& name, const std::string& source,
                         const std::string& tools) {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture(name);
  write_file(model / "chat_template.jinja", source);
  text::ModelSource files = source_of(model);
  return text::ChatTemplate::of_model(files).value().render(
      {.tools = jinja::Value::from_json(tools, "the tools")});
}

TEST_CASE("only Kimi's templates get tools with sorted keys") {
  const std::string tools = R"([{"b": [{"z": 1, "Z": 2}], "a": 3}])";
  CHECK(render_tools("kimi-tokenizer", "{{ tools | tojson }}", tools) ==
        R"([{"a": 3, "b": [{"Z": 2, "z": 1}]}])");
  CHECK(render_tools("tiny-qwen3", "{{ tools | tojson }}", tools) == tools);
}

// The text is what Moonshot's tool_declaration_ts.py has written.
TEST_CASE("Kimi's templates get tools as TypeScript, unless a schema has no such form") {
  const std::string source = "{{ tools_ts_str or 'JSON' }}";
  const std::string tools = R"(
[{"type": "function", "function": {"name": "find", "description": "Finds.\n\nSlowly.",
  "parameters": {
  "$defs": {"Place": {"description": "A place.", "type": "object", "additionalProperties": false,
                      "properties": {"x": {"type": ["integer", "null"]}}}},
  "properties": {
    "where": {"$ref": "#/$defs/Place"},
    "count": {"type": "integer", "minimum": 1, "maximum": 9.5, "default": true},
    "tags": {"type": "array", "maxItems": 2, "items": {"type": "string", "pattern": "^a"}},
    "unit": {"anyOf": [{"enum": ["C", 1, null]}, {"type": "array"}], "default": "°"}},
  "required": ["where"]}}},
 {"type": "function", "function": {"name": "tree", "parameters": {
  "properties": {"next": {"$ref": "#"}}}}},
 {"type": "function", "function": {"name": "rest"}}])";
  CHECK(render_tools("kimi-tokenizer", source, tools) == R"ts(# Tools

## functions
namespace functions {
// A place.
interface Place {
  x?: number | null,
  [k: string]: never
}
// Finds.

// Slowly.
type find = (_: {
  where: Place,
  // maximum: 9.5, minimum: 1
  // Default: True
  count?: number,
  // maxItems: 2
  tags?: Array<
    // pattern: ^a
    string
  >,
  // Default: "°"
  unit?: "C" | 1 | None | Array<any>
}) => any;
interface parameters {
  next?: parameters
}
type tree = (_: parameters) => any;
type rest = (_: {}) => any;
}
)ts");
  CHECK(render_tools("tiny-qwen3", source, tools) == "JSON");
  for (const auto& [from, to] : {std::pair("$defs/Place", "$defs/Other"),
                                 {R"("enum")", R"("type": "string", "enum")"},
                                 {R"({"type": "array"})", R"({"title": "A"})"}}) {
    CHECK(render_tools("kimi-tokenizer", source, replace_all(tools, from, to)) == "JSON");
  }
}

}  // namespace
}  // namespace infersweep::testing::text_tiktoken_test
