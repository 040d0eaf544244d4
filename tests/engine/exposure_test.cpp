// What other machines can reach.

#include <sstream>

#include "crypto/job_token.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/lively_model.hpp"

namespace infersweep::testing::engine_exposure_test {
namespace {

const std::string key = "a key of this test";
const Environment without_key = {{"INFERSWEEP_API_KEY", ""},
                                 {job_token_variable, "a secret of this test"}};

/// The kernel's hexadecimal addresses of the TCP sockets on which a process listens.
std::vector<std::string> listening_addresses(int process) {
  std::vector<std::string> sockets;
  for (const fs::path& descriptor : list_folder(fmt::format("/proc/{}/fd", process))) {
    std::error_code gone;
    sockets.push_back(fs::read_symlink(descriptor, gone));
  }
  std::vector<std::string> addresses;
  std::istringstream table(run_to_end({"cat", "/proc/net/tcp", "/proc/net/tcp6"}).output);
  for (std::string line; std::getline(table, line);) {
    std::istringstream words(line);
    std::vector<std::string> fields(10);
    for (std::string& field : fields) {
      words >> field;
    }
    if (fields[3] == "0A" && std::ranges::count(sockets, "socket:[" + fields[9] + "]") > 0) {
      addresses.push_back(fields[1].substr(0, fields[1].find(':')));
    }
  }
  return addresses;
}

TEST_CASE("a server or router beyond loopback does not start without a key") {
  for (const Arguments& command :
       {Arguments{"infersweep-engine", "serve", "--model", fixture("tiny-llama")},
        {"infersweep-engine", "route", "--prefill", "http://127.0.0.1:1", "--decode",
         "http://127.0.0.1:1"}}) {
    const Finished refused =
        run_to_end(joined(command, {"--host", "0.0.0.0", "--port", "0"}), {}, without_key);
    CHECK(refused.code == 2);
    check_contains(refused.errors, "set INFERSWEEP_API_KEY");
  }
  const EngineServer local(fixture("tiny-llama"), {"--host", "localhost"}, without_key);
  CHECK(local.call("/v1/models").ok());
  const EngineServer open(fixture("tiny-llama"), {"--host", "0.0.0.0", "--allow-no-key"},
                          without_key);
  CHECK(http_call({.url = fmt::format("http://127.0.0.1:{}/v1/models", open.port())}).ok());
}

TEST_CASE("one key serves a router and its workers, and no log holds it") {
  Environment with_key = without_key;
  with_key["INFERSWEEP_API_KEY"] = key;
  const auto local_url = [](const EngineServer& server) {
    return fmt::format("http://127.0.0.1:{}", server.port());
  };
  EngineServer prefill(fixture("tiny-llama"), {"--host", "0.0.0.0", "--role", "prefill"}, with_key);
  EngineServer decode(fixture("tiny-llama"), {"--host", "0.0.0.0", "--role", "decode"}, with_key);
  EngineServer router(
      EngineServer::Command{{"infersweep-engine", "route", "--host", "0.0.0.0", "--port", "0",
                             "--prefill", local_url(prefill), "--decode", local_url(decode)}},
      with_key);
  for (EngineServer* server : {&prefill, &decode, &router}) {
    HttpCall call{.url = local_url(*server) + "/v1/completions", .json_body = R"({"prompt":[1]})"};
    CHECK(http_call(call).status == 401);
    call.bearer_token = key;
    CHECK(http_call(call).status == 200);
    CHECK(http_call({.url = local_url(*server) + "/health"}).status == 200);
    CHECK(http_call({.url = local_url(*server) + "/metrics"}).status == 401);
    CHECK(http_call({.url = local_url(*server) + "/metrics", .bearer_token = key}).status == 200);
    CHECK_FALSE(contains(server->program().errors(), key));
  }
}

TEST_CASE("ranks on one machine, and their mpirun, listen on loopback only") {
  const LivelyModel model("tiny-qwen3");
  EngineServer server(model.folder(), {"--tensor-parallel-size", "2"});
  std::vector<int> processes = ranks_of(model.folder());
  const std::string parent =
      run_to_end({"ps", "-o", "ppid=", std::to_string(processes.at(0))}).output;
  processes.insert(processes.end(), {std::stoi(parent), server.program().process().id()});
  int sockets = 0;
  for (const int process : processes) {
    for (const std::string& address : listening_addresses(process)) {
      CHECK(address == "0100007F");
      ++sockets;
    }
  }
  CHECK(sockets > 1);
}

}  // namespace
}  // namespace infersweep::testing::engine_exposure_test
