#include "ranks/rank_links.hpp"

#include <algorithm>

#include "core/utf8.hpp"
#include "platform/clock.hpp"

namespace infersweep::ranks {
namespace {

constexpr std::chrono::milliseconds poll_interval(20);
constexpr double hello_seconds = 60;

bool is_closed(const std::shared_ptr<link::Link>& link) {
  return link && link->connection().is_closed();
}

}  // namespace

RankLinks::RankLinks(Layout layout)
    : layout_(std::move(layout)),
      ranks_(layout_.ranks),
      followers_(layout_.nodes - 1),
      heartbeat_links_(ranks_.size() + followers_.size()),
      whereabouts_(heartbeat_links_.size()),
      hosts_(layout_.nodes, node_name()) {
  const auto [host, port] =
      split_address(layout_.address.empty() ? "127.0.0.1:0" : layout_.address);
  // It lasts only until everybody is here.
  link::Listener listener(host, port, layout_.token);
  if (port == 0) {
    layout_.address = fmt::format("{}:{}", host, listener.port());
  }
  listener.start([this](std::shared_ptr<link::Link> link) { admit(std::move(link)); });
  try {
    wait_for(followers_, "the other nodes");
    launcher_.emplace(layout_, 0, hosts_);
    wait_for(ranks_, "the ranks");
    wait_for(heartbeat_links_, "the heartbeats");
  } catch (const Error&) {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    close_ranks();
    throw;
  }
  listener.finish();
  start_heartbeats();
  watcher_ = std::thread([this] { watch(); });
}

RankLinks::~RankLinks() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  watcher_.join();
  heartbeats_.clear();
  close_ranks();
  launcher_.reset();
  tell_followers();
}

void RankLinks::start_heartbeats() {
  for (int member = 0; member < std::ssize(heartbeat_links_); ++member) {
    const std::string name =
        fmt::format("{} {} ({})", member < layout_.ranks ? "rank" : "node",
                    member < layout_.ranks ? member : member - layout_.ranks + 1,
                    printable(whereabouts_[member]));
    heartbeats_.emplace_back(heartbeat_links_[member], layout_.heartbeat_seconds,
                             [this, name](const std::string& trouble) {
                               lose(fmt::format("{} {}", name, trouble), /*is_frozen=*/true);
                             });
  }
}

void RankLinks::tell_followers() {
  for (const auto& follower : followers_) {
    try {
      follower->send(link::Writer(loss_.empty() ? Kind::done : Kind::failed).put_list(loss_));
      follower->connection().close();
    } catch (const Error&) {
      continue;  // It has gone before us.
    }
  }
}

void RankLinks::admit(std::shared_ptr<link::Link> link) {
  link::Reader hello = link->receive(monotonic_seconds() + hello_seconds);
  const auto kind = hello.get<Kind>();
  const std::scoped_lock lock(mutex_);
  link::require(!is_stopping_, "time");
  if (kind == Kind::node_hello) {
    const int node = hello.get_in(1, layout_.nodes, "node");
    link::require(!followers_[node - 1], "node");
    hosts_[node] = hello.get_text();
    followers_[node - 1] = std::move(link);
  } else if (kind == Kind::heartbeat_hello) {
    const int member = hello.get_in(0, static_cast<int>(heartbeat_links_.size()), "member");
    link::require(!heartbeat_links_[member], "member");
    whereabouts_[member] = hello.get_text();
    heartbeat_links_[member] = std::move(link);
  } else {
    const int rank = hello.get_in(0, layout_.ranks, "rank");
    link::require(kind == Kind::rank_hello && !ranks_[rank], "rank");
    group_id_ += hello.get_text();
    ranks_[rank] = std::move(link);
  }
  changed_.notify_all();
}

