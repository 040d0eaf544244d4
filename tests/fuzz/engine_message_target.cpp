// What the engine's router, workers and ranks say to each other. The first byte is 'p' for a
// message between peers, and else it is one between a front and a rank.

#include "executor/checks.hpp"
#include "fuzz/target.hpp"
#include "peers/protocol.hpp"
#include "ranks/protocol.hpp"

namespace infersweep::fuzz {
namespace {

const executor::Limits engine_limits{.vocabulary = 50,
                                     .max_length = 100,
                                     .groups = 2,
                                     .max_sequences = 2,
                                     .max_step_tokens = 8,
                                     .page_tokens = 4,
                                     .pages = 30,
                                     .draft_tokens = 1,
                                     .host_pages = 5,
                                     .host_snapshots = 2,
                                     .page_bytes = 16,
                                     .slot_bytes = 16};

const std::vector<std::int32_t> numbers = {3, 4};
const std::vector<float> uniforms = {0.5F};
const std::vector<model::StepItem> items = {{.tokens = numbers,
                                             .first_position = 5,
                                             .pages = numbers,
                                             .sample = kernels::SampleRequest{},
                                             .state_slot = 3,
                                             .draft_tokens = 1,
                                             .later_uniforms = uniforms},
                                            {.tokens = numbers, .pages = numbers, .group = 1}};

void take_from_peer(link::Reader& message) {
  const auto kind = message.get<peers::Kind>();
  if (kind == peers::Kind::hello) {
    peers::get_hello(message);
    return;
  }
  if (kind == peers::Kind::statistics) {
    peers::get_statistics(message);
    return;
  }
  message.get<std::uint64_t>();
  if (kind == peers::Kind::submit) {
    scheduler::check_generation(peers::get_generation(message), engine_limits);
  } else {
    peers::get_event(kind, message, engine_limits);
  }
}

/// Two steps, since the second says only what has changed.
void take_steps(link::Reader& message) {
  ranks::StepCodec codec(engine_limits, 0);
  for (int step = 0; step < 2; ++step) {
    for (const model::StepItem& item : codec.get(message)) {
      expect(executor::are_below(item.tokens, engine_limits.vocabulary) &&
                 executor::are_below(item.pages, engine_limits.pages),
             "a step names only what the rank has");
    }
  }
}

void take_from_rank(link::Reader& message) {
  const auto kind = message.get<ranks::Kind>();
  std::vector<std::int32_t> pages;
  executor::StepOutput output;
  if (kind == ranks::Kind::step) {
    take_steps(message);
  } else if (kind == ranks::Kind::read_cache) {
    ranks::get_region(message, engine_limits, pages);
  } else if (kind == ranks::Kind::move_cache) {
    for (const executor::CacheMove& move : ranks::get_moves(message, engine_limits)) {
      expect(move.on_host >= 0 && move.on_host < engine_limits.host_pages,
             "a move stays within the host tier");
    }
  } else if (kind == ranks::Kind::start) {
    ranks::get_ready(message);
  } else {
    ranks::get_output(message, items, 0, engine_limits, output);
  }
}

void take_engine_message(std::string_view input) {
  const auto bytes = std::as_bytes(std::span(input)).subspan(input.empty() ? 0 : 1);
  link::Reader message({bytes.begin(), bytes.end()});
  (input.starts_with('p') ? take_from_peer : take_from_rank)(message);
}

std::string input_of(char protocol, link::Writer message) {
  const std::span<const std::byte> bytes = message.framed().subspan(sizeof(link::Length));
  return protocol + std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

std::vector<std::string> engine_message_seeds() {
  link::Writer steps(ranks::Kind::step);
  ranks::StepCodec codec(engine_limits, 0);
  codec.put(steps, items);
  codec.put(steps, items);
  link::Writer region(ranks::Kind::read_cache);
  ranks::put_region(region, {.pages = numbers, .slot = 0});
  link::Writer moves(ranks::Kind::move_cache);
  moves.put_list(std::vector<executor::CacheMove>{{executor::CacheMove::Kind::page_to_host, 3, 4}});
  link::Writer ready(ranks::Kind::start);
  ranks::put_ready(ready, {engine_limits, {{16, 32, {{0, 16, 16}}}, {}}, "{}"});
  link::Writer output(ranks::Kind::done);
  ranks::put_output(output, {.counts = {1}, .samples = {{}}, .drafts = {7}});
  const auto cache = std::make_shared<scheduler::CachePart>(
      scheduler::CachePart{1, std::vector<std::byte>(engine_limits.page_bytes)});
  return {input_of('r', steps),
          input_of('r', region),
          input_of('r', moves),
          input_of('r', ready),
          input_of('r', output),
          input_of('p', peers::hello_message({"decode", engine_limits, "a cache"})),
          input_of('p', link::Writer(peers::Kind::statistics).put(scheduler::Statistics{})),
          input_of('p', peers::submit_message(1, {.prompt = numbers, .stop_tokens = numbers})),
          input_of('p', peers::event_message(1, {.finish = scheduler::Finish::length})),
          input_of('p', peers::event_message(1, {.cache = cache}))};
}

}  // namespace

Target engine_message_target() {
  return {"engine-message", take_engine_message, engine_message_seeds};
}

}  // namespace infersweep::fuzz
