#include "outcome/stored_job.hpp"

#include <algorithm>
#include <climits>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "job/job_json.hpp"
#include "outcome/stored_launch.hpp"
#include "samples/point.hpp"

namespace infersweep::sweep {
namespace {

Json eval_record(const eval::Gsm8kOptions& options, const eval::Gsm8kResult& result) {
  const auto absolute = [](const std::filesystem::path& path) {
    return path.empty() ? "" : std::filesystem::absolute(path).string();
  };
  return {{"data", absolute(options.data)},  {"examples", absolute(options.examples)},
          {"shots", result.shots},           {"limit", result.answers.size()},
          {"max_tokens", result.max_tokens}, {"threshold", result.threshold}};
}

eval::Gsm8kOptions read_eval(const JsonField& record) {
  return {.data = record["data"].string(),
          .examples = record["examples"].string(),
          .shots = record["shots"].int32(0, INT_MAX),
          .limit = record["limit"].int32(1, INT_MAX),
          .max_tokens = record["max_tokens"].int32(1, INT_MAX),
          .threshold = record["threshold"].number(0, 1)};
}

/// The record may be anybody's, so it is checked as a config would be.
Job read_job(const JsonField& record) {
  Job job;
  try {
    from_json(parse_in_order(record.text(), "the stored job"), job);
  } catch (const Json::exception& error) {
    record.reject(fmt::format("is damaged: {}", printable(error.what())));
  }
  for (const auto& [name, values] : job.setup.load) {
    const auto option = std::ranges::find(load_option_table(), name, &LoadOption::name);
    if (option == load_option_table().end() || !option->decided_by.empty() || values.empty()) {
      record["load"][name].reject("is no setting of a sweep's load");
    }
  }
  for (const std::string& name : record["miniature"]["files"].keys()) {
    if (name != safe_file_name(name)) {
      record["miniature"]["files"].reject("has a name that is not plain");
    }
  }
  static_cast<void>(record["draft_tokens"].int32_or(1, 1, INT_MAX));
  return job;
}

/// An imported sample has nothing but these, and any sample is measured again under them.
void take_labels(Job& job, const results::Sample& sample) {
  const results::Point& point = sample.point;
  const results::Conditions& conditions = sample.conditions;
  Setup& setup = job.setup;
  setup.config_key = sample.config_key.empty() ? point.model_prefix : sample.config_key;
  setup.image = conditions.image;
  setup.model = point.model;
  setup.model_path = setup.model_path.empty() ? point.model : setup.model_path;
  setup.model_prefix = point.model_prefix;
  setup.precision = point.precision;
  setup.framework = point.framework;
  setup.runner = point.hardware;
  setup.synthetic = point.weights == "synthetic";
  setup.mock = point.weights == mock_weights;
  setup.variant = point.variant;
  setup.untuned = conditions.untuned;
  setup.extrapolated = conditions.extrapolated;
  if (point.workload.range_ratio != usual_range_ratio) {
    setup.load.try_emplace("random-range-ratio", 1, fmt::format("{}", point.workload.range_ratio));
  }
  const std::optional<KvOffload> sized_offload = job.topology.kv_offload;
  job.topology = point.topology;
  if (point.topology.kv_offload) {  // An identity has only the back end's name.
    job.topology.kv_offload =
        sized_offload ? sized_offload : results::read_offload(Fields(results::row_of(sample)));
  }
  if (const Trait* forced = point.workload.find(results::forced_acceptance_trait);
      forced != nullptr && point.workload.scenario.is_agentic()) {
    job.acceptance = Acceptance::parse(forced->text());
  }
  if (conditions.router.starts_with('{')) {
    const JsonField router = JsonField::parse(conditions.router, "the stored router");
    job.topology.router = {router["name"].string(), router["version"].string_or("")};
  }
  job.scenario = point.workload.scenario;
  job.concurrency = point.concurrency;
  job.roles = point.roles;
  job.disaggregated = point.disaggregated;
  job.kv_transfer = conditions.kv_transfer;
  job.recipe_fingerprint = conditions.recipe_fingerprint;
}

}  // namespace

void record_job(Json& provenance, const Job& job, const Outcome& outcome) {
  Json& record = provenance["job"] = job;
  if (!job.setup.overrides.empty()) {
    record["has_overrides"] = true;
  }
  if (outcome.accuracy) {
    record["eval"] = eval_record(outcome.eval_options, *outcome.accuracy);
  }
  if (!outcome.plan.processes.empty()) {
    provenance["recipe"] = recipe_record(job, outcome);
  }
}

StoredJob stored_job_of(const results::Sample& sample) {
  const JsonField provenance = JsonField::parse(sample.provenance.json, "the stored provenance");
  const JsonField record = provenance["job"];
  if (sample.point.roles && !record.present()) {
    fail("an imported multi-node row does not say how its workers were launched");
  }
  StoredJob stored{.job = read_job(record),
                   .has_overrides = record["has_overrides"].boolean_or(false)};
  take_labels(stored.job, sample);
  Setup& setup = stored.job.setup;
  if (!sample.point.is_rehearsal()) {
    setup.miniature.reset();
  } else if (!setup.miniature) {
    fail("it is a rehearsal, and its miniature is not stored; use `run --rehearse`");
  }
  const std::string commit = provenance["model_revision"].string_or("");
  setup.revision = commit.empty() ? setup.revision : commit;
  setup.pins_revision = !setup.revision.empty();
  setup.url = provenance["url"].string_or("");

  stored.job.eval_only = false;
  stored.job.run_eval = record["eval"].present();
  if (stored.job.run_eval) {
    stored.eval = read_eval(record["eval"]);
  }
  if (provenance["recipe"].present()) {
    read_recipe(provenance["recipe"], stored);
  }
  return stored;
}

}  // namespace infersweep::sweep
