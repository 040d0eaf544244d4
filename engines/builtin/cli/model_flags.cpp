#include "engine_cli/model_flags.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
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
  } else if (flags.acceptance_length > 0) {
    fail("--synthetic-acceptance-length needs a --speculative-method");
  }
  if (const int most = 1 + flags.options.draft_tokens; flags.acceptance_length > most) {
    fail("--synthetic-acceptance-length is {}, but {} draft tokens give at most {}",
         flags.acceptance_length, flags.options.draft_tokens, most);
  }
}

void resolve_prefix_cache(ModelFlags& flags) {
  model::Options& options = flags.options;
  if (flags.host_cache_gib > 0) {
    const auto bytes = static_cast<std::uint64_t>(flags.host_cache_gib * 1024 * mebibyte);
    // A size that rounds to nothing must be refused as too small, and not turn the tier off.
    options.host_cache_bytes = std::max<std::uint64_t>(bytes / options.topology.ranks, 1);
    options.caches_prefixes = true;
  }
  if (options.snapshots > 0 && !options.caches_prefixes) {
    fail("--state-snapshots needs --enable-prefix-caching");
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
  resolve_prefix_cache(flags);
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
