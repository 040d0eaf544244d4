// What a file of prompts may hold beside plain text, and the start token of a text prompt.

#include <numeric>
#include <set>

#include <nlohmann/json.hpp>

#include "bench_run.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::testing::load_records_test {
namespace {

void answer_briefly(const Exchange& exchange) {
  exchange.start_stream();
  exchange.send_text();
  exchange.finish_stream(50, exchange.request.max_tokens());
}

ReceivedRequest last_generation(const ScriptedServer& server) {
  std::vector<ReceivedRequest> requests = server.requests();
  std::erase_if(requests, [](const ReceivedRequest& request) {
    return !contains(request.path, "completions");
  });
  REQUIRE_FALSE(requests.empty());
  return requests.back();
}

struct FileLoad {
  ScriptedServer server{generating(answer_briefly)};
  TempFolder folder;

  Benched send(std::string_view record, std::string_view flags) const {
    return bench(server.url(),
                 fmt::format("--num-prompts 1 --dataset-name custom --dataset-path {} {}",
                             folder.write("p.jsonl", record).string(), flags));
  }

  [[nodiscard]] ReceivedRequest last() const { return last_generation(server); }
};

const std::string chat = "--backend openai-chat";

TEST_CASE("a record's parts, tools and tool calls reach the chat route as they are") {
  const std::string messages =
      R"("messages":[{"role":"user","content":[{"type":"text","text":"Look."},)"
      R"({"type":"image_url","image_url":{"url":"data:,"}}]},)"
      R"({"role":"assistant","content":null,"tool_calls":[{"id":"7"}]},)"
      R"({"role":"tool","tool_call_id":"7","content":"Dry."}])";
  const std::string tools = R"("tools":[{"type":"function","function":{"name":"rain"}}])";
  const FileLoad load;
  REQUIRE(load.send("{" + messages + "," + tools + R"(,"tool_choice":"auto","id":3})", chat).code ==
          0);
  check_contains(load.last().body, messages);
  check_contains(load.last().body, tools);
  CHECK(load.last().json()["tool_choice"].string() == "auto");
  CHECK_FALSE(load.last().json()["id"].present());
}

TEST_CASE("tools may be cached if other prompts have them too, and a prompt's own text may not") {
  // The server makes 200 tokens of the tools and its template, and 100 of the text.
  const auto [cached, shares_tools, faults] = GENERATE(table<int, bool, std::string>(
      {{200, true, ""}, {260, true, "cache_hits"}, {30, false, ""}, {200, false, "cache_hits"}}));
  const bool counts_text = GENERATE(false, true);
  INFO(cached << " " << shares_tools << " " << counts_text);
  const ScriptedServer server([=, cached = cached](const Exchange& exchange) {
    if (contains(exchange.request.path, "completions")) {
      exchange.start_stream();
      exchange.send_text();
      exchange.finish_stream(300, 1, fmt::format(R"(,"cached_tokens":{})", cached));
    } else if (exchange.request.path == "/tokenize" && counts_text) {
      const std::vector<int> tokens(exchange.request.prompt().size());
      exchange.reply(200, Json{{"tokens", tokens}}.dump());
    } else {
      exchange.reply(404, "{}");
    }
  });
  std::string records;
  for (const char letter : {'a', 'b'}) {
    const std::string text = join(std::vector(100, std::string(4, letter)), " ");
    const Json tool = {{"name", std::string(600, shares_tools ? 't' : letter)}};
    records += Json{{"prompt", text}, {"max_tokens", 1}, {"tools", Json::array({tool})}}.dump();
    records += "\n";
  }
  const TempFolder folder;
  const std::string path = folder.write("p.jsonl", records).string();
  CHECK(bench(server.url(), chat + " --num-prompts 2 --dataset-name custom --dataset-path " + path)
            .faults() == faults);
}

TEST_CASE("growing prompts may hit a cache of their own load, but not one of an earlier load") {
  // It caches whole blocks of 16 tokens, as vLLM does, so a repeat is never wholly cached.
  std::mutex mutex;
  std::set<std::string> blocks;
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    const std::vector<std::string> prompt = exchange.request.prompt();
    int cached = 0;
    for (int end = 16; end < std::ssize(prompt); end += 16) {
      const std::scoped_lock lock(mutex);
      const std::vector<std::string> start(prompt.begin(), prompt.begin() + end);
      cached = blocks.insert(join(start, " ")).second ? cached : end;
    }
    exchange.start_stream();
    exchange.send_text();
    exchange.finish_stream(prompt.size(), 1, fmt::format(R"(,"cached_tokens":{})", cached));
  }));
  std::string records;
  for (const int length : {70, 40, 100, 110}) {
    std::vector<int> tokens(length);
    std::iota(tokens.begin(), tokens.end(), 100);
    records += Json{{"prompt", tokens}, {"max_tokens", 1}}.dump() + "\n";
  }
  const TempFolder folder;
  const std::string flags =
      "--dataset-name custom --dataset-path " + folder.write("p.jsonl", records).string();
  const Benched first = bench(server.url(), flags);
  CHECK(first.number("cached_input_tokens") == 192);
  CHECK(first.faults().empty());
  CHECK(bench(server.url(), flags).faults() == "cache_hits");
}

