#include "engine_cli/model_setup.hpp"

#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/version.hpp"
#include "kernels/coded_rows.hpp"
#include "kernels/tracing_device.hpp"
#include "server/text_interface.hpp"

namespace infersweep::engine_cli {
namespace {

constexpr double progress_log_seconds = 2;

ModelFlags checked(ModelFlags flags) {
  if (flags.tensor_parallel_size != 1) {
    fail("this engine runs on one device, so --tensor-parallel-size must be 1");
  }
  std::string format_name = flags.precision;
  if (flags.precision == "fp4") {
    format_name = flags.fp4_format == "auto" ? "nvfp4" : flags.fp4_format;
  }
  for (const kernels::WeightFormat format : kernels::weight_formats) {
    if (format_name == name_of(format)) {
      flags.options.precision = format;
    }
  }
  if (flags.kv_cache_dtype.starts_with("fp8")) {
    flags.options.cache_format = kernels::CacheFormat::fp8;
  }
  flags.options.narrows_inputs = flags.gpu_inputs == "auto";
  return flags;
}

model::Options for_device(model::Options options, const kernels::Device& device) {
  if (options.max_step_tokens == 0) {
    options.max_step_tokens = device.info().step_tokens;
  }
  return options;
}

std::unique_ptr<kernels::Device> device_for(const ModelFlags& flags) {
  std::unique_ptr<kernels::Device> device = open_device(flags.device);
  if (flags.profile_folder.empty()) {
    return device;
  }
  return std::make_unique<kernels::TracingDevice>(std::move(device));
}

/// The types that products take their inputs in.
std::string arithmetic_of(const model::Capacity& capacity, const kernels::DeviceInfo& device) {
  if (capacity.precision == kernels::WeightFormat::int8 && device.quantises_inputs) {
    return "int8";
  }
  std::vector<std::string> types = {"bf16"};
  for (const kernels::WeightFormat format : capacity.narrowed) {
    types.emplace_back(name_of(format));
  }
  return join(types, "+");
}

text::ModelSource open_source(const ModelFlags& flags, StatusLine& status) {
  return {flags.model, flags.revision, text::HubSettings::from_environment(),
          [&status](std::string_view progress) { status.show(progress); }};
}

}  // namespace

ModelSetup::ModelSetup(ModelFlags flags, const Adjustment& adjust)
    : flags_(checked(std::move(flags))),
      status_(progress_log_seconds),
      device_(device_for(flags_)),
      source_(open_source(flags_, status_)),
      config_(model::load_config(source_)),
      options_(adjust(for_device(flags_.options, *device_))),
      capacity_(model::plan_capacity(config_, options_, *device_, device_->available_bytes())) {
  if (flags_.fp4_format != "auto" && flags_.fp4_format != name_of(capacity_.precision)) {
    fail("--fp4-format is {}, but the weights would be {}", flags_.fp4_format,
         name_of(capacity_.precision));
  }
}

model::Model& ModelSetup::load() {
  log(fmt::format("{}: {}, {:.1f}M parameters, {} {}weights, on {}", flags_.model,
                  config_.model_type, static_cast<double>(capacity_.parameters) / 1e6,
                  name_of(capacity_.precision), flags_.synthetic() ? "SYNTHETIC " : "",
                  summarise(device_->info())));
  if (options_.max_length == 0 && capacity_.max_length < config_.trained_context) {
    log(fmt::format("note: the KV cache limits requests to {} of the model's {} tokens",
                    capacity_.max_length, config_.trained_context));
  }
  if (capacity_.max_sequences < options_.max_sequences) {
    log(fmt::format("note: memory holds the recurrent state of only {} sequences at once, not {}",
                    capacity_.max_sequences, options_.max_sequences));
  }
  const auto weights =
      flags_.synthetic() ? weights::make_synthetic(flags_.seed) : weights::open_checkpoint(source_);
  release_free_memory();
  const double start = monotonic_seconds();
  model_ = std::make_unique<model::Model>(config_, capacity_, *weights, *device_);
  log(fmt::format("loaded {} in {:.2f} s; the KV cache holds {} tokens in {}",
                  format_bytes(capacity_.weight_bytes), monotonic_seconds() - start,
                  capacity_.pages * capacity_.page_tokens, format_bytes(capacity_.kv_cache_bytes)));
  return *model_;
}

Json ModelSetup::describe() const {
  Json formats = Json::object();
  for (const auto& [format, parameters] : capacity_.formats) {
    formats[name_of(format)] = parameters;
  }
  Json facts = {
      {"version", version()},
      {"commit", source_commit()},
      {"model", flags_.model},
      {"revision", source_.commit().empty() ? Json() : Json(source_.commit())},
      {"weights", flags_.synthetic() ? "synthetic" : "real"},
      {"precision", model::precision_name(capacity_.precision)},
      {"weight_formats", formats},
      {"kv_cache_dtype", capacity_.cache_format == kernels::CacheFormat::fp8 ? "fp8" : "bf16"},
      {"arithmetic", arithmetic_of(capacity_, device_->info())},
      {"parameters", capacity_.parameters}};
  facts.update(engine_cli::describe(flags_.device, device_->info()));
  facts.update({{"weight_bytes", capacity_.weight_bytes},
                {"kv_cache_bytes", capacity_.kv_cache_bytes},
                {"state_bytes", capacity_.state_bytes},
                {"max_num_seqs", capacity_.max_sequences}});
  return facts;
}

int download(const ModelFlags& flags) {
  StatusLine status(progress_log_seconds);
  text::ModelSource source = open_source(flags, status);
  server::load_text_interface(source, model::load_config(source), false, "auto");
  weights::open_checkpoint(source);
  fmt::print("{}\n", source.folder().string());
  return 0;
}

}  // namespace infersweep::engine_cli
