#include "sweep/stored_job.hpp"

#include <algorithm>
#include <climits>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/strings.hpp"
#include "matrix/load_block.hpp"
#include "results/point.hpp"

namespace infersweep::sweep {
namespace {

/// What belongs to this machine stays a variable.
std::string template_of(const plan::Text& text) {
  using Kind = plan::Text::Part::Kind;
  std::string pattern;
  for (const plan::Text::Part& part : text.parts) {
    if (part.kind != Kind::literal) {
      pattern += fmt::format("${{{}}}", part.gap_name());
    } else if (is_among(part.variable, {"bin", "model-path", "interface", "rdma-devices"})) {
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

Json recipe_record(const matrix::Job& job, const Outcome& outcome) {
  Json processes = Json::array();
  for (const plan::PlannedProcess& process : outcome.plan.processes) {
    Json command = Json::array();
    for (const plan::Text& word : process.argv) {
      command.push_back(template_of(word));
    }
    Json& record = processes.emplace_back(Json{{"name", process.name},
                                               {"command", command},
                                               {"environment", templates_of(process.environment)}});
    if (!process.files.empty()) {
      record["files"] = templates_of(process.files);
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
  return {{"processes", processes},
          {"service",
           {{"process", outcome.service.process},
            {"health_path", outcome.service.health_path},
            {"describe_path", outcome.service.describe_path}}}};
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

void read_whereabouts(const JsonField& record, recipes::ProcessRecipe& process) {
  for (const std::string& name : record["files"].keys()) {
    if (name != safe_file_name(name)) {
      record["files"].reject("has a name that is not plain");
    }
    process.files[name] = record["files"][name].string();
  }
  process.node = record["node"].int32_or(0, 0, recipes::max_nodes - 1);
  process.gpus = record["gpus"].present() ? record["gpus"].text() : "";
  if (record["image"].present()) {
    process.image = record["image"].string();
  }
}

void read_recipe(const JsonField& record, StoredJob& stored) {
  const JsonField service = record["service"];
  recipes::Recipe recipe{.service = {service["process"].string(), service["health_path"].string(),
                                     service["describe_path"].string()}};
  for (const JsonField& process : record["processes"].items()) {
    recipes::Layer layer;
    for (const std::string& name : process["environment"].keys()) {
      const std::string& value = process["environment"][name].string();
      if (contains(value, hidden_secret)) {
        stored.secret_variables.push_back(name);
      } else {
        layer.environment[name] = value;
      }
    }
    const std::vector<std::string> command = texts_of(process["command"]);
    if (command.empty()) {
      process["command"].reject("is empty");
    }
    stored.has_secret_flag = stored.has_secret_flag ||
                             contains(join(command, " ") + process["files"].text(), hidden_secret);
    recipe.processes.push_back({process["name"].string(), command, {layer}});
    read_whereabouts(process, recipe.processes.back());
  }
  if (std::ranges::count(recipe.process_names(), recipe.service.process) == 0) {
    service["process"].reject("names no process");
  }
  stored.recipe = std::move(recipe);
}

/// Schema 1 has only the load's description, in which two options go by the counts that they gave.
matrix::LoadSettings read_load(const JsonField& provenance) {
  const JsonField load = provenance["job"]["load"].or_else(provenance["load"]);
  matrix::LoadSettings settings;
  for (const std::string& key : load.keys()) {
    const std::string name = key.starts_with("num_") ? replace_all(key, "_", "-") : key;
    if (contains(name, "_")) {
      continue;
    }
    const auto& options = matrix::load_option_table();
    const auto option = std::ranges::find(options, name, &matrix::LoadOption::name);
    settings[name] = texts_of(load[key]);
    if (option == options.end() || !option->decided_by.empty() || settings[name].empty()) {
      load[key].reject("is no setting of a sweep's load");
    }
  }
  return settings;
}

}  // namespace

void record_job(Json& provenance, const matrix::Job& job, const Outcome& outcome) {
  Json& record = provenance["job"] = {{"model_path", job.setup.model_path},
                                      {"revision", job.setup.revision},
                                      {"allow_long_context", job.setup.allow_long_context},
                                      {"load", job.setup.load}};
  if (outcome.accuracy) {
    record["eval"] = eval_record(outcome.eval_options, *outcome.accuracy);
  }
  if (!outcome.plan.processes.empty()) {
    provenance["recipe"] = recipe_record(job, outcome);
  }
}

StoredJob stored_job_of(const results::Sample& sample) {
  const results::Point point = results::read_point(sample.identity);
  if (point.roles) {
    fail("this version cannot run multi-node jobs");
  }
  const JsonField row = JsonField::parse(sample.aggregate, "the stored row");
  const JsonField provenance = JsonField::parse(sample.provenance, "the stored provenance");
  const JsonField record = provenance["job"];
  const std::string commit = provenance["model_revision"].string_or("");
  const bool had_long_context = contains(sample.provenance, "\"--allow-long-context\"");

  StoredJob stored;
  matrix::Job& job = stored.job;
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
      .load = read_load(provenance)};
  if (point.range_ratio != results::usual_range_ratio) {
    job.setup.load.try_emplace("random-range-ratio", 1, fmt::format("{}", point.range_ratio));
  }
  job.topology = point.topology;
  if (job.topology.router) {
    job.topology.router->version = row["router"]["version"].string_or("");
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