void RankLinks::wait_for(const Links& links, const char* what) {
  const double deadline = monotonic_seconds() + meeting_seconds;
  std::unique_lock lock(mutex_);
  while (std::ranges::count(links, nullptr) > 0) {
    if (const std::string ended = launcher_ ? launcher_->find_ended() : ""; !ended.empty()) {
      fail("{} before all ranks had started", ended);
    }
    if (std::ranges::any_of(followers_, is_closed)) {
      fail("another node's process ended before all ranks had started");
    }
    if (monotonic_seconds() > deadline) {
      fail("{} of {} did not call {} within {} s", std::ranges::count(links, nullptr), what,
           layout_.address, meeting_seconds);
    }
    changed_.wait_for(lock, poll_interval);
  }
}

void RankLinks::close_ranks() {
  for (const auto& rank : ranks_) {
    if (rank) {
      rank->connection().close();
    }
  }
}

std::string RankLinks::describe_loss(int rank, const std::string& last_words) const {
  const std::string host =
      layout_.nodes > 1 && !layout_.uses_mpi ? " on " + hosts_[rank / layout_.node_ranks()] : "";
  if (last_words.empty()) {
    return fmt::format("rank {}{} has died", rank, printable(host));
  }
  return fmt::format("rank {}{} failed: {}", rank, printable(host), printable(last_words, 1000));
}

void RankLinks::lose(const std::string& cause, bool is_frozen) {
  const std::scoped_lock lock(mutex_);
  if (loss_.empty()) {
    loss_ = cause;
    is_frozen_ = is_frozen;
  }
  close_ranks();
  changed_.notify_all();
}

/// A call may be waiting for a rank that waits for the lost one, so somebody else has to look.
void RankLinks::watch() {
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, poll_interval, [&] { return is_stopping_ || !loss_.empty(); })) {
    if (const auto lost = std::ranges::find_if(ranks_, is_closed); lost != ranks_.end()) {
      first_lost_ = static_cast<int>(lost - ranks_.begin());
      close_ranks();
      lock.unlock();
      const std::scoped_lock call(call_mutex_);
      lose(describe_loss(first_lost_, last_words_on(**lost)));
      return;
    }
    if (const auto lost = std::ranges::find_if(followers_, is_closed); lost != followers_.end()) {
      const std::string host = printable(hosts_[lost - followers_.begin() + 1]);
      lock.unlock();
      lose(fmt::format("the process on {} has died", host));
      return;
    }
  }
  if (is_frozen_) {
    // The front stays to answer /health, but a frozen rank must not keep its device meanwhile.
    lock.unlock();
    tell_followers();
    launcher_.reset();
  }
}

bool RankLinks::is_frozen() {
  const std::scoped_lock lock(mutex_);
  return is_frozen_;
}

std::string RankLinks::wait_for_loss(double seconds) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return !loss_.empty(); });
  return loss_;
}

void RankLinks::ask(std::span<const int> ranks,
                    const std::function<link::Writer(int rank)>& request,
                    const std::function<void(int rank, link::Reader& answer)>& take) {
  const std::scoped_lock call(call_mutex_);
  int current = 0;
  std::string last_words;
  try {
    for (const int rank : ranks) {
      ranks_[current = rank]->send(request(rank));
    }
    for (const int rank : ranks) {
      link::Reader answer = ranks_[current = rank]->receive();
      const auto kind = answer.get<Kind>();
      last_words = kind == Kind::failed ? answer.get_text() : "";
      link::require(kind == Kind::done, "kind");
      take(rank, answer);
    }
    return;
  } catch (const Error& error) {
    if (last_words.empty() && !is_closed(ranks_[current])) {
      last_words = error.what();
    }
  }
  if (last_words.empty()) {
    std::unique_lock lock(mutex_);
    current = first_lost_ >= 0 ? first_lost_ : current;
    lock.unlock();
    last_words = last_words_on(*ranks_[current]);
  }
  lose(describe_loss(current, last_words));
  throw Error(wait_for_loss(0));
}

}  // namespace infersweep::ranks
