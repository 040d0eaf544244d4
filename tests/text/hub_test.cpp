// `infersweep-engine download` against a scripted hub that serves a tiny model.

#include <atomic>
#include <set>

#include "core/numbers.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::text_hub_test {
namespace {

const std::string main_commit(40, 'a');
const std::string older_commit(40, 'b');
const std::string weights_name = "model.safetensors";

struct Hub {
  std::string token;                  ///< Required, if not empty.
  std::atomic<int> cuts_left{0};      ///< Downloads of the weights to break off.
  std::atomic<bool> corrupts{false};  ///< Announces a checksum that the weights do not have.
  std::string limit;  ///< A header, with which each kind of request first gets a 429.
  std::set<std::string> refused;
  ScriptedServer server{[this](const Exchange& exchange) { answer(exchange); }};

  void answer(const Exchange& exchange) {
    auto headers = exchange.request.headers;
    const std::string& path = exchange.request.path;
    const std::string name = path.substr(path.rfind('/') + 1);
    if (!limit.empty() && refused.insert(exchange.request.method + path.substr(0, 4)).second) {
      exchange.reply(429, "", limit + "\r\n");
    } else if (!contains(path, "/own/tiny/") ||
               (!token.empty() && headers["authorization"] != "Bearer " + token)) {
      exchange.reply(401, "");
    } else if (path.starts_with("/api/models/own/tiny/revision/")) {
      const bool is_older = name == "v1" || name == older_commit;
      exchange.reply(200, fmt::format(R"({{"sha":"{}"}})", is_older ? older_commit : main_commit));
    } else if (is_file(fixture("tiny-qwen3") / name)) {
      send_file(exchange, name, headers["range"]);
    } else {
      exchange.reply(404, "", "X-Error-Code: EntryNotFound\r\n");
    }
  }

