#pragma once

#include <optional>
#include <string>
#include <vector>

#include "load/record.hpp"
#include "load/reply_stream.hpp"
#include "platform/clock.hpp"

namespace infersweep::load {

/// A request that is about to be sent.
struct Outgoing {
  std::size_t number = 0;  ///< Its source knows it by this.
  Request request;
  double due = 0;
  std::string body;
  std::vector<std::string> headers;  ///< Each is "Name: value", and goes with this request alone.
};

/// What is known of a load before it is sent.
struct LoadOutline {
  int requests = 0;    ///< It is 0 if the load goes by time.
  double seconds = 0;  ///< It is 0 if the load ends with its last request.

  /// Requests that are still in flight at this time are cut off, and that is no failure.
  double cut_off = never;

  Keep keep = Keep::timings;

  /// If it is set, the load ends when it holds for all of the first requests.
  bool (*stops_if)(const Record&) = nullptr;
};

/// Decides which request goes next, and when. Several threads may use it at a time. Times are
/// seconds from the start of the load.
class RequestSource {
 public:
  virtual ~RequestSource() = default;

  [[nodiscard]] virtual LoadOutline outline() const = 0;

  /// Returns whether a request may yet come due.
  [[nodiscard]] virtual bool has_more(double now) const = 0;

  /// Returns when the next request is due, or `never` if all that are left wait for replies.
  [[nodiscard]] virtual double next_due() const = 0;

  /// Returns a request that is due, which the caller must then send.
  virtual std::optional<Outgoing> take(double now) = 0;

  /// Takes the record of a request, whether or not it succeeded, and lets those go on that wait for
  /// it. Returns a reason if nothing more should be sent, and otherwise "".
  virtual std::string note_end(std::size_t number, Record record) = 0;

  /// Hands over the records, once nothing is in flight.
  virtual std::vector<Record> take_records() = 0;
};

}  // namespace infersweep::load
