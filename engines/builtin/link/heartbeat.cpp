#include "link/heartbeat.hpp"

#include <algorithm>
#include <future>

#include "core/utf8.hpp"

namespace infersweep::link {
namespace {

enum class Beat : std::int32_t { question, answer };

constexpr double longest_interval_seconds = 1;
constexpr int slices_per_timeout = 20;

}  // namespace

Heartbeat::Heartbeat(std::shared_ptr<Link> link, double timeout_seconds, OnTrouble on_trouble)
    : link_(std::move(link)),
      timeout_seconds_(timeout_seconds),
      on_trouble_(std::move(on_trouble)),
      thread_([this] { run(); }) {}

Heartbeat::~Heartbeat() {
  link_->connection().close();
  thread_.join();
}

void Heartbeat::run() const {
  const double interval = std::min(longest_interval_seconds, timeout_seconds_ / 10);
  try {
    do {
      if (const std::string trouble = ask(); !trouble.empty()) {
        on_trouble_(trouble);
        return;
      }
    } while (!link_->connection().is_closed(interval));
  } catch (const Error&) {
    return;  // The process has ended, which its other link shows with a better cause.
  }
}

std::string Heartbeat::ask() const {
  link_->send(Writer(Beat::question));
  std::future<Reader> arrival = std::async(std::launch::async, [this] { return link_->receive(); });
  // Slices are counted in place of the clock, so a pause of the whole job costs only one of them.
  const std::chrono::duration<double> slice(timeout_seconds_ / slices_per_timeout);
  for (int waited = 1; arrival.wait_for(slice) != std::future_status::ready; ++waited) {
    if (waited == slices_per_timeout) {
      link_->connection().close();
      return fmt::format("is frozen: it has not answered for {:g} s", timeout_seconds_);
    }
  }
  Reader answer = arrival.get();
  require(answer.get<Beat>() == Beat::answer, "kind");
  const std::string failure = answer.get_text();
  return failure.empty() ? "" : "reports that " + printable(failure, 1000);
}

void answer_heartbeats(const Link& link, const std::function<std::string()>& failure) {
  try {
    while (link.receive().get<Beat>() == Beat::question) {
      link.send(Writer(Beat::answer).put_list(failure ? failure() : std::string()));
    }
  } catch (const Error&) {
    return;
  }
}

}  // namespace infersweep::link
