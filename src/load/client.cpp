#include "load/client.hpp"

#include <algorithm>
#include <future>

#include "core/error.hpp"
#include "load/client_thread.hpp"
#include "platform/clock.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"

namespace infersweep::load {
namespace {

constexpr std::chrono::milliseconds progress_interval(100);
constexpr int streams_per_thread = 512;

/// For logs, the database and name lookups.
constexpr std::uint64_t spare_descriptors = 64;

std::uint64_t descriptors_for(std::uint64_t streams) {
  return streams + 2 * streams / streams_per_curl_shard + spare_descriptors;
}

/// Half of the cores stay free for the kernel's share of the work, or for a server.
int default_threads(int streams) {
  return std::clamp(divide_up(streams, streams_per_thread), 1, std::max(1, usable_cpus() / 2));
}

void add_effort(ClientEffort& total, const ClientEffort& one) {
  total.cpu_seconds += one.cpu_seconds;
  total.busy_share = std::max(total.busy_share, one.busy_share);
  total.longest_absence = std::max(total.longest_absence, one.longest_absence);
  total.longest_turn = std::max(total.longest_turn, one.longest_turn);
}

}  // namespace

std::string Progress::describe() const {
  return fmt::format("{}/{}{}", finished, requests,
                     failed == 0 ? "" : fmt::format(" ({} failed)", failed));
}

int most_streams() {
  const std::uint64_t limit = std::min<std::uint64_t>(raise_open_file_limit(), 1U << 21U);
  const std::uint64_t room = std::max(limit, spare_descriptors + 2) - spare_descriptors;
  return static_cast<int>(room * streams_per_curl_shard / (streams_per_curl_shard + 2));
}

void check_connection_limit(int streams) {
  if (const std::uint64_t limit = raise_open_file_limit(); descriptors_for(streams) > limit) {
    fail("concurrency {} needs {} open files, but the limit is {}; raise it with ulimit -n",
         streams, descriptors_for(streams), limit);
  }
}

Client::Client(const Server& server, const Deadlines& deadlines, int streams,
               std::optional<int> threads)
    : deadlines_(deadlines), streams_(streams) {
  check_connection_limit(streams);
  reserve_open_files(static_cast<int>(descriptors_for(streams)));
  const int count = std::min(threads.value_or(default_threads(streams)), streams);
  for (int number = 0; number < count; ++number) {
    threads_.push_back(
        std::make_unique<ClientThread>(server, deadlines, (streams + number) / count));
  }
}

Client::~Client() = default;

Measurement Client::send(const RequestBatch& batch, const OnProgress& on_progress) {
  const int requests = static_cast<int>(batch.requests.size());
  BatchState state{.batch = batch,
                   .source = {batch.requests, streams_},
                   .records = std::vector<Record>(requests)};
  // A closed loop sends its first wave in one burst, which leaves no time to write them.
  for (const std::size_t index : state.source.first_wave()) {
    state.ready_bodies.resize(index + 1);
    state.ready_bodies[index] = batch.body_of(index);
  }

  Measurement measurement{.planned_requests = requests,
                          .streams = streams_,
                          .start_unix = unix_seconds(),
                          .client = {.threads = static_cast<int>(threads_.size())}};
  const int earlier_continuations = times_continued();
  state.origin = monotonic_seconds();

  const auto supervise = [&] {
    double done = state.finished;
    for (const auto& thread : threads_) {
      done += thread->partly_done();
    }
    const Progress progress{requests, state.finished, state.failed, std::min(1.0, done / requests)};
    if (interrupted()) {
      state.abandon("it was interrupted");
    } else if (deadlines_.total && monotonic_seconds() - state.origin > *deadlines_.total) {
      state.abandon(fmt::format("it did not end within {:g} s", *deadlines_.total));
    } else if (on_progress && !on_progress(progress)) {
      state.abandon("it was stopped");
    }
  };
  std::vector<std::future<ClientEffort>> efforts;
  try {
    for (const auto& thread : threads_) {
      efforts.push_back(
          std::async(std::launch::async, &ClientThread::run, &*thread, std::ref(state)));
    }
    for (std::future<ClientEffort>& effort : efforts) {
      while (effort.wait_for(progress_interval) != std::future_status::ready) {
        supervise();
      }
      add_effort(measurement.client, effort.get());
    }
  } catch (...) {
    state.abandon("the client failed");  // The futures wait for their threads.
    throw;
  }

  measurement.client.was_stopped = times_continued() > earlier_continuations;
  measurement.records = std::move(state.records);
  // A request that was never sent has no end.
  std::erase_if(measurement.records, [](const Record& record) { return record.ended == 0; });
  if (state.abandoned || std::ssize(measurement.records) < requests) {
    measurement.cut_short = state.cut_short;
  }
  measurement.peak_in_flight = state.peak_in_flight;
  measurement.ramp_seconds = state.peak_time;
  for (const Record& record : measurement.records) {
    measurement.seconds = std::max(measurement.seconds, record.ended);
  }
  return measurement;
}

}  // namespace infersweep::load
