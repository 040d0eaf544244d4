#include "ranks/rank_service.hpp"

#include <cstdlib>
#include <thread>

#include "platform/clock.hpp"

namespace infersweep::ranks {
namespace {

constexpr double last_words_seconds = 1;

}  // namespace

RankService::RankService(const std::string& address, const std::string& token, int rank,
                         const std::string& group_id)
    : front_(std::make_shared<link::Link>(address, token)),
      rank_(rank),
      responder_(address, token, rank) {
  front_->send(link::Writer(Kind::rank_hello).put(rank).put_list(group_id));
  std::thread([front = front_] {
    while (!front->connection().is_closed(3600)) {
    }
    sleep_seconds(last_words_seconds);
    std::_Exit(exit_failure);
  }).detach();
}

std::string RankService::meet() {
  link::Reader start = front_->receive();
  link::require(start.get<Kind>() == Kind::start, "kind");
  return start.get_text();
}

void RankService::report(const std::string& cause) const {
  try {
    front_->send(link::Writer(Kind::failed).put_list(cause));
  } catch (const Error&) {
    return;
  }
}

void RankService::end_abruptly() const {
  front_->connection().close();
  sleep_seconds(last_words_seconds / 2);
  std::_Exit(exit_failure);
}

void RankService::serve(executor::Rank& rank, const std::string& description,
                        const std::function<void(bool)>& set_profiling) {
  const executor::Limits& limits = rank.limits();
  StepCodec codec(limits, limits.groups > 1 ? rank_ : 0);
  std::vector<std::int32_t> pages;
  link::Writer answer(Kind::done);
  put_ready(answer, {limits, rank.cache_map(), description});
  while (true) {
    std::optional<link::Reader> request;
    try {
      front_->send(std::exchange(answer, link::Writer(Kind::done)));
      request = front_->receive();
    } catch (const Error&) {
      if (front_->connection().is_closed()) {
        return;
      }
      throw;
    }
    if (const auto kind = request->get<Kind>(); kind == Kind::step) {
      const executor::StepOutput& output = rank.step(codec.get(*request));
      answer.put(output.expert_lookups).put(output.expert_hits);
      if (rank_ < limits.groups) {
        put_output(answer, output);
      }
    } else if (kind == Kind::read_cache) {
      const executor::CacheRegion region = get_region(*request, limits, pages);
      rank.read_cache(region, answer.put_room(region.bytes(limits)));
    } else if (kind == Kind::write_cache) {
      const executor::CacheRegion region = get_region(*request, limits, pages);
      const std::span<const std::byte> bytes = request->get_bytes();
      link::require(bytes.size() == region.bytes(limits), "length");
      rank.write_cache(region, bytes);
    } else if (kind == Kind::move_cache) {
      rank.move_cache(0, get_moves(*request, limits));
    } else {
      link::require(set_profiling && (kind == Kind::start_profile || kind == Kind::stop_profile),
                    "kind");
      set_profiling(kind == Kind::start_profile);
    }
  }
}

}  // namespace infersweep::ranks