TEST_CASE("a server that counts a prompt shorter than we do has not cached the difference") {
  const std::string record = Json{{"prompt", std::vector(200, 7)}, {"max_tokens", 1}}.dump();
  CHECK(FileLoad().send(record, "").faults() == "prompt_drift");
}

TEST_CASE("text parts are joined for the completions route") {
  const FileLoad load;
  load.send(R"({"messages":[{"role":"user","content":[{"type":"text","text":"one"},"two"]}]})",
            "--prompt-form text --tokenizer " + fixture("tiny-qwen3").string());
  check_contains(load.last().json()["prompt"].string(), "user\none\ntwo<|im_end|>");
}

TEST_CASE("a record gives its output's length under any usual name") {
  const FileLoad load;
  for (const char* name :
       {"max_completion_tokens", "max_output_tokens", "max_new_tokens", "output_length",
        "expected_output_len", "output_len", "max_tokens", "osl", "n_predict"}) {
    INFO(name);
    CHECK(load.send(fmt::format(R"({{"prompt":"a","{}":3}})", name), chat).code == 0);
    CHECK(load.last().max_tokens() == 3);
  }
}

TEST_CASE("an option goes before a record's sampling, and no field is sent twice") {
  const FileLoad load;
  const auto sent_with = [&](const char* flags) {
    load.send(R"({"prompt":"a","temperature":0.5,"top_p":0.25})", flags);
    const std::string body = load.last().body;
    for (const char* key : {"temperature", "top_p"}) {
      CHECK(body.find(key) == body.rfind(key));
    }
    return load.last().json()["temperature"].text() + " " + load.last().json()["top_p"].text();
  };
  CHECK(sent_with("") == "0.5 0.25");
  CHECK(sent_with(R"(--extra-body {"top_p":1,"temperature":2})") == "2 1");
}

TEST_CASE("a field that would change the load and cannot be sent is refused by name") {
  const FileLoad load;
  for (const auto& [record, name] : std::vector<std::pair<const char*, const char*>>{
           {R"({"prompt":"a","n":2})", "n would change"},
           {R"({"prompt":"a","reasoning":{"effort":"high"}})", "reasoning would change"},
           {R"({"prompt":"a","enable_thinking":false})", "enable_thinking would change"},
           {R"({"prompt":"a","image":"cat.png"})", "image would change"},
           {R"({"prompt":"a","guided_json":{"type":"object"}})", "guided_json would change"},
           {R"({"prompt":"a","arrival_time":1.5})", "arrival_time would change"},
           {R"({"prompt":"a","tools":[{}]})", "tools needs the chat route"},
           {R"({"messages":[{"role":"assistant","tool_calls":[{}]}]})", "tool_calls needs the"},
           {R"({"messages":[{"role":"user","content":[{"type":"image_url"}]}]})", "image_url"}}) {
    const Benched run = load.send(record, "");
    CHECK(run.code == 1);
    check_contains(run.errors, "p.jsonl:1");
    check_contains(run.errors, name);
  }
  CHECK(load.server.requests().empty());
  CHECK(load.send(R"({"prompt":"a","n":1,"image":null,"tools":[],"timestamp":"May"})", "").code ==
        0);
}

TEST_CASE("a text prompt has one start token, whichever file the server takes that from") {
  constexpr text::Token start = 400;
  const bool in_tokenizer_file = GENERATE(false, true);
  const bool in_config = GENERATE(false, true);
  const bool server_reads_config = GENERATE(false, true);
  const bool server_adds = server_reads_config ? in_config : in_tokenizer_file;
  CAPTURE(in_tokenizer_file, in_config, server_reads_config);

  const TempFolder folder;
  Json file = Json::parse(read_text(fixture("tiny-llama") / "tokenizer.json"));
  if (!in_tokenizer_file) {
    file["post_processor"] = nullptr;
  }
  const fs::path path = folder.write("tokenizer.json", to_text(file));
  folder.write("tokenizer_config.json",
               to_text({{"tokenizer_class", "LlamaTokenizerFast"},
                        {"add_bos_token", in_config},
                        {"bos_token", {{"content", "<|begin_of_text|>"}}},
                        {"chat_template", "{{ bos_token }}{{ messages[0].content }}<|eot_id|>"}}));
  const auto tokenizer = text::make_bpe_tokenizer(JsonField::load(path));
  const auto tokens_of = [&](const ReceivedRequest& request) {
    std::vector<text::Token> tokens = tokenizer->encode(request.json()["prompt"].string(), false);
    tokens.insert(tokens.begin(), server_adds ? 1 : 0, start);
    return tokens;
  };
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_text();
    exchange.finish_stream(tokens_of(exchange.request).size(), exchange.request.max_tokens());
  }));
  const auto starts_with_flags = [&](const std::string& flags) {
    const Benched run = bench(server.url(), "--prompt-form text --max-length-drift 0 --tokenizer " +
                                                path.string() + flags);
    CHECK(run.code == 0);
    return std::ranges::count(tokens_of(last_generation(server)), start);
  };
  CHECK(starts_with_flags("") == (server_adds ? 1 : 0));
  CHECK(starts_with_flags(" --use-chat-template") == 1);
  CHECK(starts_with_flags(
            " --dataset-name custom --dataset-path " +
            folder.write("p.jsonl", R"({"prompt":"<|begin_of_text|>Why?"})").string()) == 1);
}

}  // namespace
}  // namespace infersweep::testing::load_records_test
