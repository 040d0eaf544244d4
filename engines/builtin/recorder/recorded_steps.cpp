#include "recorder/recorded_steps.hpp"

#include "bench/sequences.hpp"
#include "bench/steps.hpp"
#include "gpu/gpu_device.hpp"
#include "kernels/coded_rows.hpp"
#include "recorder/recording_runtime.hpp"

namespace infersweep::recorder {
namespace {

namespace gpu = kernels::gpu;

constexpr int largest = 1 << 24;

kernels::WeightFormat format_named(const JsonField& name) {
  for (const kernels::WeightFormat format : kernels::weight_formats) {
    if (name.string() == name_of(format)) {
      return format;
    }
  }
  name.reject("is no weight format");
}

std::unique_ptr<kernels::Device> device_for(const JsonField& chip, bool has_libraries, Log& log) {
  const gpu::GpuFacts facts{
      .architecture = chip["target"].string(),
      .memory_bytes = static_cast<std::uint64_t>(chip["memory_bytes"].number(0, 1e15)),
      .compute_units = chip["compute_units"].int32(1, largest),
      .lanes = chip["lanes"].int32(32, 64)};
  gpu::Options options{.assumed = {{facts.lanes == 32 ? gpu::Tiles::mma : gpu::Tiles::mfma, {}}}};
  std::ranges::transform(chip["narrow_formats"].items(),
                         std::back_inserter(options.assumed->narrow_formats), format_named);
  if (!has_libraries) {
    options.libraries.clear();
  }
  return gpu::make_device(make_recording_runtime(facts, log), options);
}

}  // namespace

Json record_steps(const JsonField& request) {
  Log log = Json::array();
  const JsonField chip = request["chip"];
  const auto device = device_for(chip, request["libraries"].boolean(), log);
  const double matrix_rate = chip["operations_per_second"].number(1, 1e18);
  const kernels::MeasuredRates rates{chip["bytes_per_second"].number(1, 1e18), matrix_rate,
                                     matrix_rate};

  // The length is the model's own limit, since some scratch and grids depend on that. Only a prompt
  // that is longer raises it.
  const model::Config config = model::read_config(JsonField::load(request["config"].string()));
  const int length = request["input_length"].int32(0, largest);
  const std::vector<int> batch_sizes = request["batch_sizes"].integers(1, largest);
  const model::Options options{.precision = format_named(request["precision"]),
                               .max_length = length > config.usual_context() ? length : 0,
                               .allow_long_context = true,
                               .max_sequences = std::ranges::max(batch_sizes),
                               .max_step_tokens = device->info().step_tokens,
                               .cache_format = request["fp8_cache"].boolean()
                                                   ? kernels::CacheFormat::fp8
                                                   : kernels::CacheFormat::bf16,
                               .topology = {request["ranks"].int32(1, largest)},
                               .draft_tokens = request["draft_tokens"].int32(0, largest)};
  const auto comm = device->join_group("", 0, options.topology.ranks);
  model::Model model(
      config, model::plan_capacity(config, options, *device, device->available_bytes()),
      *weights::make_timing_weights(weights::Filling::no_matrices), *device, {comm.get()});

  Json steps = Json::array();
  const auto record = [&](const char* phase, int tokens, const bench::Floor& floor,
                          const auto& step) {
    log.clear();
    step();
    steps.push_back({{"phase", phase},
                     {"tokens", tokens},
                     {"memory_floor", floor.memory_seconds},
                     {"matrix_floor", floor.matrix_seconds},
                     {"launches", log}});
  };
  const int context = request["context"].int32(1, largest);
  bench::TimedSequences batch(model, options.max_sequences, context,
                              context + model.capacity().ring());
  for (const int size : batch_sizes) {
    record("decode", size, bench::decode_floor(model, size, context, rates),
           [&] { batch.decode(size, context); });
  }
  if (length > 0) {
    bench::TimedSequences prompt(model, 1, length, length);
    record("prefill", length, bench::prefill_floor(model, length, rates),
           [&] { prompt.prefill(); });
  }
  return {{"hidden_size", config.hidden_size}, {"steps", steps}};
}

}  // namespace infersweep::recorder
