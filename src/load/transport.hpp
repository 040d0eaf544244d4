#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "load/server.hpp"

namespace infersweep::load {

/// Carries one thread's POSTs to a server, over HTTP/1.1 connections that it keeps. Streams are
/// numbered from 0, and each has one exchange at a time. A request that meets a dead idle
/// connection goes again on a new one.
class Transport {
 public:
  class Listener {
   public:
    /// Is called each time that the request begins to leave on an open connection.
    virtual void on_sending(std::size_t stream) = 0;

    /// Returning false ends the exchange.
    virtual bool on_body(std::size_t stream, std::string_view bytes) = 0;

    /// `error` is empty for a whole reply. The listener must release the stream.
    virtual void on_end(std::size_t stream, std::string_view error) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Transport() = default;

  /// Sends as much as it can at once. `headers` go with this request alone, beside the server's.
  virtual void start(std::size_t stream, std::string body,
                     const std::vector<std::string>& headers) = 0;

  /// Cuts the exchange off unless it has ended. Returns its HTTP status, or 0 if none came.
  virtual int release(std::size_t stream) = 0;

  /// Waits, until `deadline` on the monotonic clock at the latest, and then reads and writes what
  /// is ready. Only here do exchanges end. Returns the seconds that it waited.
  virtual double advance(double deadline) = 0;
};

/// Returns how long after a request its connection can still turn out to have been dead beforehand.
/// Later than that, the server took the request and dropped it.
inline double resend_window(double handshake_seconds) {
  return 0.1 + 3 * handshake_seconds;
}

/// Uses plain sockets and Beast's parser, for HTTP with no TLS, proxy or password. It takes one
/// system call for an event where libcurl takes two.
std::unique_ptr<Transport> make_socket_transport(const Server& server,
                                                 Transport::Listener& listener);

/// Uses libcurl, for any server. It holds two descriptors of its own for every so many streams.
std::unique_ptr<Transport> make_curl_transport(const Server& server, Transport::Listener& listener);
inline constexpr std::size_t streams_per_curl_shard = 64;

}  // namespace infersweep::load
