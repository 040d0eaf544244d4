#include "recipes/variables.hpp"

#include <algorithm>
#include <bit>

#include "matrix/load_block.hpp"

namespace infersweep::recipes {
namespace {

const char* word(bool value) {
  return value ? "true" : "false";
}

}  // namespace

Variables variables_of(const matrix::Job& job, const Surroundings& surroundings) {
  const matrix::Setup& setup = job.setup;
  const matrix::Topology& topology = job.topology;
  const int prefix_length = matrix::load_options_of(job).prefix_length;
  return {
      {"bin", surroundings.program_folder},
      {"device", surroundings.device},
      {"interface", surroundings.interface},
      {"rdma-devices", surroundings.rdma_devices},
      {"model", setup.model},
      {"model-path", setup.model_path},
      {"model-prefix", setup.model_prefix},
      {"revision", setup.revision},
      {"precision", setup.precision},
      {"runner", setup.runner},
      {"weights", setup.weights()},
      {"allow-long-context", word(setup.allow_long_context)},
      {"tp", std::to_string(topology.tp)},
      {"pp", std::to_string(topology.pp)},
      {"dcp-size", std::to_string(topology.dcp_size)},
      {"pcp-size", std::to_string(topology.pcp_size)},
      {"ep", std::to_string(topology.ep)},
      {"dp-attn", word(topology.dp_attention)},
      {"spec-decoding", topology.spec_decoding},
      {"router", topology.router ? topology.router->name : "none"},
      {"devices", std::to_string(topology.devices())},
      {"isl", std::to_string(job.lengths.input)},
      {"osl", std::to_string(job.lengths.output)},
      {"total-length", std::to_string(prefix_length + job.lengths.input + job.lengths.output)},
      {"conc", std::to_string(job.concurrency)},
      {"conc-ceiling", std::to_string(std::bit_ceil<unsigned>(std::max(job.concurrency, 64)))},
  };
}

}  // namespace infersweep::recipes
