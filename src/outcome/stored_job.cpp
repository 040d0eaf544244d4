#include "outcome/stored_job.hpp"

#include <algorithm>
#include <climits>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "job/job_json.hpp"
#include "samples/point.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::sweep {
namespace {

/// What belongs to this machine stays a variable.
std::string template_of(const plan::Text& text) {
  using Kind = plan::Text::Part::Kind;
  std::string pattern;
  for (const plan::Text::Part& part : text.parts) {
    if (part.kind != Kind::literal) {
      pattern += fmt::format("${{{}}}", part.gap_name());
    } else if (is_among(part.variable, {"bin", "hub-cache", "model-path", "interface",
                                        "rdma-devices", "script"})) {
      pattern += fmt::format("${{{}}}", part.variable);
    } else if (pattern.ends_with('$') && part.value.starts_with('{')) {
      pattern.append("$").append(replace_all(part.value, "${", "$${"));
    } else {
      pattern += replace_all(part.value, "${", "$${");
    }
  }
  return pattern;
}

Json templates_of(const std::map<std::string, plan::Text>& texts) {
  Json templates = Json::object();
  for (const auto& [name, text] : texts) {
    templates[name] = template_of(text);
  }
  return templates;
}

Json service_record(const recipes::Service& service) {
  return {{"process", service.process},
          {"health_path", service.health_path},
          {"describe_path", service.describe_path},
          {"version_key", service.version_key},
          {"metrics_path", service.metrics_path},
          {"series", service.series},
          {"counter_witness", service.counter_witness},
          {"workers", service.workers},
          {"result_stem", template_of(plan::Text::of(service.result_stem))},
          {"needs_model_config", service.needs_model_config}};
}

Json recipe_record(const Job& job, const Outcome& outcome) {
  Json processes = Json::array();
  for (const plan::PlannedProcess& process : outcome.plan.processes) {
    Json& record = processes.emplace_back(Json{{"name", process.name},
                                               {"command", to_vector(process.argv, template_of)},
                                               {"environment", templates_of(process.environment)}});
    if (!process.files.empty()) {
      record["files"] = templates_of(process.files);
    }
    for (const std::vector<plan::Text>& command : process.setup) {
      record["setup"].push_back(to_vector(command, template_of));
    }
    const plan::Probe& probe = process.probe;
    if (!process.ports.empty() || probe.kind != plan::Probe::Kind::none || !process.after.empty()) {
      record.update(
          {{"ports", process.ports}, {"health_path", probe.path}, {"after", process.after}});
    }
    if (probe.kind == plan::Probe::Kind::tcp) {
      record["health_port"] = true;
    } else if (probe.kind == plan::Probe::Kind::count) {
      record["health_count"] = {{"at", probe.count_at}, {"least", probe.at_least}};
    }
    if (!process.key_variable.empty() || !process.key_flag.empty()) {
      record.update({{"key_variable", process.key_variable},
                     {"key_flag", process.key_flag},
                     {"open_routes", process.open_routes}});
    }
    if (process.is_forced_to_loopback) {
      record["force_loopback"] = true;
    }
    if (process.node != 0) {
      record["node"] = process.node;
    }
    if (process.gpus) {
      record["gpus"] = *process.gpus;
    }
    if (process.image != job.setup.image) {
      record["image"] = process.image;
    }
  }
  return {{"processes", processes}, {"service", service_record(outcome.service)}};
}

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

recipes::Template read_template(const JsonField& field) {
  return {field.plain(), "the stored launch"};
}

recipes::CommandTemplate read_command(const JsonField& field) {
  recipes::CommandTemplate command = to_vector(field.items(), read_template);
  if (command.empty()) {
    field.reject("is empty");
  }
  return command;
}

plan::Probe read_probe(const JsonField& record) {
  using Kind = plan::Probe::Kind;
  const std::string path = record["health_path"].string_or("");
  if (const JsonField count = record["health_count"]; count.present()) {
    return {Kind::count, path, count["at"].string(), count["least"].int32(1, INT_MAX)};
  }
  return {record["health_port"].boolean_or(false) ? Kind::tcp
          : path.empty()                          ? Kind::none
                                                  : Kind::http,
          path};
}

recipes::ProcessRecipe read_process(const JsonField& record, StoredJob& stored) {
  recipes::ProcessRecipe process{.name = record["name"].string(),
                                 .command = read_command(record["command"]),
                                 .probe = read_probe(record),
                                 .after = record["after"].plain_items(),
                                 .starts_last = record["starts_last"].boolean_or(false),
                                 .node = record["node"].int32_or(0, 0, recipes::max_nodes - 1)};
  recipes::Layer& layer = process.layers.emplace_back();
  for (const std::string& name : record["environment"].keys()) {
    if (contains(record["environment"][name].string(), hidden_secret)) {
      stored.secret_variables.push_back(name);
    } else {
      layer.environment[name] = read_template(record["environment"][name]);
    }
  }
  layer.setup = to_vector(record["setup"].items(), read_command);
  for (const std::string& name : record["files"].keys()) {
    if (name != safe_file_name(name)) {
      record["files"].reject("has a name that is not plain");
    }
    process.files[name] = read_template(record["files"][name]);
  }
  for (const char* key : {"command", "files", "setup"}) {
    stored.has_secret_flag = stored.has_secret_flag || contains(record[key].text(), hidden_secret);
  }
  if (record["ports"].present()) {
    process.ports = record["ports"].plain_items();
  }
  if (record["key_variable"].present()) {
    process.key_variable = read_template(record["key_variable"]);
    process.key_flag = read_template(record["key_flag"]);
    process.open_routes = record["open_routes"].string_or("");
  }
  process.forces_loopback = record["force_loopback"].boolean_or(false);
  if (record["gpus"].present()) {
    process.gpus = read_template(record["gpus"]);
  }
  if (record["image"].present()) {
    process.image = record["image"].string();
  }
  return process;
}

void read_recipe(const JsonField& record, StoredJob& stored) {
  const JsonField service = record["service"];
  recipes::Recipe recipe{
      .fronts = {service["process"].string()},
      .service = {.health_path = service["health_path"].string(),
                  .describe_path = service["describe_path"].string(),
                  .version_key = service["version_key"].string_or(""),
                  .metrics_path = service["metrics_path"].string_or(""),
                  .counter_witness = service["counter_witness"].string_or(""),
                  .workers = service["workers"].or_else(service["process"]).plain_items(),
                  .needs_model_config = service["needs_model_config"].boolean_or(true)},
      .is_finished = true};
  for (const std::string& name : service["series"].keys()) {
    recipe.service.series[name] = service["series"][name].string();
  }
  if (!service["result_stem"].string_or("").empty()) {
    recipe.result_stem = read_template(service["result_stem"]);
  }
  for (const JsonField& process : record["processes"].items()) {
    recipe.processes.push_back(read_process(process, stored));
  }
  if (recipe.engine() == nullptr) {
    service["process"].reject("names no process");
  }
  stored.recipe = std::move(recipe);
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
