#include "worker/server_labels.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "fit/catalogue.hpp"
#include "fit/gguf.hpp"
#include "runners/failure.hpp"
#include "samples/aliases.hpp"

namespace infersweep::sweep {
namespace {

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

  template <class Label, class Fact>
  void expect(std::string_view key, const Label& label, const std::optional<Fact>& fact) {
    expect(key, label, fact ? fmt::format("{}", *fact) : "");
  }

  /// This is for a label on how the engine computes. A variant is there to depart from its entry in
  /// such things, and its name says how. The number of GPUs and the kind of weights are never its
  /// own.
  template <class Label, class Fact>
  void expect_unless_varied(std::string_view key, const Label& label, const Fact& fact) {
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

/// A label such as "external" or "dynamo-vllm" claims none of the known engines for the front.
void check_framework(const std::string& label, const std::string& fact, Contradictions& found) {
  const std::string framework = results::canonical_framework(label);
  if (std::ranges::any_of(load::known_engines,
                          [&](const auto& known) { return known.second == framework; })) {
    found.expect("framework", framework, fact);
  }
}

/// A label that names no GPU that we know may be any machine's.
void check_device(const std::string& label, const ServerDescription& server,
                  Contradictions& found) {
  const fit::Catalogue catalogue;
  const std::string& device = server.device;
  const std::string& name = server.device_name;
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

void check_sizes(const std::string& role, const Topology& labels, const ReportedSizes& sizes,
                 Contradictions& found) {
  found.expect(role + "tp", labels.tp, sizes.tp);
  found.expect(role + "pp", labels.pp, sizes.pp);
  found.expect_unless_varied(role + "ep", labels.ep, sizes.ep);
  found.expect_unless_varied(role + "dp-attn", labels.dp_attention, sizes.dp_attention);
}

void check_settings(const Job& job, const ServerDescription& server, Contradictions& found) {
  const Setup& setup = job.setup;
  const std::string& speculation = job.topology.spec_decoding;
  found.expect_unless_varied("precision", results::canonical_precision(setup.precision),
                             server.precision);
  if (contains(setup.precision, "16")) {
    found.expect("precision", setup.precision, server.quantization);
  }
  found.expect("weights", setup.weights(), server.weights);
  found.expect_unless_varied("spec-decoding", speculation, server.spec_decoding);
  if (speculation == "none") {
    found.expect("spec-decoding", speculation, server.speculative_algorithm);
  }
  // A forced result must never pass for a real one, whatever a variant is called.
  if (server.forced_acceptance &&
      (*server.forced_acceptance > 0) != job.server_forces_acceptance()) {
    found.add("acceptance-length", job.acceptance.value_or(Acceptance()).label(),
              *server.forced_acceptance > 0
                  ? fmt::format("it forced to {:g}", *server.forced_acceptance)
                  : "real acceptance");
  }
  if (is_among(setup.kv_cache_dtype, {"bf16", "fp8"})) {
    found.expect_unless_varied("kv-cache-dtype", setup.kv_cache_dtype, server.kv_cache_dtype);
  }
  if (job.scenario.is_agentic()) {
    found.expect_unless_varied("kv-offloading", job.topology.kv_offload ? "dram" : "none",
                               server.kv_offloading);
  }
  found.expect("disagg", job.disaggregated, server.disaggregated);
  if (!job.roles || server.disaggregated != true) {
    check_sizes("", job.roles ? job.roles->prefill.topology : job.topology, server.sizes, found);
    return;
  }
  found.expect("prefill num-worker", job.roles->prefill.count, server.prefill.workers);
  found.expect("decode num-worker", job.roles->decode.count, server.sizes.workers);
  check_sizes("prefill ", job.roles->prefill.topology, server.prefill, found);
  check_sizes("decode ", job.roles->decode.topology, server.sizes, found);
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
                         ServerDescription description, const std::string& plain_format) {
  if (job.setup.miniature) {
    return {};
  }
  Contradictions found(!job.setup.variant.empty() && job.setup.url.empty());
  const load::ListedModel listed = server.front().listed_model();
  if (listed.is_mock && !job.setup.mock) {
    found.add("weights", job.setup.weights(),
              "Dynamo's mock workers, since its context is 0 tokens; set 'weights: mock'");
  }
  if (!job.setup.url.empty()) {
    const std::string& framework = listed.framework;
    check_framework(job.setup.framework, framework, found);
    description = describe_running(server.front(), framework).value_or(description);
    check_gguf(job.setup.precision, description.model_file, found);
    check_device(job.setup.runner, description, found);
  }
  // An engine that does not tell of its roles may have described only one worker.
  if (!job.roles || description.disaggregated.has_value()) {
    check_settings(job, description, found);
  }
  std::string quantization = description.quantization;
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
  return {is_rounded ? plain_format : description.quantised_from, description.has_no_cache};
}

}  // namespace infersweep::sweep
