#include "ranks/heartbeat_responder.hpp"

#include "link/heartbeat.hpp"
#include "platform/machine.hpp"
#include "ranks/launcher.hpp"

namespace infersweep::ranks {

HeartbeatResponder::HeartbeatResponder(const std::string& address, const std::string& token,
                                       int member)
    : link_(address, token) {
  link_.send(link::Writer(Kind::heartbeat_hello)
                 .put(member)
                 .put_list(fmt::format("process {} on {}", own_process_id(), node_name())));
  thread_ = std::thread([this] { link::answer_heartbeats(link_); });
}

HeartbeatResponder::~HeartbeatResponder() {
  link_.connection().close();
  thread_.join();
}

}  // namespace infersweep::ranks
