#include "outcome/stored_launch.hpp"

#include <climits>

#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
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
                                        "rdma-devices", "script", "srt-configs"})) {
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
          {"needs_model_config", service.needs_model_config},
          {"applies_templates", service.applies_templates},
          {"start_up_seconds", service.start_up_seconds}};
}

void add_placement_record(Json& record, const plan::PlannedProcess& process) {
  const auto add_if = [&](bool is_set, const char* key, const Json& value) {
    if (is_set) {
      record[key] = value;
    }
  };
  add_if(process.node != 0, "node", process.node);
  add_if(process.gpus.has_value(), "gpus", process.gpus.value_or(0));
  add_if(process.sees_all_gpus, "sees_all_gpus", true);
  add_if(process.mpi_nodes > 0, "mpi_nodes", process.mpi_nodes);
  add_if(!process.hardware.empty(), "hardware", process.hardware);
  add_if(!process.step_options.empty(), "step_options", process.step_options);
  add_if(!process.port_counts.empty(), "port_counts", process.port_counts);
}

Json srt_record(const plan::LaunchPlan& plan) {
  const auto mounts = to_vector(plan.mounts, [](const plan::PlannedMount& mount) {
    return Json{{"source", template_of(mount.source)},
                {"target", mount.target},
                {"options", mount.options}};
  });
  return {{"name", plan.origin.name},
          {"revision", plan.origin.revision},
          {"contents", parse_in_order(plan.origin.contents, plan.origin.name)},
          {"notes", plan.origin.notes},
          {"load_node", plan.load_node},
          {"batch_options", plan.batch_options},
          {"mounts", mounts}};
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

recipes::Template fixed_value(recipes::Value value) {
  return recipes::Template::of_value(std::move(value), "the stored launch");
}

recipes::Template read_number(const JsonField& field, int most) {
  return fixed_value(recipes::Value::of_integer(field.int32_or(0, 0, most)));
}

void read_probe(const JsonField& record, recipes::ProcessRecipe& process) {
  using Kind = plan::Probe::Kind;
  const std::string path = record["health_path"].string_or("");
  const JsonField counts = record["health_count"];
  for (const JsonField& count : counts.is_object() ? std::vector{counts} : counts.items()) {
    process.counts.push_back({{count["at"].string()}, read_number(count["least"], 1 << 20)});
    for (const std::string& key : count["where"].keys()) {
      process.counts.back().count.where[key] = count["where"][key].plain_items();
    }
  }
  process.probe = {counts.present()                          ? Kind::count
                   : record["health_port"].boolean_or(false) ? Kind::tcp
                   : path.empty()                            ? Kind::none
                                                             : Kind::http,
                   path};
}

void read_placement(const JsonField& record, recipes::ProcessRecipe& process) {
  process.node = read_number(record["node"], recipes::max_nodes - 1);
  if (record["gpus"].present()) {
    process.gpus = read_template(record["gpus"]);
  }
  process.sees_all_gpus =
      fixed_value(recipes::Value::of_boolean(record["sees_all_gpus"].boolean_or(false)));
  process.mpi_nodes = record["mpi_nodes"].int32_or(0, 0, recipes::max_nodes);
  process.hardware = record["hardware"].string_or("");
  process.step_options = record["step_options"].plain_items();
  for (const std::string& name : record["port_counts"].keys()) {
    process.port_counts[name] = read_number(record["port_counts"][name], INT_MAX);
  }
}

recipes::LaunchExtras read_extras(const JsonField& record) {
  const auto mounts = to_vector(record["mounts"].items(), [](const JsonField& mount) {
    return recipes::MountRecipe{read_template(mount["source"]), mount["target"].string(),
                                mount["options"].string()};
  });
  return {record["load_node"].int32_or(0, 0, recipes::max_nodes - 1),
          record["batch_options"].plain_items(),
          mounts,
          {record["name"].string_or(""), record["contents"].plain(),
           record["revision"].string_or(""), record["notes"].plain_items()}};
}

recipes::ProcessRecipe read_process(const JsonField& record, StoredJob& stored) {
  recipes::ProcessRecipe process{.name = record["name"].string(),
                                 .command = read_command(record["command"]),
                                 .after = record["after"].plain_items(),
                                 .starts_last = record["starts_last"].boolean_or(false)};
  read_probe(record, process);
  read_placement(record, process);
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
    layer.files[name] = read_template(record["files"][name]);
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
  if (record["image"].present()) {
    process.image = fixed_value(recipes::Value::of_text(record["image"].string()));
  }
  return process;
}

}  // namespace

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
    }
    for (const plan::ProbeCount& count : probe.counts) {
      record["health_count"].push_back(
          {{"at", count.at}, {"least", count.least}, {"where", count.where}});
    }
    if (!process.key_variable.empty() || !process.key_flag.empty()) {
      record.update({{"key_variable", process.key_variable},
                     {"key_flag", process.key_flag},
                     {"open_routes", process.open_routes}});
    }
    if (process.is_forced_to_loopback) {
      record["force_loopback"] = true;
    }
    add_placement_record(record, process);
    if (process.image != job.setup.image) {
      record["image"] = process.image;
    }
  }
  Json record = {{"processes", processes}, {"service", service_record(outcome.service)}};
  if (!outcome.plan.origin.name.empty()) {
    record["srt_slurm"] = srt_record(outcome.plan);
  }
  return record;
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
                  .needs_model_config = service["needs_model_config"].boolean_or(true),
                  .applies_templates = service["applies_templates"].boolean_or(true),
                  .start_up_seconds = service["start_up_seconds"].number_or(0, 0, 1e9)},
      .is_finished = true,
      .extras = read_extras(record["srt_slurm"])};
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

}  // namespace infersweep::sweep
