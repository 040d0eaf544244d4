#include "traces/chains.hpp"

#include <map>
#include <optional>
#include <unordered_set>

#include "core/error.hpp"

namespace infersweep::traces {
namespace {

/// Each request is held against every chain, so the work grows with the square of this.
constexpr std::size_t most_chains = 10'000;

constexpr int longest_title_tokens = 64;

/// A fork that comes after so many seconds, and shares under half of the blocks, is new work.
constexpr double longest_compaction_gap = 3600;

bool opens_with_preamble(std::span<const RecordedRequest> requests) {
  const RecordedRequest& first = requests.front();
  if (requests.size() < 2 || first.blocks.empty()) {
    return false;
  }
  const std::unordered_set<BlockId> own(first.blocks.begin(), first.blocks.end());
  return std::ranges::none_of(requests.subspan(1), [&](const RecordedRequest& other) {
    return common_blocks(first.blocks, other.blocks) > 0 ||
           (first.output_tokens > longest_title_tokens &&
            std::ranges::any_of(other.blocks, [&](BlockId id) { return own.contains(id); }));
  });
}

bool may_follow(const RecordedRequest& earlier, const RecordedRequest& later) {
  return earlier.model == later.model && earlier.end() <= later.start + time_tolerance;
}

class ChainFinder {
 public:
  void add(const RecordedRequest& request) {
    if (request.blocks.empty() || branches_.front().tail == nullptr) {
      append(0, request);
    } else if (const std::optional<std::size_t> extended = find_extended(request)) {
      append(*extended, request);
    } else {
      fork(request);
    }
  }

  /// An agent that compacts its context forks from its own last request, and never comes back.
  void join_compactions() {
    while (!forks_.empty()) {
      const auto node = forks_.extract(forks_.begin());
      const Forks& forks = node.mapped();
      if (branches_[forks.parent].tail == forks.tail) {
        continue_parent(forks);
      }
    }
  }

  Chains take() {
    Chains chains{.main = std::move(branches_.front().requests)};
    for (Branch& branch : std::span(branches_).subspan(1)) {
      if (!branch.requests.empty()) {
        chains.others.push_back(std::move(branch.requests));
      }
    }
    return chains;
  }

 private:
  struct Branch {
    Chain requests;                         ///< It is empty once it has been joined to another.
    const RecordedRequest* tail = nullptr;  ///< It is the last request that has blocks.
  };

  /// These branches began while `tail` was the last request of the branch `parent`.
  struct Forks {
    const RecordedRequest* tail = nullptr;
    std::size_t parent = 0;
    std::vector<std::size_t> children;
  };

  void append(std::size_t branch, const RecordedRequest& request) {
    branches_[branch].requests.push_back(&request);
    if (!request.blocks.empty()) {
      branches_[branch].tail = &request;
    }
  }

  [[nodiscard]] std::optional<std::size_t> find_extended(const RecordedRequest& request) const {
    std::optional<std::size_t> found;
    std::size_t longest = 0;
    for (std::size_t index = 0; index < branches_.size(); ++index) {
      const RecordedRequest& tail = *branches_[index].tail;
      const std::size_t size = tail.blocks.size();
      if (size > longest && size <= request.blocks.size() &&
          tail.blocks.back() == request.blocks[size - 1] && may_follow(tail, request) &&
          common_blocks(tail.blocks, request.blocks) == size) {
        found = index;
        longest = size;
      }
    }
    return found;
  }

  void note_fork(std::size_t parent, std::size_t child) {
    const RecordedRequest* tail = branches_[parent].tail;
    Forks& forks = forks_[tail->place];
    forks.tail = tail;
    forks.parent = parent;
    forks.children.push_back(child);
  }

  void fork(const RecordedRequest& request) {
    if (branches_.size() == most_chains) {
      fail("requests hold more than {} separate conversations, which is the limit", most_chains);
    }
    std::size_t parent = 0;
    std::pair<std::size_t, std::size_t> best;  // They are the common blocks, and the tail's.
    for (std::size_t index = 0; index < branches_.size(); ++index) {
      const std::vector<BlockId>& tail = branches_[index].tail->blocks;
      if (const std::pair match(common_blocks(tail, request.blocks), tail.size()); match > best) {
        parent = index;
        best = match;
      }
    }
    if (best.first > 0) {
      note_fork(parent, branches_.size());
    }
    branches_.push_back({{&request}, &request});
  }

  /// Returns the deepest fork that can be a compaction, and the earliest of equals.
  [[nodiscard]] std::optional<std::size_t> find_compaction(const Forks& forks) const {
    const RecordedRequest& tail = *forks.tail;
    std::optional<std::size_t> found;
    std::size_t deepest = 0;
    for (const std::size_t child : forks.children) {
      const RecordedRequest& first = *branches_[child].requests.front();
      const std::size_t depth = common_blocks(tail.blocks, first.blocks);
      const bool is_new_work =
          first.start - tail.end() > longest_compaction_gap && 2 * depth < tail.blocks.size();
      if (may_follow(tail, first) && !is_new_work &&
          (depth > deepest || (depth == deepest && child < found))) {
        found = child;
        deepest = depth;
      }
    }
    return found;
  }

  void continue_parent(const Forks& forks) {
    const std::optional<std::size_t> heir = find_compaction(forks);
    if (!heir) {
      return;
    }
    for (const RecordedRequest* request : std::exchange(branches_[*heir].requests, {})) {
      append(forks.parent, *request);
    }
    const RecordedRequest* tail = std::exchange(branches_[*heir].tail, nullptr);
    if (const auto inherited = forks_.find(tail->place); inherited != forks_.end()) {
      inherited->second.parent = forks.parent;
    }
    // The other forks may be later compactions of the same agent.
    for (const std::size_t child : forks.children) {
      if (child != heir &&
          common_blocks(tail->blocks, branches_[child].requests.front()->blocks) > 0) {
        note_fork(forks.parent, child);
      }
    }
  }

  std::vector<Branch> branches_{1};     ///< The first is the main one.
  std::map<std::size_t, Forks> forks_;  ///< The keys are the places of the tails.
};

}  // namespace

Chains split_into_chains(std::span<const RecordedRequest> requests) {
  const bool has_preamble = opens_with_preamble(requests);
  ChainFinder finder;
  for (const RecordedRequest& request : requests.subspan(has_preamble ? 1 : 0)) {
    finder.add(request);
  }
  finder.join_compactions();
  Chains chains = finder.take();
  chains.preamble = has_preamble ? &requests.front() : nullptr;
  return chains;
}

}  // namespace infersweep::traces
