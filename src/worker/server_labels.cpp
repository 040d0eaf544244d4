#include "worker/server_labels.hpp"

#include <algorithm>
#include <map>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "fit/catalogue.hpp"
#include "fit/gguf.hpp"
#include "inferencex/result_row.hpp"
#include "runners/failure.hpp"
#include "samples/aliases.hpp"

namespace infersweep::sweep {
namespace {

std::string text_of(const JsonField& field) {
  if (!field.present()) {
    return "";
  }
  return field.is_string() ? field.string() : field.text();
}

class Contradictions {
 public:
  explicit Contradictions(bool is_variant) : is_variant_(is_variant) {}

  void add(std::string_view key, std::string_view label, std::string_view fact) {
    lines_.push_back(
        fmt::format("'{}' is {}, and the server has {}", key, label, printable(fact, 100)));
  }

  /// An empty `fact` is one that the server does not give.
  template <class Label>
  void expect(std::string_view key, const Label& label, const std::string& fact) {
    if (const std::string text = fmt::format("{}", label); !fact.empty() && fact != text) {
      add(key, text, fact);
    }
  }

  /// This is for a label on how the engine computes. A variant is there to depart from its entry in
  /// such things, and its name says how. The number of GPUs and the kind of weights are never its
  /// own.
  template <class Label>
  void expect_unless_varied(std::string_view key, const Label& label, const std::string& fact) {
    if (!is_variant_) {
      expect(key, label, fact);
    }
  }

  void throw_if_any() const {
    if (!lines_.empty()) {
      throw runners::ClassedError(
          {runners::Failure::Class::config,
           "the server contradicts the entry's labels: " + join(lines_, "; ")});
    }
  }

