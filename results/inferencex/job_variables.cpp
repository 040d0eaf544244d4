#include "inferencex/job_variables.hpp"

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/load_options.hpp"
#include "json/json.hpp"
#include "platform/machine.hpp"

namespace infersweep::results {
namespace {

/// Gathers the mistakes, and gives a harmless value for each. An empty variable counts as unset,
/// since a workflow sets every variable, whether or not the row has its field.
class Variables {
 public:
  static std::string optional(const std::string& name) {
    return std::string(trim(environment_variable(name.c_str()).value_or("")));
  }

  std::string required(const std::string& name) {
    std::string value = optional(name);
    if (value.empty()) {
      missing_.push_back(name);
    }
    return value;
  }

  int number(const std::string& name, int lowest, int highest) {
    const std::string text = required(name);
    const auto value = parse_integer(text);
    if (value && *value >= lowest && *value <= highest) {
      return static_cast<int>(*value);
    }
    if (!text.empty()) {
      reject(name, fmt::format("a whole number from {} to {}", lowest, highest));
    }
    return lowest;
  }

  int size(const std::string& name, int lowest = 1) {
    return number(name, lowest, max_parallel_size);
  }

  int size_or_one(const std::string& name) { return optional(name).empty() ? 1 : size(name); }

  bool flag(const std::string& name) {
    required(name);
    return flag_or_false(name);
  }

  bool flag_or_false(const std::string& name) {
    const std::string word = to_lower(optional(name));
    const bool is_true = word == "true" || word == "1" || word == "yes";
    if (!is_true && !word.empty() && word != "false" && word != "0" && word != "no") {
      reject(name, "true or false");
    }
    return is_true;
  }

  void reject(const std::string& name, std::string_view expected) {
    add_problem(
        fmt::format("{} must be {}, but it is '{}'", name, expected, printable(optional(name))));
  }

  void add_problem(std::string problem) { problems_.push_back(std::move(problem)); }

  void throw_if_wrong() {
    if (!missing_.empty()) {
      add_problem("these environment variables are not set: " + join(missing_, ", "));
    }
    if (!problems_.empty()) {
      throw Error(join(problems_, "\n"));
    }
  }

