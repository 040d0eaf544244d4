#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "load/request_source.hpp"
#include "load/server.hpp"

namespace infersweep::load {

class ClientThread;

struct Progress {
  int requests = 0;
  int finished = 0;
  int failed = 0;
  double fraction = 0;  ///< It counts all requests, and the streamed part of unfinished ones.

  /// Returns a text such as "12/40 (1 failed)".
  [[nodiscard]] std::string describe() const;
};

/// It is called several times a second, on the caller's thread. Returning false ends the batch.
using OnProgress = std::function<bool(const Progress&)>;

/// Returns the most streams that the limit on open files leaves room for.
int most_streams();

void check_connection_limit(int streams);

/// Sends batches to one server, and keeps its connections between them.
class Client {
 public:
  Client(const Server& server, const Deadlines& deadlines, int streams,
         std::optional<int> threads = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Sends each request when it is due and a stream is free. A failed request is a
  /// record, not an exception. An interrupt ends the batch with the records so far.
  Measurement send(const RequestBatch& batch, const OnProgress& on_progress = {});

 private:
  Deadlines deadlines_;
  int streams_;
  std::vector<std::unique_ptr<ClientThread>> threads_;
};

}  // namespace infersweep::load
