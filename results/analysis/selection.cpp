#include "analysis/selection.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "git/git.hpp"

namespace infersweep::analysis {
namespace {

using results::Run;
using Runs = std::vector<Run>;

constexpr std::size_t shortest_abbreviation = 4;

/// Newest first.
Runs runs_where(const results::Store& store, const std::function<bool(const Run&)>& accept) {
  Runs runs = store.runs();
  std::erase_if(runs, std::not_fn(accept));
  std::ranges::reverse(runs);
  return runs;
}

Runs runs_of_branch(const results::Store& store, const std::string& branch) {
  return runs_where(store, [&](const Run& run) { return !branch.empty() && run.branch == branch; });
}

/// Either may be abbreviated.
bool is_same_commit(const std::string& one, const std::string& other) {
  const std::size_t shared = std::min(one.size(), other.size());
  return (shared >= shortest_abbreviation || (one == other && shared > 0)) &&
         to_lower(one.substr(0, shared)) == to_lower(other.substr(0, shared));
}

Runs runs_of_commit(const results::Store& store, const std::string& commit) {
  Runs runs =
      runs_where(store, [&](const Run& run) { return !commit.empty() && run.commit == commit; });
  if (runs.empty()) {
    runs = runs_where(store, [&](const Run& run) { return is_same_commit(run.commit, commit); });
  }
  for (const Run& run : runs) {
    if (!is_same_commit(run.commit, runs.front().commit)) {
      fail("'{}' is the start of both {} and {}", printable(commit), printable(run.commit),
           printable(runs.front().commit));
    }
  }
  return runs;
}

void remove_runs(Runs& runs, const Runs& unwanted) {
  std::erase_if(runs, [&](const Run& run) {
    return std::ranges::find(unwanted, run.id, &Run::id) != unwanted.end();
  });
}

/// By hash, from 0 for the newest.
using Places = std::map<std::string, std::size_t>;

Places places_of(const std::vector<std::string>& ancestry) {
  Places places;
  for (const std::string& hash : ancestry) {
    places.emplace(hash, places.size());
  }
  return places;
}

/// Returns the runs whose commits have a place, in that order.
Runs in_ancestry(const Runs& runs, const Places& places) {
  std::multimap<std::size_t, const Run*> placed;
  for (const Run& run : runs) {
    const auto found = places.lower_bound(to_lower(run.commit));
    if (found != places.end() && is_same_commit(found->first, run.commit)) {
      placed.emplace(found->second, &run);
    }
  }
  Runs ordered;
  for (const auto& [place, run] : placed) {
    ordered.push_back(*run);
  }
  return ordered;
}

Runs no_later_than(Runs runs, const Run& last) {
  std::erase_if(runs, [&](const Run& run) {
    return std::tie(run.started_at, run.id) > std::tie(last.started_at, last.id);
  });
  return runs;
}

bool any_has_commit(const Runs& runs) {
  return std::ranges::any_of(runs, [](const Run& run) { return !run.commit.empty(); });
}

void keep_up_to_merge_base(Selection& base, const Run& head,
                           const std::filesystem::path& repository) {
  const Places ancestry = places_of(git::ancestry_of(repository, {head.commit}));
  if (ancestry.empty() || !any_has_commit(base.runs)) {
    const Runs earlier = no_later_than(base.runs, head);
    base.notes.push_back(fmt::format(
        "The merge base is not known, so '{}' means its newest samples{}. That needs a --commit on "
        "the runs, and their git repository.",
        base.name, earlier.empty() ? "" : " from before the head run"));
    base.runs = earlier.empty() ? base.runs : earlier;
    return;
  }
  base.runs = in_ancestry(base.runs, ancestry);
  if (base.runs.empty()) {
    fail(
        "no run of the branch '{}' is at or before its merge base with {}; in a shallow clone, "
        "run `git fetch --unshallow`",
        printable(base.name), printable(head.commit));
  }
  base.notes.push_back(fmt::format("'{}' means its newest valid samples at or before {}.",
                                   base.name, base.runs.front().commit.substr(0, 12)));
}

}  // namespace

Runs in_commit_order(Runs runs, const std::filesystem::path& repository) {
  std::map<std::string, Runs> branches;
  std::vector<std::string> commits;
  for (const Run& run : runs) {
    if (!run.branch.empty() && !run.commit.empty()) {
      branches[run.branch].push_back(run);
      commits.push_back(run.commit);
    }
  }
  const Places places = places_of(commits.size() > 1 ? git::ancestry_of(repository, commits)
                                                     : std::vector<std::string>());
  for (const auto& [branch, by_time] : branches) {
    const Runs ordered = in_ancestry(by_time, places);
    // The runs that git can place trade their positions among themselves.
    const auto ids = to_set(ordered, &Run::id);
    auto next = ordered.begin();
    for (Run& run : runs) {
      if (ids.contains(run.id)) {
        run = *next++;
      }
    }
  }
  return runs;
}

Selection select(const results::Store& store, const std::string& name,
                 const std::filesystem::path& repository) {
  if (const std::optional<Run> run = store.find_run(name)) {
    return {name, Selection::Kind::run, {*run}};
  }
  if (Runs runs = runs_of_branch(store, name); !runs.empty()) {
    return {name, Selection::Kind::branch, in_commit_order(std::move(runs), repository)};
  }
  Runs runs = runs_of_commit(store, name);
  if (runs.empty()) {
    runs = runs_of_commit(store, git::resolve_commit(repository, name).value_or(""));
  }
  if (!runs.empty()) {
    return {name, Selection::Kind::commit, std::move(runs)};
  }
  try {
    return {name, Selection::Kind::run, {store.run(name)}};
  } catch (const Error& error) {
    fail("{}\nNor is any run of a branch or commit of that name.", error.what());
  }
}

Selection select_base(const results::Store& store, const std::string& name, const Selection& head,
                      const std::filesystem::path& repository) {
  Selection base = select(store, name, repository);
  if (base.kind == Selection::Kind::run) {
    return base;
  }
  remove_runs(base.runs, head.runs);
  if (base.runs.empty()) {
    fail("'{}' has no run but those of '{}' itself", printable(name), printable(head.name));
  }
  if (base.kind == Selection::Kind::branch) {
    keep_up_to_merge_base(base, head.runs.front(), repository);
  }
  return base;
}

Runs history_of(const results::Store& store, const Selection& base, const Selection& head,
                const std::filesystem::path& repository) {
  if (base.kind == Selection::Kind::branch) {
    return base.runs;
  }
  const Run& last = base.runs.front();
  Runs runs = runs_of_branch(store, last.branch);
  remove_runs(runs, head.runs);
  const Places ancestry = places_of(git::ancestry_of(repository, {last.commit}));
  return ancestry.empty() ? no_later_than(runs, last) : in_ancestry(runs, ancestry);
}

}  // namespace infersweep::analysis