 private:
  std::vector<std::string> missing_;
  std::vector<std::string> problems_;
};

std::optional<Router> read_router(Variables& variables) {
  const std::string text = Variables::optional("ROUTER_METADATA");
  try {
    const JsonField router = JsonField::parse(text.empty() ? "null" : text, "ROUTER_METADATA");
    if (router.present()) {
      return Router{router["name"].string(), router["version"].string()};
    }
  } catch (const Error& error) {
    variables.add_problem(error.what());
  }
  return std::nullopt;
}

void read_late_sizes(Variables& variables, const std::string& prefix, Topology& topology) {
  topology.pp = variables.size_or_one(prefix + "PP_SIZE");
  topology.dcp_size = variables.size_or_one(prefix + "DCP_SIZE");
  topology.pcp_size = variables.size_or_one(prefix + "PCP_SIZE");
}

void read_single_node(Variables& variables, Job& job) {
  job.topology.tp = variables.size("TP");
  job.topology.ep = variables.size("EP_SIZE");
  job.topology.dp_attention = variables.flag("DP_ATTENTION");
  read_late_sizes(variables, "", job.topology);
  if (job.disaggregated) {
    variables.add_problem("DISAGG=true needs IS_MULTINODE=true");
  }
}

/// A role that may be absent may give its sizes as 0.
Workers read_workers(Variables& variables, const std::string& prefix, int least) {
  Workers workers{.count = variables.size(prefix + "NUM_WORKERS", 0),
                  .topology = {.tp = variables.size(prefix + "TP", least),
                               .ep = variables.size(prefix + "EP", least),
                               .dp_attention = variables.flag(prefix + "DP_ATTN")},
                  .hardware = Variables::optional(prefix + "HARDWARE")};
  read_late_sizes(variables, prefix, workers.topology);
  return workers;
}

Roles read_roles(Variables& variables) {
  Roles roles{.prefill = read_workers(variables, "PREFILL_", 1),
              .decode = read_workers(variables, "DECODE_", 0)};
  if (roles.prefill.hardware.empty() != roles.decode.hardware.empty()) {
    variables.add_problem("set both PREFILL_HARDWARE and DECODE_HARDWARE, or neither");
  }
  if (!(Variables::optional("PREFILL_GPUS") + Variables::optional("DECODE_GPUS")).empty()) {
    roles.prefill_gpus = variables.size("PREFILL_GPUS");
    roles.decode_gpus = variables.size("DECODE_GPUS", 0);
  }
  return roles;
}

std::optional<KvOffload> read_offload_variables(Variables& variables) {
  constexpr int most_gigabytes = 1'000'000;
  const std::string tier = variables.required("KV_OFFLOADING");
  if (tier != "dram") {
    if (!tier.empty() && tier != "none") {
      variables.reject("KV_OFFLOADING", "none or dram");
    } else if (!Variables::optional("KV_OFFLOAD_BACKEND").empty()) {
      variables.add_problem("KV_OFFLOAD_BACKEND needs KV_OFFLOADING=dram");
    }
    return std::nullopt;
  }
  KvOffload offload{.back_end = variables.required("KV_OFFLOAD_BACKEND"),
                    .gigabytes = 1.0 * variables.number("TOTAL_CPU_DRAM_GB", 0, most_gigabytes)};
  constexpr const char* name = "KV_OFFLOAD_BACKEND_METADATA";
  const std::string text = Variables::optional(name);
  try {
    const JsonField metadata = JsonField::parse(text.empty() ? "null" : text, name);
    if (metadata["name"].string_or(offload.back_end) != offload.back_end) {
      metadata["name"].reject("differs from KV_OFFLOAD_BACKEND");
    }
    offload.version = metadata["version"].string_or("");
  } catch (const Error& error) {
    variables.add_problem(error.what());
  }
  return offload;
}

/// The client's files have no labels, so the variables give them all.
void read_agentic_variables(Variables& variables, JobVariables& result) {
  Job& job = result.job;
  job.setup.model = variables.required("MODEL");
  job.concurrency = variables.number("CONC", 1, max_concurrency);
  job.topology.kv_offload = read_offload_variables(variables);
  if (auto& roles = job.roles; roles && roles->prefill_gpus == 0) {
    roles->prefill_gpus = roles->prefill.gpus();
    roles->decode_gpus = roles->decode.gpus();
  }
  const auto path_or = [](const char* name, const std::filesystem::path& usual) {
    const std::string path = Variables::optional(name);
    return path.empty() ? usual : std::filesystem::path(path);
  };
  result.result_folder = path_or("RESULT_DIR", "results");
  result.output_folder = path_or("AGENTIC_OUTPUT_DIR", ".");
  result.power_log = path_or("GPU_METRICS_CSV", result.result_folder / "gpu_metrics.csv");
}

}  // namespace

JobVariables read_job_variables() {
  Variables variables;
  Job job;
  job.setup.runner = variables.required("RUNNER_TYPE");
  job.setup.framework = variables.required("FRAMEWORK");
  job.setup.precision = variables.required("PRECISION");
  job.setup.model_prefix = variables.required("MODEL_PREFIX");
  job.setup.image = job.setup.framework == builtin_framework ? Variables::optional("IMAGE")
                                                             : variables.required("IMAGE");
  job.topology.spec_decoding = variables.required("SPEC_DECODING");
  job.topology.router = read_router(variables);
  const bool has_lengths = !is_among(Variables::optional("ISL"), {"", "0"});
  if (variables.flag_or_false("IS_AGENTIC") ||
      (!has_lengths && !Variables::optional("KV_OFFLOADING").empty())) {
    job.scenario.kind = Scenario::Kind::agentic;
  } else {
    job.scenario.lengths = {variables.number("ISL", 1, max_length),
                            variables.number("OSL", 1, max_length)};
  }
  job.disaggregated = variables.flag("DISAGG");
  job.kv_transfer = Variables::optional("KV_P2P_TRANSFER");
  job.recipe_fingerprint = Variables::optional("RECIPE_FINGERPRINT");
  if (variables.flag_or_false("IS_MULTINODE")) {
    job.roles = read_roles(variables);
  } else {
    read_single_node(variables, job);
  }

  const std::string power_log = Variables::optional("GPU_METRICS_CSV");
  JobVariables result{.job = job,
                      .result_stem = variables.required("RESULT_FILENAME"),
                      .power_log = power_log.empty() ? "gpu_metrics.csv" : power_log,
                      .requires_power = variables.flag_or_false("REQUIRE_POWER")};
  if (job.scenario.is_agentic()) {
    read_agentic_variables(variables, result);
  }
  if (contains(result.result_stem, "/")) {
    variables.reject("RESULT_FILENAME", "a name in the working folder");
  }
  variables.throw_if_wrong();
  return result;
}

}  // namespace infersweep::results
