#include "ci/planning.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include <nlohmann/json.hpp>

#include "ci/checkout.hpp"
#include "ci/data_branch.hpp"
#include "ci/sharding.hpp"
#include "controller/progress.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "git/git.hpp"
#include "matrix/changelog_rows.hpp"
#include "matrix/expand.hpp"
#include "planning/idle_settings.hpp"
#include "planning/job_hashes.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::ci {
namespace {

/// The concurrencies of one of the head's curves.
struct Curve {
  std::set<int> shared;
  std::set<int> new_workloads;  ///< The base's launch is measured under these for the first time.
  std::set<int> all;
  int highest_replaced = 0;  ///< It is the highest of the base's that the new workloads replace.

  [[nodiscard]] bool keeps(int concurrency) const {
    const std::set<int>& paired = shared.empty() ? new_workloads : shared;
    if (paired.empty()) {
      return concurrency == *all.begin();
    }
    const bool stands_in = highest_replaced > *paired.rbegin() && concurrency > *paired.rbegin() &&
                           concurrency == *new_workloads.rbegin();
    return concurrency == *paired.begin() || concurrency == *paired.rbegin() || stands_in;
  }
};

/// Keeps, of each curve, the lowest and the highest concurrency that both sides have, since a
/// change may cost latency alone, or throughput only under load. The head's highest stays too if it
/// replaces a higher one of the base's. A curve that the base lacks keeps its lowest. `points` are
/// the head's, by id.
void trim_curves(std::vector<Job>& jobs, const std::map<std::string, PointPair>& points) {
  std::map<std::uint64_t, Curve> curves;
  for (const Job& job : jobs) {
    const PointPair& point = points.at(job_key_of(job).id());
    Curve& curve = curves[sweep::curve_key_of(job)];
    curve.all.insert(job.concurrency);
    if (point.has_new_workload()) {
      curve.new_workloads.insert(job.concurrency);
      curve.highest_replaced =
          std::max(curve.highest_replaced, point.base_source.point.concurrency);
    } else if (!point.base.config_key.empty()) {
      curve.shared.insert(job.concurrency);
    }
  }
  std::erase_if(jobs, [&](const Job& job) {
    return !curves.at(sweep::curve_key_of(job)).keeps(job.concurrency);
  });
}

std::string bucket_of(const Job& job) {
  const std::string nodes = job.roles ? "multi-node-" : "single-node-";
  if (job.run_eval) {
    return job.roles ? "multi-node-eval" : "eval";
  }
  const std::string lengths = job.scenario.tag();
  return is_among(lengths, {"1k1k", "8k1k"}) ? nodes + lengths : "other-lengths";
}

std::uint64_t launch_key_of(const Job& job, const Checkout& head) {
  try {
    if (const std::uint64_t key =
            sweep::server_key_of(sweep::plan_job(job, head.recipes, head.site))) {
      return key;
    }
  } catch (const recipes::RecipeError&) {
    throw;
  } catch (const Error&) {
    return sweep::curve_key_of(job);  // Its runner's site file may have a launcher for it.
  }
  return sweep::curve_key_of(job);
}

/// The lowest concurrency on one node, of the usual lengths if there is any.
void choose_canary(const std::vector<Job>& jobs, std::vector<Candidate>& candidates) {
  const auto rank_of = [](const Job& job) {
    const std::string bucket = bucket_of(job);
    return std::tuple(job.roles || job.run_eval, bucket == "other-lengths", job.concurrency,
                      bucket);
  };
  const auto first = std::ranges::min_element(jobs, {}, rank_of);
  if (first != jobs.end() && !std::get<0>(rank_of(*first))) {
    candidates.at(first - jobs.begin()).bucket = "canary";
  }
}

class Planner {
 public:
  Planner(const Settings& settings, const Trigger& trigger)
      : settings_(settings),
        trigger_(trigger),
        mode_(mode_of(trigger)),
        head_(Checkout::of_head(settings)),
        merge_base_(git::merge_base(".", trigger.base_ref, "HEAD")) {
    const double now = unix_seconds();
    plan_ = {.started_at = format_utc(now),
             .branch = trigger.branch,
             .head_commit = git::require_commit(".", "HEAD"),
             .fail_fast = mode_.fail_fast,
             .metadata = "{}"};
    plan_.name = format_utc(now, "%Y%m%d-%H%M%S-") + plan_.head_commit.substr(0, 12);
  }