  void send_file(const Exchange& exchange, const std::string& name, const std::string& range) {
    const std::string bytes = read_text(fixture("tiny-qwen3") / name);
    const bool is_weights = name == weights_name;
    const std::string tag =
        is_weights && corrupts ? std::string(64, '0') : fmt::format("{:x}", stable_hash(bytes));
    const std::string rest = bytes.substr(range.empty() ? 0 : std::stoul(range.substr(6)));
    const int status = range.empty() ? 200 : 206;
    if (is_weights && exchange.request.method == "GET" && cuts_left-- > 0) {
      exchange.socket.send(fmt::format("HTTP/1.1 {} OK\r\nContent-Length: {}\r\n\r\n{}", status,
                                       rest.size(), rest.substr(0, 10'000)));
      exchange.socket.shut_down();
    } else {
      exchange.reply(status, rest, fmt::format("ETag: \"{}\"\r\n", tag));
    }
  }
};

Finished download(const std::string& endpoint, const TempFolder& home, Environment environment = {},
                  const Arguments& flags = {}) {
  environment.insert({{"HF_ENDPOINT", endpoint},
                      {"HF_HOME", home.path()},
                      {"HF_HUB_CACHE", ""},
                      {"HUGGINGFACE_HUB_CACHE", ""},
                      {"HF_TOKEN", ""},
                      {"HF_TOKEN_PATH", ""},
                      {"HF_HUB_OFFLINE", ""},
                      {"TRANSFORMERS_OFFLINE", ""}});
  Arguments argv = {"infersweep-engine", "download", "--model", "own/tiny"};
  argv.insert(argv.end(), flags.begin(), flags.end());
  return run_to_end(argv, home.path(), environment);
}

bool has_the_weights(const Finished& download) {
  INFO(download.errors);
  REQUIRE(download.code == 0);
  return read_text(fs::path(trim(download.output)) / weights_name) ==
         read_text(fixture("tiny-qwen3") / weights_name);
}

TEST_CASE("a download fills the standard cache and is not repeated") {
  const TempFolder home;
  Hub hub;
  const Finished first = download(hub.server.url(), home);
  CHECK(has_the_weights(first));
  const fs::path repository = home / "hub/models--own--tiny";
  CHECK(trim(first.output) == (repository / "snapshots" / main_commit).string());
  CHECK(read_text(repository / "refs/main") == main_commit);
  CHECK(fs::read_symlink(repository / "snapshots" / main_commit / weights_name).parent_path() ==
        "../../blobs");

  const std::size_t requests = hub.server.requests().size();
  CHECK(has_the_weights(download(hub.server.url(), home)));
  CHECK(hub.server.requests().size() == requests + 1);  // Only to see whether main has moved.
  CHECK(has_the_weights(download(hub.server.url(), home, {}, {"--revision", main_commit})));
  CHECK(has_the_weights(download(hub.server.url(), home, {{"HF_HUB_OFFLINE", "1"}})));
  CHECK(hub.server.requests().size() == requests + 1);
}

TEST_CASE("a revision and a cache folder can be chosen") {
  const TempFolder home;
  Hub hub;
  const Finished result =
      download(hub.server.url(), home, {{"HF_HUB_CACHE", home / "other"}}, {"--revision", "v1"});
  CHECK(trim(result.output) ==
        (home / "other/models--own--tiny/snapshots" / older_commit).string());
}

TEST_CASE("a broken download resumes where it stopped") {
  const TempFolder home;
  Hub hub;
  hub.cuts_left = 2;
  CHECK(has_the_weights(download(hub.server.url(), home)));
  std::vector<std::string> ranges;
  for (ReceivedRequest request : hub.server.requests()) {
    if (request.method == "GET" && request.path.ends_with(weights_name)) {
      ranges.push_back(request.headers["range"]);
    }
  }
  CHECK(ranges == std::vector<std::string>{"", "bytes=10000-", "bytes=20000-"});
}

TEST_CASE("a download with the wrong checksum is discarded") {
  const TempFolder home;
  Hub hub;
  hub.corrupts = true;
  check_contains(download(hub.server.url(), home).errors, "wrong checksum");
  hub.corrupts = false;
  CHECK(has_the_weights(download(hub.server.url(), home)));
}

TEST_CASE("a gated model needs the token and never shows it") {
  const TempFolder home;
  Hub hub{.token = "hf_right"};
  check_contains(download(hub.server.url(), home).errors, "needs HF_TOKEN");
  const Finished refused = download(hub.server.url(), home, {{"HF_TOKEN", "hf_wrong"}});
  CHECK(refused.code == 1);
  CHECK_FALSE(contains(refused.errors, "hf_wrong"));
  CHECK(has_the_weights(download(hub.server.url(), home, {{"HF_TOKEN", "hf_right"}})));
}

TEST_CASE("the cache serves when the hub is down") {
  const TempFolder home;
  const ScriptedServer down([](const Exchange& exchange) { exchange.reply(503, ""); });
  check_contains(download(down.url(), home).errors, "the hub cannot be reached");
  check_contains(download(down.url(), home, {{"HF_HUB_OFFLINE", "1"}}).errors, "HF_HUB_OFFLINE");

  REQUIRE(has_the_weights(download(Hub().server.url(), home)));
  // Another library that filled the cache would not have noted which optional files are absent.
  fs::remove_all(home / "hub/models--own--tiny/.no_exist");
  CHECK(has_the_weights(download(down.url(), home)));
  CHECK(has_the_weights(download(down.url(), home, {}, {"--revision", main_commit})));
}

TEST_CASE("the hub's rate limit is waited out when the hub says for how long", "[waits]") {
  for (const auto& [header, is_waited_out] :
       std::map<std::string, bool>{{R"(RateLimit: "api";r=0;t=0)", true},
                                   {"Retry-After: 0", true},
                                   {R"(RateLimit: "api";r=7;t=0)", false},
                                   {R"(RateLimit: "api";r=0;t=86400)", false}}) {
    INFO(header);
    const TempFolder home;
    Hub hub{.limit = header};
    const Finished result = download(hub.server.url(), home);
    if (is_waited_out) {
      CHECK(has_the_weights(result));
    } else {
      check_contains(result.errors, "HTTP 429");
    }
  }
}

}  // namespace
}  // namespace infersweep::testing::text_hub_test
