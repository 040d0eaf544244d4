#include "peers/worker_port.hpp"

#include <future>
#include <map>

#include "link/heartbeat.hpp"
#include "peers/outbox.hpp"

namespace infersweep::peers {
namespace {

using scheduler::Finish;
using scheduler::TokenEvent;

/// Events may still come after the link has ended, so they keep this alive.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  Peer(const Hello& hello, scheduler::Generator& engine) : hello_(hello), engine_(engine) {}

  void take(Kind kind, link::Reader& message) {
    if (kind == Kind::statistics) {
      outbox.post([statistics = engine_.statistics()] {
        return link::Writer(Kind::statistics).put(statistics);
      });
      return;
    }
    const auto id = message.get<std::uint64_t>();
    if (kind == Kind::submit) {
      submit(id, get_generation(message));
      return;
    }
    link::require(kind == Kind::abort, "kind");
    const std::scoped_lock lock(mutex_);
    if (const auto entry = own_ids_.extract(id)) {
      engine_.abort(entry.mapped());
    }
  }

  void end() {
    outbox.close();
    const std::scoped_lock lock(mutex_);
    for (const auto& entry : own_ids_) {
      engine_.abort(entry.second);
    }
  }

  Outbox outbox;

 private:
  void submit(std::uint64_t id, scheduler::Generation generation) {
    generation.hands_over = hello_.role == "prefill";
    link::require(hello_.role == "decode" || generation.prefiller.empty(), "prefiller");
    try {
      check_generation(generation, hello_.limits);
    } catch (const Error& error) {
      send(id, {.finish = Finish::error, .error = error.what()});
      return;
    }
    generation.on_event = [self = shared_from_this(), id](const TokenEvent& event) {
      self->send(id, event);
    };
    const std::scoped_lock lock(mutex_);
    link::require(!own_ids_.contains(id), "id");
    own_ids_[id] = engine_.submit(std::move(generation));
  }

  void send(std::uint64_t id, const TokenEvent& event) {
    if (event.finish != Finish::none) {
      const std::scoped_lock lock(mutex_);
      own_ids_.erase(id);
    }
    outbox.post([id, event] { return event_message(id, event); });
  }

  const Hello& hello_;
  scheduler::Generator& engine_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::uint64_t> own_ids_;  ///< The engine's, by the caller's.
};

}  // namespace

void serve_peer(const link::Link& link, const Hello& hello, scheduler::Generator& engine) {
  link.send(hello_message(hello));
  const auto peer = std::make_shared<Peer>(hello, engine);
  // Its destructor waits for the thread.
  [[maybe_unused]] const auto sender =
      std::async(std::launch::async, [&] { peer->outbox.send_all(link); });
  try {
    while (true) {
      link::Reader message = link.receive();
      if (const auto kind = message.get<Kind>(); kind == Kind::heartbeat) {
        link::answer_heartbeats(link, [&] { return engine.failure(); });
      } else {
        peer->take(kind, message);
      }
    }
  } catch (const std::exception&) {
    link.connection().close();
    peer->end();
  }
}

}  // namespace infersweep::peers
