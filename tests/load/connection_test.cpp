// Connections and deadlines, on both transports.

#include "bench_run.hpp"
#include "platform/machine.hpp"
#include "platform/network.hpp"

namespace infersweep::testing::load_connection_test {
namespace {

const std::string one_token_reply =
    "data: {\"choices\":[{\"text\":\"a\",\"finish_reason\":\"length\"}]}\n\n";

TEST_CASE("a server that drops idle connections loses no request") {
  // It hangs up either after a reply, or only once the next request has come.
  const bool waits = GENERATE(false, true);
  const ScriptedServer server([&](const Exchange& exchange) {
    thread_local int served = 0;
    if (++served == 1) {
      sleep_seconds(0.02);
      exchange.stream_completion();
    }
    if (served == (waits ? 2 : 1)) {
      exchange.socket.shut_down();
    }
  });
  const Benched run = bench(url_of(server, GENERATE(false, true)),
                            "--max-concurrency 12 --num-warmups 12 --num-prompts 36");
  CHECK(run.number("completed") == 36);
}

TEST_CASE("a new connection that dies is a failure and is not tried again") {
  const ScriptedServer server([](const Exchange& exchange) { exchange.socket.shut_down(); });
  CHECK(bench(url_of(server, GENERATE(false, true))).number("failed") == 4);
  CHECK(server.requests().size() == 4);
}

TEST_CASE("a request that the server takes and later drops is a failure") {
  std::atomic<int> number{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    if (++number == 2) {
      sleep_seconds(1);
      exchange.socket.shut_down();
    } else {
      exchange.stream_completion();
    }
  });
  const Benched run = bench(url_of(server, GENERATE(false, true)));
  check_contains(run.errors, "1 of 4 requests failed; the first: no reply came");
  CHECK(server.requests().size() == 4);
}

TEST_CASE("a reply that comes in one read has no time per token") {
  const ScriptedServer server([](const Exchange& exchange) {
    const std::string chunk =
        fmt::format("{:x}\r\n{}\r\n", one_token_reply.size(), one_token_reply);
    exchange.socket.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk + chunk +
                         "0\r\n\r\n");
  });
  const Benched run = bench(url_of(server, GENERATE(false, true)), "--random-output-len 2");
  CHECK(run.code == 0);
  CHECK_FALSE(run.json()["mean_tpot_ms"].present());
}

TEST_CASE("every way of framing a reply is read") {
  const std::string size = fmt::format("{:x}", one_token_reply.size());
  const std::string reply = GENERATE_COPY(
      "HTTP/1.0 200 OK\r\n\r\n" + one_token_reply,
      fmt::format("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}",
                  one_token_reply.size(), one_token_reply),
      fmt::format(
          "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{};x=y\r\n{}\r\n0\r\nA: b\r\n\r\n",
          size, one_token_reply));
  const ScriptedServer server([&](const Exchange& exchange) {
    for (const char byte : reply) {
      exchange.socket.send({&byte, 1});
      sleep_seconds(0.0002);
    }
    if (reply.starts_with("HTTP/1.0")) {
      exchange.socket.shut_down();
    }
  });
  INFO(reply);
  CHECK(bench(url_of(server, GENERATE(false, true)), "--random-output-len 1").code == 0);
}

TEST_CASE("a reply that is cut or is no HTTP fails") {
  const std::string reply = GENERATE(
      "SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Le",
      "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\ndata: {\"choices\":[{\"text\":\"a\"}]}\n\n");
  const ScriptedServer server([&](const Exchange& exchange) {
    exchange.socket.send(reply);
    exchange.socket.shut_down();
  });
  CHECK(bench(url_of(server, GENERATE(false, true))).number("failed") == 4);
}

TEST_CASE("a prompt larger than the socket's buffers arrives whole") {
  const ScriptedServer server([](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_text();
    exchange.finish_stream(std::ranges::count(split(exchange.request.body, '[').back(), ',') + 1,
                           10);
  });
  CHECK(bench(url_of(server, GENERATE(false, true)), "--random-input-len 2000000 --num-prompts 2")
            .code == 0);
}

