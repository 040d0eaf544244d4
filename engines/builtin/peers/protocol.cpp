#include "peers/protocol.hpp"

#include "executor/checks.hpp"

namespace infersweep::peers {

using link::Reader;
using link::require;
using link::Writer;
using scheduler::Finish;

Writer hello_message(const Hello& hello) {
  Writer message(Kind::hello);
  message.put_list(hello.role).put(hello.limits).put_list(hello.cache_kind).put(hello.http_port);
  return message;
}

Hello get_hello(Reader& message) {
  Hello hello{message.get_text(), message.get<executor::Limits>(), message.get_text(),
              message.get_in(0, 1 << 16, "port")};
  require(executor::are_sound(hello.limits), "limit");
  return hello;
}

Writer submit_message(std::uint64_t id, const scheduler::Generation& generation) {
  Writer message(Kind::submit);
  message.put(id)
      .put_list(generation.prompt)
      .put(generation.max_tokens)
      .put_list(generation.stop_tokens);
  message.put(generation.sampling).put(generation.seed).put_list(generation.prefiller);
  return message;
}

scheduler::Generation get_generation(Reader& message) {
  scheduler::Generation generation{.prompt = message.get_list<std::int32_t>(),
                                   .max_tokens = message.get_in(1, 1 << 30, "number of tokens"),
                                   .stop_tokens = message.get_list<std::int32_t>(),
                                   .sampling = message.get<kernels::SampleRequest>(),
                                   .seed = message.get<std::uint64_t>(),
                                   .prefiller = message.get_text()};
  require(executor::is_sound(generation.sampling), "way to sample");
  return generation;
}

Writer event_message(std::uint64_t id, const scheduler::TokenEvent& event) {
  Writer message(event.cache ? Kind::cache : Kind::token);
  message.put(id);
  if (event.cache) {
    message.put(event.cache->pages).put_list(event.cache->bytes);
  } else {
    message.put(static_cast<int>(event.finish))
        .put(event.sample)
        .put_list(event.error)
        .put(event.reused_tokens)
        .put(event.prefill_seconds);
  }
  return message;
}

scheduler::TokenEvent get_event(Kind kind, Reader& message, const executor::Limits& limits) {
  scheduler::TokenEvent event;
  if (kind == Kind::cache) {
    event.cache = std::make_shared<scheduler::CachePart>(scheduler::CachePart{
        message.get_in(0, limits.pages + 1, "number of pages"), message.get_list<std::byte>()});
    return event;
  }
  require(kind == Kind::token, "kind");
  event.finish =
      static_cast<Finish>(message.get_in(0, static_cast<int>(Finish::error) + 1, "ending"));
  event.sample = message.get<kernels::SampleResult>();
  event.error = message.get_text();
  event.reused_tokens = message.get_in(0, limits.max_length + 1, "number of reused tokens");
  event.prefill_seconds = message.get<double>();
  require(event.finish == Finish::error || executor::is_sound(event.sample, limits), "sample");
  return event;
}

}  // namespace infersweep::peers
