#include "engine_cli/model_flags.hpp"

#include "core/error.hpp"
#include "kernels/coded_rows.hpp"

namespace infersweep::engine_cli {
namespace {

constexpr int usual_speculative_tokens = 3;

void resolve_speculation(ModelFlags& flags) {
  if ((flags.speculative_method == "draft_model") == flags.draft_model.empty()) {
    fail("--speculative-method draft_model and --draft-model need each other");
  }
  if (flags.speculative_method != "none") {
    flags.options.draft_tokens =
        flags.speculative_tokens > 0 ? flags.speculative_tokens : usual_speculative_tokens;
  } else if (flags.speculative_tokens > 0) {
    fail("--num-speculative-tokens needs a --speculative-method");
  }
}

}  // namespace

ModelFlags resolved(ModelFlags flags) {
  if (flags.pipeline_stages != 1) {
    fail("this engine has no pipeline parallelism, so --pipeline-parallel-size must be 1");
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
  if (flags.device.gpu_tuning == "none" && !flags.device.gpu_choices.empty()) {
    fail(
        "--gpu-choices or INFERSWEEP_GPU_CHOICES pins the kernels, and only --gpu-tuning auto "
        "checks that they are right here");
  }
  flags.options.narrows_inputs = flags.gpu_inputs == "auto";
  resolve_speculation(flags);
  if (flags.offloads_experts) {
    flags.options.offload = flags.offload;
  } else if (flags.offload.slots > 0 || flags.offload.copied_share) {
    fail("--expert-slots and --expert-copy-share need --offload-experts");
  }
  return flags;
}

model::Config config_for(const ModelFlags& flags, text::ModelSource& source) {
  model::Config config = model::load_config(source);
  if (flags.speculative_method == "mtp") {
    add_draft_head(config);
  }
  shard_of(config, flags.options.precision.value_or(kernels::WeightFormat::bf16),
           flags.options.topology);
  return config;
}

}  // namespace infersweep::engine_cli
