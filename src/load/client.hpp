#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "load/request_batch.hpp"
#include "load/server.hpp"

namespace infersweep::load {

class ClientThread;

struct Progress {
  int requests = 0;  ///< It is 0 if the load goes by time.
  int finished = 0;
  int failed = 0;
  double work = 0;      ///< It counts the finished requests, and the streamed part of the others.
  double fraction = 0;  ///< It is that over all requests, or else the share of the load's time.

  /// Returns a text such as "12/40 (1 failed)".
  [[nodiscard]] std::string describe() const;
};

/// It is called several times a second, on the caller's thread. Returning false ends the batch.
using OnProgress = std::function<bool(const Progress&)>;

/// Returns the most streams that the limit on open files leaves room for.
int most_streams();

void check_connection_limit(int streams);

/// Returns how many threads suit a load of so many streams.
int usual_threads(int streams);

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
  Measurement send(RequestSource& source, const OnProgress& on_progress = {});

 private:
  Deadlines deadlines_;
  int streams_;
  std::vector<std::unique_ptr<ClientThread>> threads_;
};

}  // namespace infersweep::load