  Plan for_config(const std::string& key) {
    points_ = pair_launches(head_.launches(), {}).points;
    add_shards({.throughput = matrix::select_rows(head_.inputs.configs, head_.inputs.runners,
                                                  {.config_keys = {key}})});
    return std::move(plan_);
  }

  Plan for_changelog(const WorkFolder& folder) {
    const matrix::Changelog changelog =
        matrix::read_changelog(settings_.changelog, merge_base_, {});
    plan_.metadata = to_text(
        matrix::changelog_metadata(changelog, head_.inputs, merge_base_, plan_.head_commit));
    const TemporaryFolder scratch;
    const matrix::ChangedRows rows = matrix::rows_of_changelog(
        changelog, head_.inputs, mode_.options,
        [&] { return Checkout::of_base(settings_, merge_base_, scratch / "base").inputs; });
    const bool is_push = trigger_.kind == Trigger::Kind::push;
    Pairing pairing = pair_launches(
        head_.launches(), is_push ? std::vector<Launch>() : launches_of_base(scratch / "base"));
    points_ = std::move(pairing.points);
    const bool asks_to_skip =
        !is_push && contains(git::run(".", {"log", "-1", "--format=%B"}), "[skip-sweep]");
    bool is_skipped = false;
    if (changelog.entries.empty()) {
      plan_.notes.push_back(fmt::format("{} has no new entry.", settings_.changelog.string()));
    } else if (!mode_.why_not.empty()) {
      plan_.reasons_to_hold.push_back("Nothing is measured, since " + mode_.why_not + ".");
    } else if (asks_to_skip) {
      plan_.notes.emplace_back("Nothing is measured, since the commit says [skip-sweep].");
      is_skipped = true;
    } else {
      add_shards(rows);
      count_dropped(rows, pairing);
    }
    for (const matrix::Row& row : is_skipped ? std::vector<matrix::Row>() : rows.throughput) {
      pairing.changed_configs.erase(row.config->setup.config_key);
    }
    plan_.unlisted.assign(pairing.changed_configs.begin(), pairing.changed_configs.end());
    if (!plan_.unlisted.empty() && !asks_to_skip && !settings_.allows_unlisted) {
      plan_.reasons_to_hold.push_back(
          fmt::format("No changelog entry measures {} whose launch has changed. Add one, or put "
                      "[skip-sweep] into the commit's message.",
                      count_of(plan_.unlisted.size(), "config")));
    }
    if (!plan_.base_commit.empty() && std::ranges::count(plan_.shards, "", &Shard::hosted_on) > 0) {
      choose_baselines(
          DataBranch(settings_.data_branch).import_up_to(merge_base_, folder.baseline()), pairing);
    }
    return std::move(plan_);
  }

 private:
  std::vector<Job> runnable_jobs(const matrix::ChangedRows& rows) {
    std::vector<std::string> skipped;
    std::vector<Job> jobs = head_.jobs_of(rows.throughput, skipped);
    sweep::refuse_idle_settings(jobs, head_.inputs, head_.recipes, head_.site);
    const std::size_t untrimmed = jobs.size();
    if (mode_.trims) {
      trim_curves(jobs, points_);
    }
    plan_.unmeasured.trimmed = untrimmed - jobs.size();
    plan_.unmeasured.skipped = matrix::to_jobs(rows.throughput).unsupported.size();
    std::ranges::copy_if(head_.jobs_of(rows.evals, skipped), std::back_inserter(jobs),
                         &Job::takes_eval);
    if (!skipped.empty()) {
      plan_.notes.push_back(fmt::format("Left out: {}, the first at {}.",
                                        count_of(skipped.size(), "row"), skipped.front()));
    }
    const auto needs_approval = [&](const Job& job) {
      return !trigger_.lacking_approval.empty() && !settings_.hosted.contains(job.setup.runner);
    };
    if (const std::size_t held = std::erase_if(jobs, needs_approval); held > 0) {
      plan_.reasons_to_hold.push_back(
          fmt::format("Not measured: {} for self-hosted runners. A maintainer who has read this "
                      "commit of a fork "
                      "can allow that with the label {}",
                      count_of(held, "point"), trigger_.lacking_approval));
    }
    return jobs;
  }

