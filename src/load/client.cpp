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

void add_effort(ClientEffort& total, const ClientEffort& one) {
  total.cpu_seconds += one.cpu_seconds;
  total.busy_share = std::max(total.busy_share, one.busy_share);
  total.longest_absence = std::max(total.longest_absence, one.longest_absence);
  total.longest_turn = std::max(total.longest_turn, one.longest_turn);
}

}  // namespace

std::string Progress::describe() const {
  return fmt::format("{}{}",
                     requests > 0 ? fmt::format("{}/{}", finished, requests)
                                  : fmt::format("{:.0f}%, {} done", 100 * fraction, finished),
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

/// Half of the cores stay free for the kernel's share of the work, or for a server.
int usual_threads(int streams) {
  return std::clamp(divide_up(streams, streams_per_thread), 1, std::max(1, usable_cpus() / 2));
}

Client::Client(const Server& server, const Deadlines& deadlines, int streams,
               std::optional<int> threads)
    : deadlines_(deadlines), streams_(streams) {
  check_connection_limit(streams);
  reserve_open_files(static_cast<int>(descriptors_for(streams)));
  const int count = std::min(threads.value_or(usual_threads(streams)), streams);
  for (int number = 0; number < count; ++number) {
    threads_.push_back(
        std::make_unique<ClientThread>(server, deadlines, (streams + number) / count));
  }
}

Client::~Client() = default;

Measurement Client::send(const RequestBatch& batch, const OnProgress& on_progress) {
  BatchSource source(batch, streams_);
  return send(source, on_progress);
}

Measurement Client::send(RequestSource& source, const OnProgress& on_progress) {
  BatchState state{.source = source, .outline = source.outline()};
  const int requests = state.outline.requests;
  Measurement measurement{.streams = streams_,
                          .start_unix = unix_seconds(),
                          .client = {.threads = static_cast<int>(threads_.size())}};
  const int earlier_continuations = times_continued();
  state.origin = monotonic_seconds();

  const auto supervise = [&] {
    double done = state.finished;
    for (const auto& thread : threads_) {
      done += thread->partly_done();
    }
    const double elapsed = monotonic_seconds() - state.origin;
    const double fraction =
        state.outline.seconds > 0 ? elapsed / state.outline.seconds : done / std::max(requests, 1);
    const Progress progress{requests, state.finished, state.failed, done, std::min(1.0, fraction)};
    if (interrupted()) {
      state.abandon("it was interrupted");
    } else if (deadlines_.total && elapsed > *deadlines_.total) {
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
  measurement.records = source.take_records();
  measurement.planned_requests = std::max(requests, static_cast<int>(measurement.records.size()));
  if (state.abandoned || source.has_more(monotonic_seconds() - state.origin)) {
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