 private:
  bool is_variant_;
  std::vector<std::string> lines_;
};

/// The values are the frameworks of those engines that name themselves in /v1/models.
std::string engine_behind(const load::Server& server, const std::string& label,
                          Contradictions& found) {
  const std::map<std::string, std::string> engines = {
      {"infersweep", builtin_framework}, {"vllm", "vllm"}, {"sglang", "sglang"},
      {"tensorrt_llm", "trt"},           {"atom", "atom"}, {"llamacpp", "llama.cpp"}};
  const std::optional<JsonField> model = server.listed_model();
  const auto engine = engines.find(model ? text_of((*model)["owned_by"]) : "");
  if (engine == engines.end()) {
    return "";
  }
  // A label such as "external" or "dynamo-vllm" claims no engine of these for the front.
  const std::string framework = results::canonical_framework(label);
  if (std::ranges::any_of(engines, [&](const auto& known) { return known.second == framework; })) {
    found.expect("framework", framework, engine->second);
  }
  return engine->second;
}

/// A label that names no GPU that we know may be any machine's.
void check_device(const std::string& label, const JsonField& facts, Contradictions& found) {
  const fit::Catalogue catalogue;
  const std::string device = text_of(facts["device"]);
  const std::string name = text_of(facts["device_name"]);
  const fit::Gpu* wanted = catalogue.gpu_named(results::canonical_hardware(label));
  const fit::Gpu* real = catalogue.gpu_of_device(name);
  const bool wants_gpu = wanted != nullptr || is_among(label, {"cuda", "hip"});
  if (device == "cpu"
          ? wants_gpu
          : !device.empty() &&
                (label == "cpu" || (wanted != nullptr && real != nullptr && wanted != real))) {
    found.add("runner", label, name.empty() ? device : fmt::format("{} ({})", device, name));
  }
}

void check_sizes(const std::string& role, const Topology& sizes, const JsonField& facts,
                 Contradictions& found) {
  found.expect(role + "tp", sizes.tp, text_of(facts["tensor_parallel_size"]));
  found.expect_unless_varied(role + "ep", sizes.ep, text_of(facts["expert_parallel_size"]));
  found.expect_unless_varied(role + "dp-attn", sizes.dp_attention, text_of(facts["dp_attention"]));
}

void check_ours(const Job& job, const JsonField& facts, Contradictions& found) {
  const Setup& setup = job.setup;
  found.expect_unless_varied("precision", results::canonical_precision(setup.precision),
                             text_of(facts["precision"]));
  found.expect("weights", setup.weights(), text_of(facts["weights"]));
  found.expect_unless_varied("spec-decoding", job.topology.spec_decoding,
                             text_of(facts["speculative_method"]));
  if (is_among(setup.kv_cache_dtype, {"bf16", "fp8"})) {
    found.expect_unless_varied("kv-cache-dtype", setup.kv_cache_dtype,
                               text_of(facts["kv_cache_dtype"]));
  }
  const bool has_roles = facts["prefill"].present();
  found.expect("disagg", job.disaggregated, has_roles ? "true" : "false");
  if (!job.roles || !has_roles) {
    check_sizes("", job.roles ? job.roles->prefill.topology : job.topology, facts, found);
    return;
  }
  found.expect("prefill num-worker", job.roles->prefill.count, text_of(facts["prefill_workers"]));
  found.expect("decode num-worker", job.roles->decode.count, text_of(facts["decode_workers"]));
  check_sizes("prefill ", job.roles->prefill.topology, facts["prefill"], found);
  check_sizes("decode ", job.roles->decode.topology, facts, found);
}

/// `facts` are its arguments, from /server_info.
void check_sglang(const Job& job, const JsonField& facts, Contradictions& found) {
  constexpr int most_ranks = 1 << 15;
  if (job.roles || !facts["tp_size"].present()) {
    return;
  }
  const Topology& sizes = job.topology;
  const bool has_dp_attention = facts["enable_dp_attention"].boolean_or(false);
  const int replicas = has_dp_attention ? 1 : facts["dp_size"].int32_or(1, 1, most_ranks);
  found.expect("tp", sizes.tp, std::to_string(facts["tp_size"].int32(1, most_ranks) * replicas));
  found.expect("pp", sizes.pp, text_of(facts["pp_size"]));
  found.expect("ep", sizes.ep, text_of(facts["ep_size"]));
  found.expect("dp-attn", sizes.dp_attention, has_dp_attention ? "true" : "false");
  found.expect("weights", job.setup.weights(),
               text_of(facts["load_format"]) == "dummy" ? "synthetic" : "real");
  const std::string speculation = text_of(facts["speculative_algorithm"]);
  if (speculation.empty() != (sizes.spec_decoding == "none")) {
    found.add("spec-decoding", sizes.spec_decoding, speculation.empty() ? "none" : speculation);
  }
  if (contains(job.setup.precision, "16")) {
    found.expect("precision", job.setup.precision, text_of(facts["quantization"]));
  }
}

void check_gguf(const std::string& precision, const std::string& file, Contradictions& found) {
  const std::optional<int> bits = fit::weight_bits_of_gguf(file);
  for (const int claimed : {32, 16, 8, 4}) {
    if (contains(precision, std::to_string(claimed))) {
      if (bits && *bits != claimed) {
        found.add("precision", precision,
                  *bits == 0 ? "a GGUF file of another type"
                             : fmt::format("a GGUF file with {}-bit weights", *bits));
      }
      return;
    }
  }
}

}  // namespace

ServerFacts check_labels(const Job& job, const LiveServer& server,
                         const std::vector<runners::StartedProcess>& processes,
                         const JsonField& description, const std::string& plain_format) {
  if (job.setup.miniature) {
    return {};
  }
  Contradictions found(!job.setup.variant.empty() && job.setup.url.empty());
  JsonField facts = description;
  std::string quantization;  // It is the value of vLLM's or SGLang's flag of that name.
  if (!job.setup.url.empty()) {
    const std::string engine = engine_behind(server.front(), job.setup.framework, found);
    if (engine == builtin_framework) {
      facts = server.front().ask("/version").value_or(description);
    } else if (engine == "sglang") {
      facts = server.front().ask("/server_info").value_or(description);
      check_sglang(job, facts, found);
      quantization = text_of(facts["quantization"]);
    } else if (engine == "llama.cpp" && server.front().is_on_loopback()) {
      check_gguf(job.setup.precision,
                 text_of(server.front().ask("/props").value_or(description)["model_path"]), found);
    }
    check_device(job.setup.runner, facts, found);
  }
  if (facts["precision"].present()) {
    check_ours(job, facts, found);
  }
  for (const runners::StartedProcess& process : processes) {
    quantization += runners::flag_value("--quantization", process.command.argv);
    if (const std::string model = runners::flag_value("--model", process.command.argv);
        model.ends_with(".gguf") && (job.setup.variant.empty() || model == job.setup.model_path)) {
      check_gguf(job.setup.precision, model, found);
    }
  }
  found.throw_if_any();
  // ModelOpt's checkpoints may say that they are quantised only in a file of their own.
  const bool is_rounded = !quantization.empty() && !quantization.starts_with("modelopt") &&
                          job.setup.has_real_weights();
  return {is_rounded ? plain_format : text_of(facts[results::quantised_key]),
          text_of(facts["prefix_caching"]) == "false" ||
              text_of(facts["disable_radix_cache"]) == "true"};
}

}  // namespace infersweep::sweep
