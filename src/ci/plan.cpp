#include "ci/plan.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "inferencex/identity.hpp"
#include "json/json.hpp"
#include "platform/files.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::ci {

void to_json(nlohmann::json& record, const JobKey& job_key) {
  record = {{"config_key", job_key.config_key},
            {"identity", job_key.config_key.empty() ? "" : results::identity_of(job_key.point)},
            {"settings", job_key.settings}};
}

void from_json(const nlohmann::json& record, JobKey& job_key) {
  const std::string identity = record.at("identity");
  job_key = {record.at("config_key"),
             identity.empty() ? results::Point() : results::read_point(identity),
             record.at("settings")};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PointPair, head, base, base_source, name, launch_hash,
                                   baseline_run)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Unmeasured, trimmed, skipped, dropped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shard, id, bucket, title, label, hosted_on, points)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, name, started_at, branch, head_commit, base_commit,
                                   fail_fast, shards, metadata, baseline_runs, unlisted, notes,
                                   reasons_to_hold, unmeasured)

std::string JobKey::id() const {
  results::Point labels = results::canonical(point);
  if (labels.roles) {
    labels.roles->prefill_gpus = labels.roles->decode_gpus = 0;
  }
  return fmt::format("{}\n{}\n{}", config_key, results::identity_of(labels), settings);
}

bool PointPair::has_new_workload() const {
  return results::identity_of(base.point) != results::identity_of(base_source.point);
}

bool PointPair::replaces_another_launch() const {
  if (base.config_key.empty()) {
    return false;
  }
  const auto launch_of = [](const JobKey& job_key) {
    results::Point point = job_key.point;
    point.variant.clear();
    point.model = point.model_prefix = "any";
    return JobKey{"", point}.id();
  };
  return launch_of(head) != launch_of(base);
}

bool PointPair::changes_gpu_count() const {
  return !base.config_key.empty() && head.point.gpus() != base.point.gpus();
}

JobKey job_key_of(const Job& job) {
  SecretHider hider;
  const std::string settings = nlohmann::json(job.settings).dump();
  return {job.setup.config_key, results::without_secrets(results::point_of(job)),
          job.settings.empty() ? "" : JsonField::parse(hider.in_json(settings), "settings").text()};
}

JobKey job_key_of(const results::Sample& sample) {
  return {sample.config_key, sample.point, sample.provenance.summary().job_settings};
}

JobKey with_workload(JobKey job_key, const results::Point& other) {
  job_key.point.concurrency = other.concurrency;
  // An agentic job's acceptance is forced only if it speculates, which is a matter of its launch.
  const Workload own = std::exchange(job_key.point.workload, other.workload);
  if (other.workload.scenario.is_agentic() &&
      (job_key.point.topology.spec_decoding == "none" || other.topology.spec_decoding == "none")) {
    std::vector<Trait>& traits = job_key.point.workload.traits;
    std::erase_if(
        traits, [](const Trait& trait) { return trait.name == results::forced_acceptance_trait; });
    if (const Trait* forced = own.find(results::forced_acceptance_trait)) {
      traits.push_back(*forced);
    }
  }
  job_key.point.weights = other.weights;
  return job_key;
}

void WorkFolder::write_plan(const Plan& plan) const {
  make_folder(root_ / "plan");
  write_file(root_ / "plan/plan.json", to_text(nlohmann::json(plan), 1) + "\n");
}

Plan WorkFolder::read_plan() const {
  const fs::path file = root_ / "plan/plan.json";
  if (is_file(plan_error())) {
    fail("there is no plan: {}", read_tail(plan_error(), mebibyte));
  }
  if (!is_file(file)) {
    fail("there is no {}; `infersweep ci plan` writes it", file.string());
  }
  try {
    return nlohmann::json::parse(read_json_text(file));
  } catch (const nlohmann::json::exception& error) {
    fail("{} is no plan of this version: {}", file.string(), error.what());
  }
}

fs::path WorkFolder::folder_of(const Shard& shard) const {
  return root_ / "shards" / shard.id;
}

fs::path WorkFolder::database_of(const Shard& shard, const char* run) const {
  return folder_of(shard) / run / "results.db";
}

fs::path WorkFolder::origin_of(const Shard& shard) const {
  return folder_of(shard) / "origin";
}

bool WorkFolder::is_of_plan(const Shard& shard, const Plan& plan) const {
  constexpr std::size_t longest = 256;
  return read_tail(origin_of(shard), longest).starts_with(plan.name + "\n");
}

fs::path WorkFolder::end_mark_of(const Shard& shard) const {
  return folder_of(shard) / "done";
}

}  // namespace infersweep::ci
