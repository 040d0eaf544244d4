#include "ci/shard_run.hpp"

#include <algorithm>

#include "ci/checkout.hpp"
#include "ci/first_look.hpp"
#include "controller/sweep.hpp"
#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "planning/prepare.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "runners/ledger.hpp"
#include "samples/facts.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::ci {
namespace {

using Jobs = std::vector<Job>;

class ShardRun {
 public:
  ShardRun(const Shard& shard, const ShardContext& context)
      : shard_(shard),
        context_(context),
        folder_(context.folder.folder_of(shard)),
        head_(Checkout::of_head(context.settings)) {}

  bool run() {
    drop_what_cannot_be_kept();
    Jobs jobs = head_.jobs_at(to_vector(shard_.points, &PointPair::head));
    for (Job& job : jobs) {
      job.run_eval = job.eval_only = shard_.is_eval();
    }
    const bool all_ok = measure(head_, jobs, head_run, 1);
    const bool stops = !all_ok && context_.plan.fail_fast;
    if (!shard_.is_eval() && !context_.plan.base_commit.empty() && !stops) {
      compare_with_base();
    }
    write_file(context_.folder.end_mark_of(shard_), "");
    return all_ok;
  }

 private:
  /// Base and head must come from one machine, and a hosted one is new each time.
  void drop_what_cannot_be_kept() const {
    runners::Released released;
    for (const fs::path& ledger : runners::find_ledgers(folder_, 1)) {
      if (!runners::clean_ledger(ledger, released)) {
        fail("another infersweep is still at work on {}", shard_.id);
      }
    }
    runners::tell(released);
    const fs::path file = context_.folder.origin_of(shard_);
    const std::string origin = context_.plan.name + "\n" + boot_id();
    const bool has_moved = !shard_.hosted_on.empty() && read_tail(file, kibibyte) != origin;
    if (has_moved || !context_.folder.is_of_plan(shard_, context_.plan)) {
      fs::remove_all(folder_);
    }
    for (const fs::path& part : {folder_ / head_again_run, folder_ / base_again_run,
                                 context_.folder.end_mark_of(shard_)}) {
      fs::remove_all(part);
    }
    make_folder(folder_);
    write_file(file, origin);
  }

  bool measure(const Checkout& checkout, const Jobs& jobs, const char* run, int repetition,
               const std::string& nodes = "") const {
    if (jobs.empty()) {
      return true;
    }
    const Plan& plan = context_.plan;
    const bool is_head = &checkout == &head_;
    sweep::Sweep sweep{
        .run = {.name = run, .commit = is_head ? plan.head_commit : plan.base_commit},
        .folder = folder_ / run,
        .policy = {.fail_fast = plan.fail_fast && run == std::string_view(head_run),
                   .resume = true}};
    runners::Site site = checkout.site;
    site.keep_to_nodes(nodes);

    const InFolder in_root(checkout.root);
    const eval::Gsm8kOptions no_eval;
    sweep::JobGroup group{{jobs}, &checkout.recipes, shard_.is_eval() ? &context_.eval : &no_eval};
    // Another choice of kernels on one side would pass for a change.
    if (run != std::string_view(head_run)) {
      group.kernel_choices = results::kernel_choices_of(samples_of(head_run));
    }
    std::vector<sweep::Task> tasks =
        sweep::prepare_sweep({&group, 1}, site, {.warns = run == std::string_view(head_run)}).tasks;
    for (sweep::Task& task : tasks) {
      task.repetition = repetition;
    }
    sweep::Fleet fleet(std::move(site), tasks, sweep.policy);
    const sweep::SweepResult tally = sweep::run_sweep(
        sweep, fleet, results::Store::open_or_create(context_.folder.database_of(shard_, run)));
    throw_if_interrupted();
    return tally.all_ok;
  }

  [[nodiscard]] std::vector<results::Sample> samples_of(const char* run) const {
    return samples_in(context_.folder.database_of(shard_, run), run);
  }

  void compare_with_base() const {
    const fs::path tree = context_.folder.base_tree_of(shard_);
    Checkout base = Checkout::of_base(context_.settings, context_.plan.base_commit, tree);
    base.recipes.engine_folder = context_.base_programs;
    const Comparer comparer(context_.settings, context_.plan, context_.folder);
    std::vector<results::Sample> head = samples_of(head_run);

    const auto measured = to_set(head, [](const results::Sample& sample) {
      return sample.valid() ? job_key_of(sample).id() : "";
    });
    std::vector<PointPair> unknown = shard_.points;
    std::erase_if(unknown, [&](const PointPair& point) {
      return point.base.config_key.empty() || !measured.contains(point.head.id()) ||
             comparer.has_baseline(point);
    });
    measure_base(base, base.partners_of(unknown, head_));

    std::vector<results::Sample> earlier = samples_of(base_run);
    std::map<std::string, std::vector<PointPair>> suspects;  // By the Slurm nodes that they had.
    for (const auto& comparison : comparer.compare(earlier, head, /*first_pass=*/true)) {
      const results::Sample& sample = comparison.sample();
      const PointPair* point = comparer.point_of(sample);
      if (is_suspicious(comparison, context_.settings) && point != nullptr &&
          !point->base.config_key.empty()) {
        // With another number of GPUs, the base may not fit on the head's nodes.
        suspects[point->changes_gpu_count() ? "" : sample.provenance.summary().slurm_nodes]
            .push_back(*point);
      }
    }
    for (const auto& [nodes, points] : suspects) {
      measure_in_turn(base, points, nodes);
    }
    fs::remove_all(tree);
  }

  /// A base that cannot be launched is no fault of the head, whose points are then new.
  void measure_base(const Checkout& base, const Jobs& jobs) const {
    const auto is_ours = [](const Job& job) { return job.setup.framework == builtin_framework; };
    if (context_.base_programs.empty() && std::ranges::any_of(jobs, is_ours)) {
      print_diagnostic(
          "warning: without --base-programs, both sides have this build of our engine\n");
    }
    try {
      measure(base, jobs, base_run, 1);
    } catch (const Error& error) {
      print_diagnostic("warning: the base cannot be measured: {}\n", error.what());
    }
  }

  void measure_in_turn(const Checkout& base, const std::vector<PointPair>& points,
                       const std::string& nodes) const {
    const Jobs of_base = base.partners_of(points, head_);
    const Jobs of_head = head_.jobs_at(to_vector(points, &PointPair::head));
    print_diagnostic("Measuring {} again, base and head in turn\n",
                     count_of(of_head.size(), "point"));
    // The order swaps each time, so that a drift of the machine favours neither.
    for (int turn = 0; turn < 2 * further_launches; ++turn) {
      const int repetition = turn / 2 + 1;
      if ((turn + repetition) % 2 == 1) {
        measure(base, of_base, base_again_run, repetition, nodes);
      } else {
        measure(head_, of_head, head_again_run, repetition, nodes);
      }
    }
  }

  const Shard& shard_;
  const ShardContext& context_;
  fs::path folder_;
  Checkout head_;
};

}  // namespace

bool run_shard(const Shard& shard, const ShardContext& context) {
  return ShardRun(shard, context).run();
}

}  // namespace infersweep::ci
