#include <rapidcheck.h>

#include "ranks/protocol.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::engine_rank_protocol_test {
namespace {

const executor::Limits limits{.vocabulary = 50,
                              .max_length = 100,
                              .groups = 2,
                              .max_sequences = 2,
                              .max_step_tokens = 8,
                              .page_tokens = 4,
                              .pages = 30,
                              .draft_tokens = 1,
                              .lookahead = 2};

std::vector<std::byte> encode(ranks::StepCodec& codec, const std::vector<std::int32_t>& pages,
                              const std::vector<kernels::TokenSetWord>& seen = {0, 9},
                              const std::vector<model::SteeredToken>& steered = {{7, 0.5F, 2, 1}}) {
  const std::vector<std::int32_t> tokens = {3, 4};
  const std::vector<float> uniforms = {0.5F};
  const std::vector<model::StepItem> items = {
      {.tokens = tokens,
       .first_position = 5,
       .pages = pages,
       .sample = kernels::SampleRequest{.repetition_penalty = 2},
       .state_slot = 3,
       .draft_tokens = 1,
       .later_uniforms = uniforms,
       .seen_tokens = seen,
       .steering = {steered, {0.5F, 1}, 2}},
      {.tokens = tokens, .pages = pages, .group = 1}};
  link::Writer message(ranks::Kind::step);
  codec.put(message, items);
  const auto bytes = message.framed().subspan(sizeof(link::Length) + sizeof(ranks::Kind));
  return {bytes.begin(), bytes.end()};
}

TEST_CASE("a rank keeps up with page tables from what changes in them") {
  CHECK(rc::check([] {
    ranks::StepCodec front(limits, 0);
    ranks::StepCodec rank(limits, 0);
    std::vector<std::int32_t> pages;
    for (int step = 0; step < 20; ++step) {
      pages.resize(*rc::gen::inRange<std::size_t>(0, pages.size() + 1));
      pages.push_back(*rc::gen::inRange(0, 3));
      link::Reader message(encode(front, pages));
      RC_ASSERT(std::ranges::equal(rank.get(message).front().pages, pages));
    }
  }));
}

TEST_CASE("a rank keeps up with the tokens that a penalised sequence has seen") {
  CHECK(rc::check([] {
    ranks::StepCodec front(limits, 0);
    ranks::StepCodec rank(limits, 0);
    for (int step = 0; step < 20; ++step) {
      const auto seen = *rc::gen::container<std::vector<kernels::TokenSetWord>>(
          kernels::token_set_words(limits.vocabulary), rc::gen::inRange(0U, 3U));
      link::Reader message(encode(front, {7, 8}, seen));
      RC_ASSERT(std::ranges::equal(rank.get(message).front().seen_tokens, seen));
    }
  }));
}

TEST_CASE("a rank keeps up with the tokens that a sequence steers") {
  CHECK(rc::check([] {
    ranks::StepCodec front(limits, 0);
    ranks::StepCodec rank(limits, 0);
    for (int step = 0; step < 20; ++step) {
      std::vector<model::SteeredToken> steered(*rc::gen::inRange(0, 4));
      for (model::SteeredToken& entry : steered) {
        entry = {.token = *rc::gen::inRange(0, 2), .count = *rc::gen::inRange(0, 2)};
      }
      link::Reader message(encode(front, {7, 8}, {0, 9}, steered));
      RC_ASSERT(std::ranges::equal(rank.get(message).front().steering.tokens, steered));
    }
  }));
}

TEST_CASE("a rank refuses a move past its cache or its host tier") {
  using Kind = executor::CacheMove::Kind;
  executor::Limits tiered = limits;
  tiered.host_pages = 5;
  tiered.host_snapshots = 2;
  const auto is_taken = [&](const executor::CacheMove& move) {
    link::Writer writer(ranks::Kind::move_cache);
    const auto bytes = writer.put_list(std::array{move})
                           .framed()
                           .subspan(sizeof(link::Length) + sizeof(ranks::Kind));
    link::Reader message({bytes.begin(), bytes.end()});
    return error_of([&] { ranks::get_moves(message, tiered); }) != "a message has a bad move";
  };
  CHECK(is_taken({Kind::page_to_host, 29, 4}));
  CHECK(is_taken({Kind::state_to_device, 3, 1}));
  CHECK_FALSE(is_taken({Kind::page_to_host, 30, 4}));
  CHECK_FALSE(is_taken({Kind::page_to_device, 29, 5}));
  CHECK_FALSE(is_taken({Kind::state_to_device, 4, 1}));
  CHECK_FALSE(is_taken({Kind::state_to_host, 3, 2}));
  CHECK_FALSE(is_taken({Kind::state_to_host, -1, 0}));
  CHECK_FALSE(is_taken({static_cast<Kind>(9), 0, 0}));
}

TEST_CASE("a damaged step is refused, or names only what the rank has") {
  ranks::StepCodec front(limits, 0);
  const std::vector<std::byte> intact = encode(front, {7, 8});
  for (std::size_t at = 0; at < intact.size(); ++at) {
    link::Reader cut_short({intact.begin(), intact.begin() + static_cast<long>(at)});
    check_contains(error_of([&] { ranks::StepCodec(limits, 0).get(cut_short); }),
                   "a message has a bad length");

    std::vector<std::byte> damaged = intact;
    damaged[at] ^= std::byte{0xC0};
    link::Reader message(damaged);
    ranks::StepCodec rank(limits, 0);
    error_of([&] {
      const model::StepItem item = rank.get(message).front();
      CHECK(std::ranges::equal(item.tokens, std::array{3, 4}));
      CHECK(std::ranges::equal(item.pages, std::array{7, 8}));
      CHECK(item.state_slot == 3);
      for (const model::SteeredToken& steered : item.steering.tokens) {
        CHECK((steered.token >= 0 && steered.token < limits.vocabulary));
      }
      CHECK(item.first_position == 5);
    });
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_rank_protocol_test