TEST_CASE("a reply that stays open after its last event is a success") {
  const ScriptedServer server([](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_text();
    exchange.send_event("[DONE]");
    exchange.hang();
  });
  CHECK(bench(url_of(server, GENERATE(false, true)), "--random-output-len 1").code == 0);
}

TEST_CASE("one stalled stream times out and keeps the others") {
  std::atomic<int> number{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    if (number++ > 0) {
      exchange.stream_completion();
      return;
    }
    exchange.start_stream();
    exchange.send_text();
    while (exchange.socket.send("8\r\n: ping\n\n\r\n")) {
      sleep_seconds(0.05);
    }
  });
  const Benched run = bench(url_of(server, GENERATE(false, true)),
                            "--num-prompts 3 --max-concurrency 3 --stall-timeout 1");
  CHECK(run.number("completed") == 2);
  check_contains(run.errors, "1 of 3 requests failed; the first: no further token came within 1 s");
}

TEST_CASE("each deadline has its own message", "[waits]") {
  const ScriptedServer hung([](const Exchange& exchange) { exchange.hang(); });
  const Benched silent = bench(hung.url(), "--first-token-timeout 0.2 --num-prompts 1000");
  check_contains(silent.errors, "1000 of 1000 requests failed; the first: no first token came");
  check_contains(silent.errors, "the server has stopped answering");
  check_contains(bench(hung.url(), "--request-timeout 0.2 --num-prompts 1").errors,
                 "the reply did not end within 0.2 s");
  check_contains(bench(hung.url(), "--total-timeout 0.2").errors,
                 "cut short: it did not end within");

  // It never answers the handshake of TLS.
  const Socket deaf = Socket::listen_on(0);
  check_contains(bench(fmt::format("https://127.0.0.1:{}", deaf.port()),
                       "--connect-timeout 0.2 --num-prompts 1")
                     .errors,
                 "no connection came within 0.2 s");
}

TEST_CASE("a server that is not there is given up on at once") {
  const Benched run = bench(fmt::format("http://localhost:{}", PortLease().port()),
                            "--num-prompts 100000 --request-rate 100");
  CHECK(run.faults() == "failures cut_short");
  check_contains(run.errors, "Connection refused");
}

TEST_CASE("HTTPS works with a trusted certificate and only so") {
  const ScriptedServer server(answer_well);
  const TempFolder folder;
  const Program front({test_python(), source_path("tests/references/tls_front.py"), folder.path(),
                       std::string(split(server.url(), ':').back())});
  wait_until("the TLS front", [&] { return front.errors().ends_with('\n'); });
  const std::string url = fmt::format("https://127.0.0.1:{}", trim(front.errors()));
  const auto trusting = [](const fs::path& file) {
    return Environment{{"SSL_CERT_FILE", file}, {"CURL_CA_BUNDLE", ""}, {"REQUESTS_CA_BUNDLE", ""}};
  };
  check_contains(bench(url, "", trusting("")).errors, "certificate");
  CHECK(server.requests().empty());
  const std::size_t earlier = server.connections();
  CHECK(bench(url, "", trusting(folder / "cert.pem")).code == 0);
  CHECK(server.connections() == earlier + 1);
}

TEST_CASE("bench checks the limit on open files before it sends") {
  const ScriptedServer server(answer_well);
  Arguments argv = bench_command(server.url(), "--max-concurrency 1024 --num-prompts 2x");
  argv.front() = program_folder() / "infersweep";
  argv.insert(argv.begin(), {"sh", "-c", R"(ulimit -n 256 && exec "$@")", "sh"});
  const Finished run = run_to_end(argv);
  CHECK(run.code == 1);
  check_contains(run.errors, "the limit is 256");
  CHECK(server.connections() == 0);
}

}  // namespace
}  // namespace infersweep::testing::load_connection_test
