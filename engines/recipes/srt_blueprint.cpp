#include "recipes/srt_blueprint.hpp"

#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "json/python_json.hpp"
#include "recipes/srt_layers.hpp"
#include "srt/values.hpp"

namespace infersweep::recipes {
namespace {

std::string text_or(const YamlNode& node, const std::string& usual) {
  return node.present() ? node.text : usual;
}

/// Returns an object's members without its braces, each with ", " after it, so that a recipe can
/// add one that holds an address.
std::string members_of(Json object, const char* left_out) {
  object.erase(left_out);
  const std::string text = to_python_text(object);
  return object.empty() ? "" : text.substr(1, text.size() - 2) + ", ";
}

std::string kv_events_of(const srt::Recipe& source, const srt::Role& role) {
  const YamlNode& all = source.root["backend"]["kv_events_config"];
  const YamlNode& own = all[role.name];
  if (!(all.boolean() == true && source.is_disaggregated()) && own.boolean() != true &&
      own.kind != YamlNode::Kind::map) {
    return "";
  }
  Json config = {{"publisher", "zmq"}, {"topic", "kv-events"}};
  if (source.backend == srt::Backend::vllm) {
    config["enable_kv_cache_events"] = true;
  }
  config.update(own.kind == YamlNode::Kind::map ? srt::json_of(own) : Json::object());
  return members_of(config, "endpoint");
}

/// A role's own connector goes before the back end's, which is NIXL if the key is absent.
std::string connector_of(const srt::Recipe& source, const srt::Role& role) {
  const YamlNode& backend = source.root["backend"];
  const std::string name =
      text_or(role.options["connector"],
              backend.find("connector") == nullptr ? "nixl" : backend["connector"].text);
  return is_among(name, {"null", "none"}) ? "" : name;
}

std::string indices_of(int first, int count) {
  std::vector<std::string> indices;
  for (int index = first; index < first + count; ++index) {
    indices.push_back(std::to_string(index));
  }
  return join(indices, ",");
}

/// A worker has a process on each of its nodes. Under Dynamo, vLLM's DP has one for each rank
/// instead, or one for each node that serves by itself.
void add_worker(std::vector<Member>& workers, Member member, const srt::WorkerPlace& place,
                const srt::Recipe& source, const std::string& dp_mode, int rank_gpus) {
  member.worker_nodes = place.nodes;
  member.gpus = dp_mode == "per_gpu" ? rank_gpus : place.gpus;
  member.inputs["dp-mode"] = Value::of_text(dp_mode);
  member.inputs["process-gpus"] = Value::of_integer(*member.gpus);
  member.inputs["local-dp-ranks"] = Value::of_integer(*member.gpus / rank_gpus);
  member.inputs["worker-gpus"] = Value::of_integer(std::int64_t{place.nodes} * place.gpus);
  for (int rank = 0; rank < place.nodes * place.gpus; rank += *member.gpus) {
    member.node_rank = rank / place.gpus;
    member.node = place.first_node + member.node_rank;
    member.name = rank == 0 ? member.leader
                  : dp_mode == "per_gpu"
                      ? fmt::format("{}-rank{}", member.leader, rank / rank_gpus)
                      : fmt::format("{}-node{}", member.leader, member.node_rank);
    member.serves = rank == 0 || !dp_mode.empty();
    member.inputs["dp-rank"] = Value::of_integer(rank / rank_gpus);
    member.inputs["node-id"] = Value::of_integer(member.node - source.head_node);
    member.inputs["gpu-indices"] =
        Value::of_text(indices_of(place.first_gpu + rank % place.gpus, *member.gpus));
    workers.push_back(member);
  }
}

std::vector<Member> workers_of(const srt::Recipe& source, const ProcessRecipe& engine,
                               const Job& job) {
  std::vector<Member> workers;
  const Roles& labels = *job.roles;
  for (const srt::Role& role : source.roles) {
    const Workers& labelled = role.name == "decode" ? labels.decode : labels.prefill;
    Member member = Member::of(engine, job);
    member.role = our_name_of(role);
    member.topology = labelled.topology;
    const bool is_mixed =
        source.is_disaggregated() && labels.prefill.hardware != labels.decode.hardware;
    member.hardware = is_mixed ? labelled.hardware : "";
    member.inputs = {{"kv-events", Value::of_text(kv_events_of(source, role))},
                     {"connector", Value::of_text(connector_of(source, role))}};
    const bool has_ranks = source.backend == srt::Backend::vllm &&
                           source.frontend == srt::Frontend::dynamo && !job.setup.mock &&
                           srt::option_of(role.options, "data-parallel-size").present();
    for (int index = 0; index < role.workers; ++index) {
      member.leader = name_of_worker(engine, member.role, index, role.workers);
      add_worker(workers, member, role.places[index], source,
                 has_ranks ? text_or(source.root["backend"]["dp_launch_mode"], "per_gpu") : "",
                 has_ranks ? role.gpus_of_dp_rank() : 1);
    }
  }
  return workers;
}

/// It is the options' name for the model, or else the last part of the model's path.
std::string served_name_of(const srt::Recipe& source, const Job& job) {
  for (const srt::Role& role : source.roles) {
    const std::string& name = srt::option_of(role.options, "served-model-name").text;
    if (!name.empty() && source.backend != srt::Backend::trtllm) {
      return name;
    }
  }
  const std::string& path = job.setup.model_path;
  const std::string trimmed = path.substr(0, path.find_last_not_of('/') + 1);
  return trimmed.substr(trimmed.rfind('/') + 1);
}

/// Earlier revisions use NATS, and one of them has no setting for it.
std::string request_plane_of(const YamlNode& dynamo, const std::string& revision) {
  return revision == "a98738de"
             ? "nats"
             : text_or(dynamo["request_plane"], revision == "v1.0.50" ? "tcp" : "nats");
}

/// A name without a tag is an alias of some cluster's own.
std::string image_or(const YamlNode& name, const std::string& usual) {
  return contains(name.text, ":") ? name.text : usual;
}

Variables inputs_of(const srt::Recipe& source, const Job& job, const SrtSite& site) {
  const YamlNode& root = source.root;
  const YamlNode& dynamo = root["dynamo"];
  const YamlNode& frontend = root["frontend"];
  const YamlNode& mooncake = root["backend"]["mooncake_kv_store"];
  const bool installs = source.frontend == srt::Frontend::dynamo && site.installs_dynamo &&
                        dynamo["install"].boolean().value_or(true);
  const bool is_release = !dynamo["hash"].present() && !dynamo["wheel"].present();
  const std::string header =
      text_or(frontend["nginx_session_affinity_header"], "X-Dynamo-Session-ID");
  Variables inputs = {
      {"head-node", Value::of_integer(source.head_node)},
      {"frontend-nodes", Value::of_list(to_vector(source.frontend_nodes, Value::of_integer))},
      {"has-nginx", Value::of_boolean(source.has_nginx)},
      {"has-mooncake", Value::of_boolean(mooncake.present() && !job.setup.mock)},
      {"site-has-services", Value::of_boolean(site.has_services)},
      {"installs-dynamo", Value::of_boolean(installs)},
      {"publishes-events",
       Value::of_boolean(root["backend"]["publish_events_and_metrics"].boolean() == true)},
      {"node-gpus", Value::of_integer(source.node_gpus)},
      {"nats-payload-mb",
       Value::of_integer(root["infra"]["nats_max_payload_mb"].integer().value_or(1))}};
  for (const auto& [name, text] : std::initializer_list<std::pair<const char*, std::string>>{
           {"srt-revision", site.revision},
           {"served-name", served_name_of(source, job)},
           {"gpu-type", root["resources"]["gpu_type"].text},
           {"request-plane", request_plane_of(dynamo, site.revision)},
           {"dynamo-release", is_release ? text_or(dynamo["version"], "0.8.0") : ""},
           {"dynamo-wheel", dynamo["wheel"].text},
           {"dynamo-commit", dynamo["hash"].text},
           {"setup-script", site.setup_script},
           {"nginx-image", image_or(frontend["nginx_container"], "nginx:1.27.4")},
           {"affinity-header", frontend["nginx_session_affinity"].boolean() == true
                                   ? replace_all(to_lower(header), "-", "_")
                                   : ""},
           {"mooncake-image", image_or(mooncake["container"], job.setup.image)},
           {"store-config",
            mooncake["store_config"].present()
                ? members_of(srt::json_of(mooncake["store_config"]), "master_server_address")
                : ""}}) {
    inputs[name] = Value::of_text(text);
  }
  return inputs;
}

/// A directive's value may have the quotes that a line of a batch script needs.
std::vector<std::string> slurm_options_of(const YamlNode& options) {
  return to_vector(options.members, [](const YamlMember& option) {
    std::string value = option.value->text;
    if (value.size() > 1 && value.front() == value.back() &&
        (value.front() == '\'' || value.front() == '"')) {
      value = value.substr(1, value.size() - 2);
    }
    return fmt::format("--{}{}{}", option.key, value.empty() ? "" : "=", value);
  });
}

/// A recipe's options may name files under these three folders. A mount with no source is left out.
std::vector<MountRecipe> mounts_of(const srt::Recipe& source, const Job& job) {
  const std::string location = source.location_of(source.root, "extra_mount");
  const Template configs("${srt-configs}", location);
  std::vector<MountRecipe> mounts = {{Template("${folder}", location), "/logs"},
                                     {configs, "/configs"}};
  if (job.setup.model_path.starts_with('/')) {
    mounts.push_back({Template("${model-path}", location), "/model", "ro"});
  }
  for (const std::string& mount : source.root["extra_mount"].texts()) {
    const std::vector<std::string_view> parts = split(mount, ':');
    const std::string path = replace_all(parts[0], "${", "$${");
    // Any other path starts at srt-slurm's checkout, which holds its `configs`.
    const std::string pattern = path == "tmpfs" || path.starts_with('/') ? path
                                : path.starts_with("configs/")
                                    ? "${srt-configs}" + path.substr(path.find('/'))
                                    : "${srt-configs}/../" + path;
    mounts.push_back({Template(pattern, location), std::string(parts[1]),
                      std::string(parts.size() > 2 ? parts[2] : "")});
  }
  return mounts;
}

LaunchExtras extras_of(const srt::Recipe& source, const Job& job, const SrtSite& site) {
  // Its keys are sorted, as they are when a stored launch is read.
  const std::string contents =
      JsonField::parse(to_text(srt::json_of(source.root)), source.file).text();
  LaunchExtras extras{source.client_node,
                      slurm_options_of(source.root["sbatch_directives"]),
                      mounts_of(source, job),
                      {source.name, contents, site.revision, job.corrections}};
  if (const YamlNode& limit = source.root["slurm"]["time_limit"]; limit.present()) {
    extras.batch_options.push_back("--time=" + limit.text);
  }
  if (const auto partition = job.settings.find("SLURM_PARTITION");
      partition != job.settings.end()) {
    extras.batch_options.push_back("--partition=" + partition->second);
  }
  return extras;
}

}  // namespace

std::string launching_recipe_of(const srt::Recipe& source, const Job& job) {
  const bool has_dynamo = source.frontend == srt::Frontend::dynamo;
  if (job.setup.mock && !has_dynamo) {
    fail("{}: 'weights: mock' needs Dynamo's front end",
         source.location_of(source.root["frontend"], "type"));
  }
  return fmt::format("srt/{}{}", has_dynamo ? "dynamo-" : "",
                     job.setup.mock ? "mock" : srt::framework_of(source.backend));
}

Blueprint blueprint_of(const srt::Recipe& source, const Recipe& recipe, const Job& job,
                       const SrtSite& site) {
  const YamlNode& health = source.root["health_check"];
  if (recipe.engine() == nullptr || !recipe.engine()->is_worker) {
    fail("the recipe {} has no 'worker'", launching_recipe_of(source, job));
  }
  Blueprint blueprint{
      .inputs = inputs_of(source, job, site),
      .workers = workers_of(source, *recipe.engine(), job),
      // srt-slurm gives them to no MPI job.
      .step_options = source.backend == srt::Backend::trtllm
                          ? std::vector<std::string>()
                          : slurm_options_of(source.root["srun_options"]),
      .extras = extras_of(source, job, site),
      .start_up_seconds = static_cast<double>(health["max_attempts"].integer().value_or(180) *
                                              health["interval_seconds"].integer().value_or(10))};
  blueprint.inputs["head-host"] =
      Value::of_gap({plan::Text::Part::Kind::host, blueprint.workers.front().name});
  blueprint.layers = layers_of(source, job, site.revision, blueprint.extras.origin.notes);
  return blueprint;
}

}  // namespace infersweep::recipes
