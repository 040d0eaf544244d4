// A server honours all that a checkpoint's files say, and says what it has changed.

#include <set>

#include <nlohmann/json.hpp>

#include "crypto/job_token.hpp"
#include "support/answers.hpp"
#include "support/catch.hpp"
#include "support/edited_checkpoint.hpp"
#include "support/lively_model.hpp"

namespace infersweep::testing::engine_checkpoint_files_test {
namespace {

const std::string embedding = "model.embed_tokens.weight";

JsonField greedy_choice(const EngineServer& server) {
  return server
      .json("/v1/completions",
            R"({"prompt":[7,90,33],"temperature":0,"return_token_ids":true})")["choices"]
      .at(0);
}

TEST_CASE("an end token counts in whichever file names it") {
  const JsonField free_running = greedy_choice(EngineServer(fixture("tiny-qwen3")));
  REQUIRE(free_running["token_ids"].size() > 1);
  const int first = free_running["token_ids"].at(0).int32(0, 410);
  const JsonField vocabulary =
      JsonField::load(fixture("tiny-qwen3") / "tokenizer.json")["model"]["vocab"];
  std::string spelling;
  for (const std::string& key : vocabulary.keys()) {
    spelling = vocabulary[key].int32(0, 410) == first ? key : spelling;
  }

  const Json config = Json::parse(read_text(fixture("tiny-qwen3") / "config.json"));
  const auto nested = [&](int outer, int inner) {
    Json whole = {{"model_type", "qwen3"}, {"eos_token_id", outer}, {"text_config", config}};
    whole["text_config"]["eos_token_id"] = inner;
    return whole;
  };
  for (const auto& [name, content] : std::vector<std::pair<std::string, Json>>{
           {"config.json", nested(first, 402)},
           {"config.json", nested(402, first)},
           {"tokenizer_config.json", {{"eos_token", spelling}}},
           {"tokenizer_config.json", {{"eos_token", {{"content", spelling}}}}},
           {"special_tokens_map.json", {{"eos_token", spelling}}}}) {
    INFO(name << " " << content.dump());
    const TempFolder folder;
    const fs::path model = folder.copy_fixture("tiny-qwen3");
    write_file(model / name, content.dump());
    const JsonField choice = greedy_choice(EngineServer(model));
    CHECK(choice["finish_reason"].string() == "stop");
    CHECK(choice["token_ids"].size() == 1);
  }
}

TEST_CASE("a head of its own is used although the config ties it, however the model is served") {
  EditedCheckpoint checkpoint("tiny-qwen3");
  std::string& head = (checkpoint.tensors["lm_head.weight"] = checkpoint.tensors[embedding]).bytes;
  const std::size_t row_bytes = head.size() / 411;
  const fs::path folder = checkpoint.save();
  const std::string tied_parameters = EngineServer(folder).json("/version")["parameters"].text();
  CHECK(tied_parameters ==
        EngineServer(fixture("tiny-qwen3")).json("/version")["parameters"].text());

  head = head.substr(row_bytes) + head.substr(0, row_bytes);
  REQUIRE(checkpoint.save() == folder);
  const TempFolder scratch;
  fs::copy(folder, scratch.path());
  edit_file(scratch / "config.json", R"(embeddings": true)", R"(embeddings": false)");
  for (const Arguments& flags :
       {Arguments{}, {"--precision", "int8"}, {"--tensor-parallel-size", "2"}}) {
    INFO(join(flags, " "));
    EngineServer server(folder, flags);
    CHECK((answers_of(server, {9}) == answers_of(EngineServer(scratch.path(), flags), {9})));
    wait_until("the log says so",
               [&] { return contains(server.program().errors(), "different lm_head"); });
  }
}

TEST_CASE("a quantised checkpoint's own head is used although the config ties it") {
  const EditedCheckpoint checkpoint("llama-modelopt-fp8");
  const fs::path folder = checkpoint.save();
  const std::vector<Output> untied = answers_of(EngineServer(folder), {9});
  edit_file(folder / "config.json", R"(embeddings": false)", R"(embeddings": true)");
  CHECK((answers_of(EngineServer(folder), {9}) == untied));
}

TEST_CASE("a change to any one matrix changes the fingerprint that workers compare") {
  EditedCheckpoint checkpoint("tiny-qwen3");
  std::set<std::string> fingerprints;
  std::size_t versions = 0;
  for (auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.shape.size() == 2) {
      tensor.bytes[1] ^= 4;
      fingerprints.insert(
          EngineServer(checkpoint.save()).json("/version")["weights_fingerprint"].string());
      ++versions;
    }
  }
  CHECK(fingerprints.size() == versions);
}

TEST_CASE("only weights that were narrowed at load are labelled so") {
  const auto label_of = [](const fs::path& model, const Arguments& flags) {
    EngineServer server(model, flags);
    const std::string label = server.json("/version")["quantised_at_load"].string_or("");
    wait_until("the log agrees", [&] {
      return contains(server.program().errors(), "quantised at load") != label.empty();
    });
    return label;
  };
  CHECK(label_of(fixture("tiny-llama"), {"--precision", "fp4"}) == "bf16");
  CHECK(label_of(fixture("tiny-qwen3"), {"--precision", "int8"}) == "fp16");
  CHECK(label_of(fixture("tiny-llama"), {"--precision", "fp8", "--tensor-parallel-size", "2"}) ==
        "bf16");
  CHECK(label_of(LivelyModel("tiny-qwen3").folder(), {}) == "fp32");
  CHECK(label_of(fixture("tiny-llama"), {}).empty());
  CHECK(label_of(fixture("tiny-llama"), {"--precision", "fp4", "--load-format", "dummy"}).empty());
  CHECK(label_of(fixture("llama-modelopt-fp8"), {"--precision", "fp8"}).empty());

  const Environment with_token = {{job_token_variable, "a secret of this test"}};
  const auto worker = [&](const char* role) {
    return EngineServer(fixture("tiny-llama"), {"--precision", "int8", "--role", role}, with_token);
  };
  const EngineServer prefill = worker("prefill");
  const EngineServer decode = worker("decode");
  const EngineServer router(
      EngineServer::Command{{"infersweep-engine", "route", "--port", "0", "--prefill",
                             prefill.url(), "--decode", decode.url()}},
      with_token);
  CHECK(router.json("/version")["quantised_at_load"].string() == "bf16");
}

}  // namespace
}  // namespace infersweep::testing::engine_checkpoint_files_test
