#pragma once

// Only http_server.cpp includes this header, since Asio is slow to compile.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>

#include "server/allowance.hpp"
#include "server/http.hpp"

namespace infersweep::server {

/// What the connections of one server share.
struct ConnectionContext {
  boost::asio::io_context& loop;
  boost::asio::thread_pool& workers;
  HttpHandler& handler;
  Allowance connections;
  Allowance body_bytes;
  double read_seconds = 0;
};

/// Answers the client's requests until it goes. `context` must last while its loop runs.
void serve_connection(boost::asio::ip::tcp::socket socket, const ConnectionContext& context);

}  // namespace infersweep::server
