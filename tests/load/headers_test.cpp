// Headers of the user's own, which gateways route and authorise on.

#include <set>

#include "bench_run.hpp"
#include "http/http_client.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::testing::load_headers_test {
namespace {

Finished with_headers(Arguments argv, const Arguments& headers) {
  for (const std::string& header : headers) {
    argv.insert(argv.end(), {"--header", header});
  }
  return run_to_end(argv, {}, {{"OPENAI_API_KEY", "the-usual-key"}});
}

TEST_CASE("a header goes with every request and replaces ours of that name") {
  const ScriptedServer server(generating(answer_well));
  const std::string url = url_of(server, GENERATE(false, true));
  const Finished run = with_headers(
      bench_command(url, "--prompt-form text --profile --num-warmups 1"),
      {"x-pool=red", "X-Pool: a=b", "x-zone = c:d", "authorization=Basic abc", "User-Agent: ours"});
  REQUIRE(run.code == 0);
  std::set<std::string> paths;
  for (const ReceivedRequest& request : server.requests()) {
    paths.insert(request.path);
    CHECK(request.headers.at("x-pool") == "a=b");
    CHECK(request.headers.at("x-zone") == "c:d");
    CHECK(request.headers.at("authorization") == "Basic abc");
    CHECK(request.headers.at("user-agent") == "ours");
  }
  CHECK(paths ==
        std::set<std::string>{"/start_profile", "/stop_profile", "/tokenize", "/v1/completions"});
  CHECK(merge_headers({"Host: a", "Accept: b"}, {"host: c"}) == Arguments{"Accept: b", "host: c"});
}

TEST_CASE("eval sends headers, and hides a credential that the server repeats") {
  const ScriptedServer server([](const Exchange& exchange) {
    exchange.reply(403, "not " + exchange.request.headers.at("cookie"));
  });
  const TempFolder folder;
  const Arguments eval = {"infersweep", "eval",       "--base-url",      server.url(), "--model",
                          "m",          "--baseline", folder / "b.json", "--record"};
  for (const Arguments& command : {eval, bench_command(server.url(), "")}) {
    const Finished run = with_headers(command, {"Cookie: id=opensesame"});
    check_contains(run.errors, "HTTP 403: not [key]");
    CHECK_FALSE(contains(run.output + run.errors, "opensesame"));
  }
}

TEST_CASE("a header that cannot be sent is refused without its value") {
  const ScriptedServer server(answer_well);
  for (const char* header :
       {"opensesame", "=opensesame", "a b: opensesame", "a: opensesame\r\nb: c", "a:",
        "content-length=7", "Transfer-Encoding: chunked", "Accept-Encoding: gzip", "a: <secret>"}) {
    INFO(header);
    const Finished run = with_headers(bench_command(server.url(), ""), {header});
    CHECK(run.code == 2);
    check_contains(run.errors, "--header");
    CHECK_FALSE(contains(run.errors, "opensesame"));
  }
  CHECK(server.requests().empty());
}

TEST_CASE("headers do not follow a redirect") {
  const ScriptedServer other([](const Exchange& exchange) { exchange.reply(200, "{}"); });
  const ScriptedServer server([&](const Exchange& exchange) {
    exchange.reply(307, "", fmt::format("Location: {}\r\n", other.url()));
  });
  CHECK(http_call({.url = server.url(), .headers = {"x-key: a"}}).status == 307);
  CHECK(other.requests().empty());
  CHECK(http_call({.url = server.url()}).status == 200);
}

TEST_CASE("a stored record keeps its headers, except for credentials") {
  const auto stored = [](const std::string& header) {
    return fmt::format(R"({{"load":{{"header":["x-pool=blue","{0}"]}},"one":{{"header":"{0}"}},)"
                       R"("command":["--header","x-pool=blue","{0}","--seed","1"]}})",
                       header);
  };
  for (const auto& [name, value] :
       std::map<std::string, std::string>{{"Cookie: ", "a=1; b=2"},
                                          {"Ocp-Apim-Subscription-Key=", "abc"},
                                          {"Authorization: ", "Basic YTpi"},
                                          {"token: ", "two words"},
                                          {"x-user=", "eyJhbGciOiJub25lIn0.e30."},
                                          {"x-upstream: ", "Bearer abc"}}) {
    CHECK(SecretHider().in_json(stored(name + value)) == stored(name + "<secret>"));
  }
  CHECK(SecretHider().in_json(stored("x-zone: west")) == stored("x-zone: west"));
}

}  // namespace
}  // namespace infersweep::testing::load_headers_test