  /// The runners file lists a label's self-hosted runners. Otherwise only one is sure to exist.
  [[nodiscard]] std::size_t runners_of(const std::string& label) const {
    return settings_.hosted.contains(label)
               ? 0
               : std::max<std::size_t>(head_.inputs.runners.nodes_of(label, "").size(), 1);
  }

  void add_shards(const matrix::ChangedRows& rows) {
    const std::vector<Job> jobs = runnable_jobs(rows);
    if (jobs.empty() && plan_.reasons_to_hold.empty()) {
      plan_.notes.emplace_back("The entries select nothing that can be measured.");
    }
    auto candidates = to_vector(jobs, [&](const Job& job) {
      return Candidate{points_.at(job_key_of(job).id()),
                       bucket_of(job),
                       job.setup.runner,
                       job.title(),
                       launch_key_of(job, head_),
                       sweep::relative_cost(job),
                       runners_of(job.setup.runner)};
    });
    const std::size_t replacing = std::ranges::count_if(candidates, [](const Candidate& candidate) {
      return !candidate.bucket.ends_with("eval") && candidate.point.replaces_another_launch();
    });
    if (replacing > 0) {
      plan_.notes.push_back(
          fmt::format("For {}, the base has another topology, precision or framework, and the same "
                      "concurrency for each GPU.",
                      count_of(replacing, "point")));
    }
    if (mode_.canary) {
      choose_canary(jobs, candidates);
    }
    plan_.shards = make_shards(std::move(candidates));
    for (Shard& shard : plan_.shards) {
      shard.hosted_on =
          settings_.hosted.contains(shard.label) ? settings_.hosted.at(shard.label) : "";
    }
  }

  void count_dropped(const matrix::ChangedRows& rows, const Pairing& pairing) {
    const auto keys = to_set(rows.throughput,
                             [](const matrix::Row& row) { return row.config->setup.config_key; });
    const auto head_keys = to_set(
        head_.inputs.configs, [](const matrix::Config& config) { return config.setup.config_key; });
    plan_.unmeasured.dropped = std::ranges::count_if(pairing.dropped, [&](const JobKey& job_key) {
      return keys.contains(job_key.config_key) || !head_keys.contains(job_key.config_key);
    });
  }

  std::vector<Launch> launches_of_base(const fs::path& tree) {
    try {
      std::vector<Launch> launches = Checkout::of_base(settings_, merge_base_, tree).launches();
      plan_.base_commit = merge_base_;
      return launches;
    } catch (const Error& error) {
      plan_.notes.push_back(
          fmt::format("Nothing is compared, since the base is broken: {}", error.what()));
      return {};
    }
  }

  /// A stored result stands for the base only if it was launched as the base would be.
  void choose_baselines(const std::vector<StoredRun>& runs, const Pairing& pairing) {
    for (const StoredRun& run : runs) {
      plan_.baseline_runs.push_back(run.name);
    }
    const auto baseline_of = [&](const JobKey& base) {
      const std::string id = base.id();
      // Our own engine changes with any commit, which its launch does not show.
      const bool is_ours = base.point.framework == builtin_framework;
      const auto found = std::ranges::find_if(runs, [&](const StoredRun& run) {
        return run.launches.contains(id) && run.launches.at(id) == pairing.base_launches.at(id) &&
               (!is_ours || run.commit == merge_base_);
      });
      return found == runs.end() ? "" : found->name;
    };
    for (Shard& shard : plan_.shards) {
      for (PointPair& point : shard.points) {
        if (shard.hosted_on.empty() && !point.base.config_key.empty() &&
            !pairing.changed_loads.contains(point.head.id())) {
          point.baseline_run = baseline_of(point.base);
        }
      }
    }
  }

  const Settings& settings_;
  const Trigger& trigger_;
  Mode mode_;
  Checkout head_;
  std::string merge_base_;
  std::map<std::string, PointPair> points_;  ///< All the head's, by id.
  Plan plan_;
};

}  // namespace

Plan make_plan(const Settings& settings, const Trigger& trigger, const std::string& config_key,
               const WorkFolder& folder) {
  if (!trim(git::run(".", {"rev-parse", "--show-prefix"})).empty()) {
    fail("the workflow's steps run at the repository's root");
  }
  Planner planner(settings, trigger);
  return config_key.empty() ? planner.for_changelog(folder) : planner.for_config(config_key);
}

}  // namespace infersweep::ci
