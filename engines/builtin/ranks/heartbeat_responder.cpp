#include "ranks/heartbeat_responder.hpp"

#include <unistd.h>

#include "link/heartbeat.hpp"
#include "ranks/launcher.hpp"

namespace infersweep::ranks {

HeartbeatResponder::HeartbeatResponder(const std::string& address, const std::string& token,
                                       int member)
    : link_(address, token) {
  link_.send(link::Writer(Kind::heartbeat_hello)
                 .put(member)
                 .put_list(fmt::format("process {} on {}", getpid(), node_name())));
  thread_ = std::thread([this] { link::answer_heartbeats(link_); });
}

HeartbeatResponder::~HeartbeatResponder() {
  link_.connection().close();
  thread_.join();
}

}  // namespace infersweep::ranks
