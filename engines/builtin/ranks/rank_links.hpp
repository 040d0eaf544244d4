#pragma once

#include <condition_variable>
#include <mutex>

#include "link/listener.hpp"
#include "ranks/launcher.hpp"
#include "ranks/protocol.hpp"

namespace infersweep::ranks {

/// Starts a model's ranks, and keeps a front's links to them. If one dies or freezes, all are
/// closed. That ends the other ranks, also within a collective, and every call then throws an Error
/// with the cause.
class RankLinks {
 public:
  explicit RankLinks(Layout layout);
  RankLinks(const RankLinks&) = delete;
  RankLinks& operator=(const RankLinks&) = delete;
  ~RankLinks();

  /// Returns "" if the ranks use MPI.
  [[nodiscard]] const std::string& group_id() const { return group_id_; }

  /// Sends each of `ranks` its request, and then takes each one's answer. Any thread may call it.
  void ask(std::span<const int> ranks, const std::function<link::Writer(int rank)>& request,
           const std::function<void(int rank, link::Reader& answer)>& take);

  /// Waits up to `seconds`. Returns the cause of a loss, or "". Any thread may call it.
  std::string wait_for_loss(double seconds);

  /// Returns whether the loss is that of a process which stopped answering. Any thread may call it.
  bool is_frozen();

 private:
  using Links = std::vector<std::shared_ptr<link::Link>>;

  void admit(std::shared_ptr<link::Link> link);
  void wait_for(const Links& links, const char* what);
  void start_heartbeats();
  void watch();
  void tell_followers();

  /// The first cause stays.
  void lose(const std::string& cause, bool is_frozen = false);
  void close_ranks();
  [[nodiscard]] std::string describe_loss(int rank, const std::string& last_words) const;

  Layout layout_;
  std::mutex call_mutex_;  ///< Whoever reads from the ranks holds it.

  /// It guards the members from here to `is_stopping_`, but the links only until all are there.
  std::mutex mutex_;
  std::condition_variable changed_;
  Links ranks_;
  Links followers_;                       ///< These start with node 1.
  Links heartbeat_links_;                 ///< The ranks' links come first, then the followers'.
  std::vector<std::string> whereabouts_;  ///< Each names the process and host of one such link.
  std::vector<std::string> hosts_;
  std::string group_id_;
  int first_lost_ = -1;
  std::string loss_;
  bool is_frozen_ = false;
  bool is_stopping_ = false;

  std::optional<Launcher> launcher_;
  std::list<link::Heartbeat> heartbeats_;
  std::thread watcher_;
};

}  // namespace infersweep::ranks
