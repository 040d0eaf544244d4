#include "fit/warnings.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace infersweep::fit {
namespace {

using matrix::Config;
using matrix::Curve;

/// The equal servers of one role.
struct Servers {
  std::string role;  ///< Begins a message.
  const Topology& topology;
  int count;
  std::string_view hardware;
  bool keeps_sequences;  ///< A prefill worker hands them on.
};

std::vector<Servers> servers_of(const Config& config, const Curve& curve) {
  if (!config.multinode) {
    return {{"", curve.topology, 1, config.setup.runner, true}};
  }
  std::vector<Servers> all;
  for (const Workers* workers : {&curve.prefill, &curve.decode}) {
    const bool decodes = workers == &curve.decode;
    if (workers->count > 0) {
      all.push_back({decodes ? "decode: " : "prefill: ", workers->topology, workers->count,
                     workers->hardware.empty() ? config.setup.runner : workers->hardware,
                     decodes || curve.decode.count == 0});
    }
  }
  return all;
}

std::string heads_problem(const KnownModel& model, const Topology& topology) {
  const int tp = topology.dp_attention ? 1 : topology.tp;
  const ModelShape& shape = model.shape;
  if (shape.query_heads % tp != 0) {
    return fmt::format("the {} attention heads of {} do not divide by tp {}", shape.query_heads,
                       model.name, tp);
  }
  if (shape.kv_heads % tp != 0 && tp % shape.kv_heads != 0) {
    return fmt::format("the {} KV heads of {} neither divide by tp {} nor repeat evenly over it",
                       shape.kv_heads, model.name, tp);
  }
  return "";
}

/// The least that one GPU must hold: no activations, no graphs, and every weight spread evenly.
class Memory {
 public:
  Memory(const ModelShape& shape, const Format& format, const Servers& servers, int tokens) {
    const Topology& topology = servers.topology;
    // vLLM's data-parallel workers are written with tp 1, and their width as ep.
    const double ranks = std::max(topology.tp, topology.ep);
    const double stages = static_cast<double>(topology.pp) * topology.pcp_size;
    const double attention_ranks = topology.dp_attention ? 1 : topology.tp;
    const double cache_shards =
        std::min(attention_ranks, static_cast<double>(shape.kv_heads) * topology.dcp_size);
    weights_ = shape.parameters * format.weight_bytes / (ranks * stages);
    per_sequence_ = (shape.cached_values(tokens) * format.cache_bytes / cache_shards +
                     shape.state_bytes / attention_ranks) /
                    stages;
    replicas_ = servers.count * ranks / attention_ranks;
  }

  [[nodiscard]] double weights() const { return weights_; }

  [[nodiscard]] double cache(int concurrency) const {
    return std::ceil(concurrency / replicas_) * per_sequence_;
  }

 private:
  double weights_;
  double per_sequence_;
  double replicas_;  ///< Groups of GPUs that share out the sequences.
};

std::string gibibytes(double bytes) {
  return fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

/// `concurrencies` is sorted.
std::string memory_problem(const KnownModel& model, const Memory& memory, const Gpu& gpu,
                           const std::vector<int>& concurrencies) {
  const std::string room = fmt::format("the {} of each {}", gibibytes(gpu.memory_bytes), gpu.name);
  if (memory.weights() > gpu.memory_bytes) {
    return fmt::format("the weights of {} cannot fit: they need {} of {}", model.name,
                       gibibytes(memory.weights()), room);
  }
  for (const int concurrency : concurrencies) {
    if (memory.weights() + memory.cache(concurrency) > gpu.memory_bytes) {
      return fmt::format(
          "from conc {} the weights and KV cache of {} cannot fit: they need {} + {} of {}",
          concurrency, model.name, gibibytes(memory.weights()),
          gibibytes(memory.cache(concurrency)), room);
    }
  }
  return "";
}

void warn_about_curve(const Config& config, const Curve& curve,
                      const std::vector<int>& concurrencies, Catalogue& catalogue,
                      Problems& warnings) {
  const Setup& setup = config.setup;
  const auto warn = [&](int line, std::string_view role, const std::string& problem) {
    if (!problem.empty()) {
      warnings.enter_file(config.file);
      warnings.add(line, fmt::format("{}: {}{}", setup.config_key, role, problem));
    }
  };
  const KnownModel* model = catalogue.model_of(setup);
  const Format* format = format_of(setup.precision);
  for (const Servers& servers : servers_of(config, curve)) {
    const Gpu* gpu = catalogue.gpu_of(servers.hardware);
    // Our own engine deals heads out unevenly, as long as each rank gets one.
    const bool is_uneven = setup.framework == builtin_framework && model != nullptr &&
                           servers.topology.tp <= model->shape.query_heads;
    if (model != nullptr && !is_uneven) {
      warn(curve.line, servers.role, heads_problem(*model, servers.topology));
    }
    if (gpu == nullptr || format == nullptr) {
      continue;
    }
    if (format->needs != nullptr && !gpu->flops.contains(format->needs)) {
      warn((*config.entry)["precision"].line, "",
           fmt::format(
               "the {} lacks {} instructions, so its engine must widen the weights or refuse",
               gpu->name, format->needs));
    }
    if (model != nullptr) {
      // An agentic curve has no lengths, so only its weights are known.
      const bool has_cache = servers.keeps_sequences && !curve.scenario.is_agentic();
      const Memory memory(model->shape, *format, servers,
                          curve.scenario.lengths.input + curve.scenario.lengths.output);
      warn(curve.line, servers.role,
           memory_problem(*model, memory, *gpu, has_cache ? concurrencies : std::vector<int>{}));
    }
  }
}

}  // namespace

void warn_about_rows(const std::vector<matrix::Row>& rows, Catalogue& catalogue,
                     Problems& warnings) {
  for (auto first = rows.begin(); first != rows.end();) {
    std::vector<int> concurrencies;
    auto next = first;
    for (; next != rows.end() && next->curve == first->curve; ++next) {
      concurrencies.insert(concurrencies.end(), next->concurrencies.begin(),
                           next->concurrencies.end());
    }
    std::ranges::sort(concurrencies);
    warn_about_curve(*first->config, *first->curve, concurrencies, catalogue, warnings);
    first = next;
  }
}

}  // namespace infersweep::fit
