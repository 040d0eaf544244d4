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
  message.put(generation.known_pages).put_list(generation.biases).put(generation.penalties);
  message.put(generation.min_tokens).put(generation.score_alternatives.value_or(-1));
  return message;
}

scheduler::Generation get_generation(Reader& message) {
  scheduler::Generation generation{.prompt = message.get_list<std::int32_t>(),
                                   .max_tokens = message.get_in(0, 1 << 30, "number of tokens"),
                                   .stop_tokens = message.get_list<std::int32_t>(),
                                   .sampling = message.get<kernels::SampleRequest>(),
                                   .seed = message.get<std::uint64_t>(),
                                   .prefiller = message.get_text()};
  generation.known_pages = message.get_in(0, 1 << 30, "number of pages");
  generation.biases = message.get_list<scheduler::TokenBias>();
  generation.penalties = message.get<model::OutputPenalties>();
  generation.min_tokens = message.get_in(0, 1 << 30, "number of tokens");
  if (const int count = message.get_in(-1, kernels::max_top_logprobs + 1, "number of alternatives");
      count >= 0) {
    generation.score_alternatives = count;
  }
  const auto is_finite = [](const scheduler::TokenBias& entry) {
    return std::isfinite(entry.bias);
  };
  require(executor::is_sound(generation.sampling) && executor::is_sound(generation.penalties) &&
              std::ranges::all_of(generation.biases, is_finite),
          "way to sample");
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
        .put(event.reused.device)
        .put(event.reused.host)
        .put(event.prefill_seconds)
        .put(event.prompt_scores ? 1 : 0);
    if (event.prompt_scores) {
      message.put_list(*event.prompt_scores);
    }
  }
  return message;
}

scheduler::Statistics get_statistics(Reader& message) {
  const auto statistics = message.get<scheduler::Statistics>();
  // A router adds these up, which must not overflow.
  constexpr std::int64_t most = std::int64_t{1} << 48U;
  for (const std::int64_t count :
       {statistics.waiting, statistics.pages, statistics.used_pages, statistics.cache_tokens}) {
    require(count >= 0 && count < most, "count");
  }
  return statistics;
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
  event.reused.device = message.get_in(0, limits.max_length + 1, "number of reused tokens");
  event.reused.host =
      message.get_in(0, limits.max_length + 1 - event.reused.device, "number of reused tokens");
  event.prefill_seconds = message.get<double>();
  if (message.get<int>() != 0) {
    event.prompt_scores =
        std::make_shared<scheduler::PromptScores>(message.get_list<kernels::SampleResult>());
    require(event.finish == Finish::error || executor::are_sound(*event.prompt_scores, limits),
            "sample");
  }
  require(event.finish == Finish::error || executor::is_sound(event.sample, limits), "sample");
  return event;
}

}  // namespace infersweep::peers
