#include "ci/collection.hpp"

#include <map>

#include <nlohmann/json.hpp>

#include "ci/data_branch.hpp"
#include "ci/first_look.hpp"
#include "core/error.hpp"
#include "core/ranges.hpp"
#include "inferencex/run_records.hpp"
#include "ingest/ingest.hpp"
#include "json/json.hpp"
#include "platform/files.hpp"
#include "samples/aliases.hpp"
#include "store/run_file.hpp"
#include "tables/listing.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::results {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SuccessCount, hardware, succeeded, total)

}  // namespace infersweep::results

namespace infersweep::ci {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Collected, missing_shards, failed_evals, attempts)

namespace {

using results::Sample;

/// Its name does not end in .json, so it is not published.
fs::path record_in(const WorkFolder& folder, bool evals) {
  return folder / "results" / (evals ? "evals.collected" : "throughput.collected");
}

/// `database` is that of its head, and may be absent.
results::SuccessCount count_attempts(const Shard& shard, const fs::path& database) {
  results::SuccessCount count{results::canonical_hardware(shard.label)};
  const std::size_t tried = samples_in(database, head_run).size();
  if (tried > 0) {
    const results::Store store = results::Store::open(database);
    for (const results::SuccessCount& stored : store.attempt_counts(store.run(head_run))) {
      count.succeeded += stored.succeeded;
      count.total += stored.total;
    }
  }
  count.total +=
      static_cast<std::int64_t>(shard.points.size() - std::min(tried, shard.points.size()));
  return count;
}

void write_evals(const std::vector<const Shard*>& shards, const WorkFolder& folder,
                 Collected& collected) {
  std::vector<Sample> samples;
  for (const Shard* shard : shards) {
    for (const Sample& sample : samples_in(folder.database_of(*shard, head_run), head_run)) {
      samples.push_back(sample);
      if (!sample.valid()) {
        collected.failed_evals.push_back(
            fmt::format("{}: {}", results::describe_point(sample.point), sample.reason));
      }
    }
  }
  write_file(folder / "results/agg_eval_all.json", results::eval_aggregate_of(samples));
}

void write_throughput(const std::vector<const Shard*>& shards, const Plan& plan,
                      const WorkFolder& folder) {
  const fs::path database = collected_database(folder);
  for (const char* ending : {"", "-wal", "-shm"}) {
    fs::remove(database.string() + ending);
  }
  for (const char* run : {base_run, head_run, base_again_run, head_again_run}) {
    ingest::Request request{.database = database, .run = {.name = run}};
    for (const Shard* shard : shards) {
      if (!samples_in(folder.database_of(*shard, run), run).empty()) {
        request.paths.push_back(folder.database_of(*shard, run));
      }
    }
    if (!request.paths.empty()) {
      ingest::ingest(request);
    }
  }
  std::vector<Sample> samples = samples_in(database, head_run);
  for (Sample& sample : samples) {
    sample.run = plan.name;
  }
  write_file(folder / "results/agg_bmk.json", results::list_as_json(samples));

  Json launches = Json::object();
  results::RunFile file{
      .run = {plan.name, plan.branch, plan.head_commit, "finished", plan.started_at}};
  for (const Shard& shard : plan.shards) {
    for (const PointPair& point : shard.is_eval() ? std::vector<PointPair>() : shard.points) {
      file.plan.push_back({point.head.point, point.head.config_key});
      launches[point.head.id()] = point.launch_hash;
    }
  }
  write_file(folder / "results" / launches_file, to_text(launches, 1) + "\n");
  write_file(folder / "results/run.json", results::write_run_file(file));
}

}  // namespace

Collected Collected::read(const WorkFolder& folder, bool evals) {
  const fs::path file = record_in(folder, evals);
  try {
    return nlohmann::json::parse(read_json_text(file));
  } catch (const std::exception& error) {
    fail("`infersweep ci collect{}` has not run: {}", evals ? " --evals" : "", error.what());
  }
}

fs::path collected_database(const WorkFolder& folder) {
  return folder / "results/results.db";
}

Collected collect(const Plan& plan, const WorkFolder& folder, bool evals) {
  Collected collected;
  std::vector<const Shard*> shards;
  for (const Shard& shard : plan.shards) {
    if (shard.is_eval() != evals) {
      continue;
    }
    const bool has_begun = folder.is_of_plan(shard, plan);
    if (has_begun) {
      shards.push_back(&shard);
    }
    collected.attempts.push_back(
        count_attempts(shard, has_begun ? folder.database_of(shard, head_run) : ""));
    if (!has_begun || !is_file(folder.end_mark_of(shard))) {
      collected.missing_shards.push_back(fmt::format("{} ({})", shard.id, shard.title));
    }
  }
  make_folder(folder / "results");
  if (evals) {
    write_evals(shards, folder, collected);
  } else {
    write_throughput(shards, plan, folder);
  }
  write_file(record_in(folder, evals), to_text(nlohmann::json(collected)));
  return collected;
}

std::vector<results::SuccessCount> count_successes(const WorkFolder& folder) {
  std::map<std::string, results::SuccessCount> sums;
  for (const bool evals : {false, true}) {
    for (const results::SuccessCount& count : Collected::read(folder, evals).attempts) {
      auto& sum =
          sums.try_emplace(count.hardware, results::SuccessCount{count.hardware}).first->second;
      sum.succeeded += count.succeeded;
      sum.total += count.total;
    }
  }
  auto counts = to_vector(sums, [](const auto& named) { return named.second; });
  write_file(folder / "results/run_stats.json", results::run_stats_of(counts));
  return counts;
}

}  // namespace infersweep::ci
