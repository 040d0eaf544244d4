#include "model_config/parts.hpp"

#include <algorithm>

namespace infersweep::model {

void note_unsupported(Architecture& config, const JsonField& field, std::string_view problem) {
  if (config.unsupported.empty()) {
    config.unsupported = field.describe(problem);
  }
}

void require_setting(Architecture& config, const JsonField& field, std::string_view wanted) {
  if (field.present() && field.plain() != wanted) {
    note_unsupported(config, field, fmt::format("is not {}, which is not supported", wanted));
  }
}

void require_multiple(Architecture& config, const JsonField& field, int size, int multiple) {
  if (size % multiple != 0) {
    note_unsupported(
        config, field,
        fmt::format("({}) is no multiple of {}, which is not supported", size, multiple));
  }
}

void require_divisor(const JsonField& field, int divisor, const char* whole_name, int whole) {
  if (whole % divisor != 0) {
    field.reject(fmt::format("({}) must divide {} ({})", divisor, whole_name, whole));
  }
}

int read_size(const JsonField& field, int usual, int highest) {
  return usual > 0 ? field.int32_or(usual, 1, highest) : field.int32(1, highest);
}

int read_even(const JsonField& field, int usual, int highest) {
  const int size = field.int32_or(usual, 1, highest);
  if (size % 2 != 0 || size < 2 || size > highest) {
    field.reject(fmt::format("({}) must be even, and from 2 to {}", size, highest));
  }
  return size;
}

int read_nullable(Settings& file, const char* key, int usual, int highest) {
  const bool has_key = std::ranges::count(file.object().keys(), key) > 0;
  return file[key].int32_or(has_key ? 0 : usual, 1, highest);
}

void require_all_layers(Architecture& config, const JsonField& list) {
  if (list.present() && list.size() < config.layers.size()) {
    note_unsupported(
        config, list,
        fmt::format("has {} entries for {} layers", list.size(), config.layers.size()));
  }
}

void read_router(Settings& file, const JsonField& count, Architecture& config) {
  kernels::Router& router = config.experts.router;
  router.experts = count.int32(1, kernels::max_experts);
  router.chosen =
      file["num_experts_per_tok"].int32(1, std::min(router.experts, kernels::max_chosen_experts));
  for (LayerKind& layer : config.layers) {
    layer.has_experts = true;
  }
}

void read_latent_attention(Settings& file, Architecture& config, int query_rank, int plain_size,
                           int value_size) {
  using kernels::max_latent_size;
  LatentConfig& latent = config.latent;
  latent.heads = file["num_attention_heads"].int32(1, max_heads);
  latent.query_rank = read_nullable(file, "q_lora_rank", query_rank, max_width);
  latent.rank = read_even(file["kv_lora_rank"], 512, max_latent_size);
  latent.rope_size =
      read_even(file["qk_rope_head_dim"], 64, kernels::max_token_width - max_latent_size);
  latent.plain_size = file["qk_nope_head_dim"].int32_or(plain_size, 1, max_latent_size);
  latent.value_size = file["v_head_dim"].int32_or(value_size, 1, max_head_size);
  latent.adjacent_pairs = file["rope_interleave"].boolean_or(true);
  config.draft_layers =
      file["num_nextn_predict_layers"].or_else(file["num_mtp_layers"]).int32_or(1, 0, max_layers);
}

}  // namespace infersweep::model
