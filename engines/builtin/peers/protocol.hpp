#pragma once

// These are the messages from a router to a decode or aggregated worker, and from a decode worker
// to a prefill worker. One link carries many generations, under ids that its caller chooses.

#include "link/link.hpp"
#include "scheduler/generation.hpp"

namespace infersweep::peers {

enum class Kind : std::int32_t {
  hello,       ///< The worker speaks first, with a Hello.
  submit,      ///< It carries an id and a Generation.
  abort,       ///< It carries an id.
  token,       ///< It carries an id and a TokenEvent.
  cache,       ///< It carries an id and a CachePart.
  heartbeat,   ///< This link carries only a link::Heartbeat from here on.
  statistics,  ///< It asks for the worker's Statistics, and the answer carries them.
};

struct Hello {
  std::string role;  ///< It is "prefill", "decode" or "aggregated".
  executor::Limits limits;

  /// Workers can share a cache only if these are equal. It is written for people.
  std::string cache_kind;

  int http_port = 0;  ///< Messages name the worker by it, since people chose that port.
};

link::Writer hello_message(const Hello& hello);
link::Writer submit_message(std::uint64_t id, const scheduler::Generation& generation);
link::Writer event_message(std::uint64_t id, const scheduler::TokenEvent& event);

// These read what follows the kind and any id, and throw an Error unless it is sound.
Hello get_hello(link::Reader& message);
scheduler::Generation get_generation(link::Reader& message);
scheduler::Statistics get_statistics(link::Reader& message);
scheduler::TokenEvent get_event(Kind kind, link::Reader& message, const executor::Limits& limits);

}  // namespace infersweep::peers
