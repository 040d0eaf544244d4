#include "engine_cli/model_setup.hpp"

#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/version.hpp"
#include "kernels/tracing_device.hpp"
#include "server/text_interface.hpp"

namespace infersweep::engine_cli {
namespace {

constexpr double progress_log_seconds = 2;

ModelFlags checked(ModelFlags flags) {
  if (flags.precision != "bf16" && flags.precision != "int8") {
    fail("this engine cannot run precision {}; it runs bf16 and int8", flags.precision);
  }
  if (flags.tensor_parallel_size != 1) {
    fail("this engine runs on one device, so --tensor-parallel-size must be 1");
  }
  if (flags.kv_cache_dtype == "fp8") {
    fail("this engine's KV cache is bf16; it cannot run --kv-cache-dtype fp8");
  }
  flags.options.precision =
      flags.precision == "int8" ? kernels::WeightFormat::int8 : kernels::WeightFormat::bf16;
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

text::ModelSource open_source(const ModelFlags& flags, StatusLine& status) {
  return {flags.model, flags.revision, text::HubSettings::from_environment(),
          [&status](std::string_view progress) { status.show(progress); }};
}

model::Config config_of(text::ModelSource& source) {
  return model::read_config(JsonField::load(source.require("config.json")));
}

}  // namespace

ModelSetup::ModelSetup(ModelFlags flags, const Adjustment& adjust)
    : flags_(checked(std::move(flags))),
      status_(progress_log_seconds),
      device_(device_for(flags_)),
      source_(open_source(flags_, status_)),
      config_(config_of(source_)),
      options_(adjust(for_device(flags_.options, *device_))),
      capacity_(model::plan_capacity(config_, options_, *device_, device_->available_bytes())) {}

model::Model& ModelSetup::load() {
  log(fmt::format("{}: {}, {:.1f}M parameters, {} {}weights, on {}", flags_.model,
                  config_.model_type, static_cast<double>(capacity_.parameters) / 1e6,
                  flags_.precision, flags_.synthetic() ? "SYNTHETIC " : "",
                  summarise(device_->info())));
  if (options_.max_length == 0 && capacity_.max_length < config_.trained_context) {
    log(fmt::format("note: the KV cache limits requests to {} of the model's {} tokens",
                    capacity_.max_length, config_.trained_context));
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
  const bool multiplies_int8 = flags_.precision == "int8" && device_->info().quantises_inputs;
  Json facts = {{"version", version()},
                {"commit", source_commit()},
                {"model", flags_.model},
                {"revision", source_.commit().empty() ? Json() : Json(source_.commit())},
                {"weights", flags_.synthetic() ? "synthetic" : "real"},
                {"precision", flags_.precision},
                {"arithmetic", multiplies_int8 ? "int8" : "bf16"},
                {"parameters", capacity_.parameters}};
  facts.update(engine_cli::describe(flags_.device, device_->info()));
  facts.update(
      {{"weight_bytes", capacity_.weight_bytes}, {"kv_cache_bytes", capacity_.kv_cache_bytes}});
  return facts;
}

int download(const ModelFlags& flags) {
  StatusLine status(progress_log_seconds);
  text::ModelSource source = open_source(flags, status);
  server::load_text_interface(source, config_of(source), false, "auto");
  weights::open_checkpoint(source);
  fmt::print("{}\n", source.folder().string());
  return 0;
}

}  // namespace infersweep::engine_cli
