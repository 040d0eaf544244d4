#include "ranks/follower.hpp"

#include "platform/clock.hpp"
#include "ranks/heartbeat_responder.hpp"
#include "ranks/protocol.hpp"

namespace infersweep::ranks {
namespace {

constexpr double poll_seconds = 0.1;

/// The front names a cause better than we can, so it gets this long to end first.
constexpr double front_notice_seconds = 3;

std::unique_ptr<Connection> wait_for_front(const std::string& address) {
  for (const double deadline = monotonic_seconds() + meeting_seconds;;
       sleep_seconds(poll_seconds)) {
    try {
      return std::make_unique<Connection>(address, 5);
    } catch (const Error&) {
      if (monotonic_seconds() > deadline) {
        throw;
      }
    }
  }
}

}  // namespace

void follow(const Layout& layout, int node) {
  const link::Link front(wait_for_front(layout.address), link::Link::Side::caller, layout.token);
  front.send(link::Writer(Kind::node_hello).put(node).put_list(node_name()));
  const HeartbeatResponder responder(layout.address, layout.token, layout.ranks + node - 1);
  std::optional<Launcher> launcher;
  if (!layout.uses_mpi) {
    launcher.emplace(layout, node, std::vector<std::string>());
  }
  while (!front.connection().is_closed(poll_seconds)) {
    const std::string ended = launcher ? launcher->find_ended() : "";
    if (!ended.empty() && !front.connection().is_closed(front_notice_seconds)) {
      throw Error(ended);
    }
  }
  std::string cause = "the first node's process has ended; its log says why";
  try {
    link::Reader last = front.receive();
    if (last.get<Kind>() == Kind::done) {
      return;
    }
    cause = last.get_text();
  } catch (const Error&) {
    sleep_seconds(front_notice_seconds);
  }
  throw Error(cause);
}

}  // namespace infersweep::ranks
