#include "outcome/stored_job.hpp"

#include <algorithm>
#include <climits>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "job/job_load.hpp"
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

Json templates_of(const std::vector<plan::Text>& words) {
  Json templates = Json::array();
  for (const plan::Text& word : words) {
    templates.push_back(template_of(word));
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
                                               {"command", templates_of(process.argv)},
                                               {"environment", templates_of(process.environment)}});
    if (!process.files.empty()) {
      record["files"] = templates_of(process.files);
    }
    for (const std::vector<plan::Text>& command : process.setup) {
      record["setup"].push_back(templates_of(command));
    }
    if (!process.ports.empty() || !process.health_path.empty() || process.starts_last) {
      record.update({{"ports", process.ports},
                     {"health_path", process.health_path},
                     {"starts_last", process.starts_last}});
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

std::vector<std::string> texts_of(const JsonField& field) {
  std::vector<std::string> texts;
  for (const JsonField& item : field.is_array() ? field.items() : std::vector{field}) {
    texts.push_back(item.is_string() ? item.string() : item.text());
  }
  return texts;
}

recipes::Template read_template(const JsonField& field) {
  return {field.is_string() ? field.string() : field.text(), "the stored launch"};
}

recipes::CommandTemplate read_command(const JsonField& field) {
  recipes::CommandTemplate command;
  for (const JsonField& word : field.items()) {
    command.push_back(read_template(word));
  }
  if (command.empty()) {
    field.reject("is empty");
  }
  return command;
}

recipes::ProcessRecipe read_process(const JsonField& record, StoredJob& stored) {
  recipes::ProcessRecipe process{.name = record["name"].string(),
                                 .command = read_command(record["command"]),
                                 .health_path = record["health_path"].string_or(""),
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
  layer.setup.emplace();
  std::ranges::transform(record["setup"].items(), std::back_inserter(*layer.setup), read_command);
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
    process.ports = texts_of(record["ports"]);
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
                  .workers = texts_of(service["workers"].or_else(service["process"])),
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

/// What only some jobs have.
void add_particulars(Json& record, const Job& job) {
  const Setup& setup = job.setup;
  for (const auto& [key, text] :
       {std::pair("kv_cache_dtype", setup.kv_cache_dtype),
        std::pair("draft_model", setup.draft_model), std::pair("script", setup.script)}) {
    if (!text.empty()) {
      record[key] = text;
    }
  }
  if (setup.draft_tokens) {
    record["draft_tokens"] = *setup.draft_tokens;
  }
  if (setup.trust_remote_code) {
    record["trust_remote_code"] = *setup.trust_remote_code;
  }
  if (!job.settings.empty()) {
    record["settings"] = job.settings;
  }
  if (!setup.overrides.empty()) {
    record["has_overrides"] = true;
  }
  if (const auto& miniature = setup.miniature) {
    record["miniature"] = {{"shape", miniature->shape},
                           {"files", miniature->files},
                           {"precision", miniature->precision},
                           {"fp4_format", miniature->fp4_format},
                           {"kv_cache_dtype", miniature->kv_cache_dtype},
                           {"mistake", miniature->mistake}};
  }
}

Miniature read_miniature(const JsonField& record) {
  if (!record.present()) {
    fail("it is a rehearsal, and its miniature is not stored; use `run --rehearse`");
  }
  Miniature miniature{.shape = record["shape"].string(),
                      .precision = record["precision"].string(),
                      .fp4_format = record["fp4_format"].string(),
                      .kv_cache_dtype = record["kv_cache_dtype"].string(),
                      .mistake = record["mistake"].string()};
  for (const std::string& name : record["files"].keys()) {
    if (name != safe_file_name(name)) {
      record["files"].reject("has a name that is not plain");
    }
    miniature.files[name] = record["files"][name].string();
  }
  return miniature;
}

void read_particulars(const JsonField& record, StoredJob& stored) {
  Setup& setup = stored.job.setup;
  setup.kv_cache_dtype = record["kv_cache_dtype"].string_or("");
  setup.draft_model = record["draft_model"].string_or("");
  setup.script = record["script"].string_or("");
  if (record["draft_tokens"].present()) {
    setup.draft_tokens = record["draft_tokens"].int32(1, INT_MAX);
  }
  if (record["trust_remote_code"].present()) {
    setup.trust_remote_code = record["trust_remote_code"].boolean_or(false);
  }
  setup.pins_revision = !setup.revision.empty();
  for (const std::string& name : record["settings"].keys()) {
    stored.job.settings[name] = record["settings"][name].string();
  }
  stored.has_overrides = record["has_overrides"].boolean_or(false);
}

/// Schema 1 has only the load's description, in which two options go by the counts that they gave.
LoadSettings read_load(const JsonField& provenance) {
  const JsonField load = provenance["job"]["load"].or_else(provenance["load"]);
  LoadSettings settings;
  for (const std::string& key : load.keys()) {
    const std::string name = key.starts_with("num_") ? replace_all(key, "_", "-") : key;
    if (contains(name, "_")) {
      continue;
    }
    const auto& options = load_option_table();
    const auto option = std::ranges::find(options, name, &LoadOption::name);
    settings[name] = texts_of(load[key]);
    if (option == options.end() || !option->decided_by.empty() || settings[name].empty()) {
      load[key].reject("is no setting of a sweep's load");
    }
  }
  return settings;
}

}  // namespace

void record_job(Json& provenance, const Job& job, const Outcome& outcome) {
  Json& record = provenance["job"] = {{"model_path", job.setup.model_path},
                                      {"revision", job.setup.revision},
                                      {"allow_long_context", job.setup.allow_long_context},
                                      {"load", job.setup.load}};
  add_particulars(record, job);
  if (outcome.accuracy) {
    record["eval"] = eval_record(outcome.eval_options, *outcome.accuracy);
  }
  if (!outcome.plan.processes.empty()) {
    provenance["recipe"] = recipe_record(job, outcome);
  }
}

StoredJob stored_job_of(const results::Sample& sample) {
  const results::Point point = results::read_point(sample.identity);
  const JsonField row = JsonField::parse(sample.aggregate, "the stored row");
  const JsonField provenance = JsonField::parse(sample.provenance, "the stored provenance");
  const JsonField record = provenance["job"];
  const std::string commit = provenance["model_revision"].string_or("");
  const bool had_long_context = contains(sample.provenance, "\"--allow-long-context\"");

  StoredJob stored;
  Job& job = stored.job;
  job.setup = {
      .config_key = sample.config_key.empty() ? point.model_prefix : sample.config_key,
      .image = row["image"].string_or(""),
      .model = point.model,
      .model_path =
          record["model_path"].or_else(provenance["engine"]["model"]).string_or(point.model),
      .model_prefix = point.model_prefix,
      .revision = commit.empty() ? record["revision"].string_or("") : commit,
      .precision = point.precision,
      .framework = point.framework,
      .runner = point.hardware,
      .synthetic = point.weights == "synthetic",
      .allow_long_context = record["allow_long_context"].boolean_or(had_long_context),
      .load = read_load(provenance),
      .url = provenance["url"].string_or(""),
      .variant = point.variant,
      .untuned = row["untuned"].boolean_or(false)};
  if (point.roles && !record.present()) {
    fail("an imported multi-node row does not say how its workers were launched");
  }
  read_particulars(record, stored);
  if (point.is_rehearsal()) {
    job.setup.miniature = read_miniature(record["miniature"]);
  }
  job.roles = point.roles;
  job.disaggregated = point.disaggregated;
  job.kv_transfer = row["kv_p2p_transfer"].string_or("");
  if (point.range_ratio != results::usual_range_ratio) {
    job.setup.load.try_emplace("random-range-ratio", 1, fmt::format("{}", point.range_ratio));
  }
  job.topology = point.topology;
  if (const JsonField router = row["router"]; router.is_object()) {
    job.topology.router = {router["name"].string(), router["version"].string_or("")};
  }
  job.lengths = point.lengths;
  job.concurrency = point.concurrency;
  job.recipe_fingerprint = row["recipe_fingerprint"].string_or("");
  job.run_eval = record["eval"].present();
  if (job.run_eval) {
    stored.eval = read_eval(record["eval"]);
  }
  if (provenance["recipe"].present()) {
    read_recipe(provenance["recipe"], stored);
  }
  return stored;
}

}  // namespace infersweep::sweep
