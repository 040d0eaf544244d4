// Replies that pass through a real nginx, which buffers them unless it is told not to.

#include <unistd.h>

#include "bench_run.hpp"
#include "platform/files.hpp"
#include "platform/network.hpp"
#include "support/skip.hpp"

namespace infersweep::testing::load_proxy_test {
namespace {

constexpr int tokens = 60;
constexpr int milliseconds_per_token = 5;

/// nginx asks in HTTP/1.0, so the stream has no chunks and ends with the connection. Its events are
/// as large as a real engine's, and about twenty of them fill a buffer of 4 KiB.
void stream_at_a_pace(const Exchange& exchange) {
  const Socket& socket = exchange.socket;
  socket.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n");
  for (int token = 0; token < tokens; ++token) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds_per_token));
    socket.send(fmt::format("data: {{\"id\":\"{}\",\"choices\":[{{\"text\":\" so\"}}]}}\n\n",
                            std::string(160, 'x')));
  }
  socket.send("data: [DONE]\n\n");
  socket.shut_down();
}

Benched bench_through_nginx(std::string_view settings) {
  const ScriptedServer server(generating(stream_at_a_pace));
  const PortLease lease;
  const TempFolder folder;
  folder.write("nginx.conf", fmt::format(R"(daemon off; master_process off; pid nginx.pid;
events {{}}
http {{ access_log off; server {{ listen 127.0.0.1:{}; location / {{ proxy_pass {}; {} }} }} }})",
                                         lease.port(), server.url(), settings));
  const Program nginx({"/usr/sbin/nginx", "-e", "stderr", "-p", folder / "", "-c", "nginx.conf"});
  wait_until("nginx listens", [&] { return is_file(folder / "nginx.pid"); });
  return bench(fmt::format("http://127.0.0.1:{}", lease.port()),
               fmt::format("--random-output-len {}", tokens));
}

TEST_CASE("a buffering proxy cannot make a server look faster than it is") {
  if (geteuid() != 0) {
    skip(Missing::root, "nginx is installed only for root");
    return;
  }
  CHECK(bench_through_nginx("proxy_buffering off;").json()["median_tpot_ms"].present());

  // nginx's default holds back a third of each reply, and the larger buffer holds all of it.
  for (const char* settings : {"", "proxy_buffer_size 64k; proxy_buffers 8 64k;"}) {
    INFO(settings);
    const Benched buffered = bench_through_nginx(settings);
    CHECK(buffered.faults().empty());
    CHECK(buffered.number("median_e2el_ms") >= tokens * milliseconds_per_token);
    CHECK_FALSE(buffered.json()["median_tpot_ms"].present());
    check_contains(buffered.json()["notes"].text(), "held text back");
  }
}

}  // namespace
}  // namespace infersweep::testing::load_proxy_test
