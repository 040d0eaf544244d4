// Checkpoints of the families with experts, and quantised ones, that must not be served.

#include <limits>

#include "cpu/cpu_device.hpp"
#include "support/catch.hpp"
#include "support/edited_checkpoint.hpp"
#include "support/parity.hpp"

namespace infersweep::testing::engine_refusals_test {
namespace {

std::string error_of_loading(const fs::path& folder) {
  return error_of([&] {
    const LoadedModel loaded(folder, kernels::cpu::make_device(1),
                             {.max_length = 64, .max_sequences = 1, .max_step_tokens = 8});
  });
}

bool is_skipped(const std::string& tensor) {
  return tensor.starts_with("mtp.") || tensor.starts_with("model.visual.") ||
         contains(tensor, "mm_projector.") || contains(tensor, "vision_tower.") ||
         is_among(split(tensor, '.').front(), {"multi_modal_projector", "patch_merge_mlp"}) ||
         contains(tensor, "enorm") || contains(tensor, "eh_proj");
}

bool is_optional(const std::string& tensor) {
  return is_among(split(tensor, '.').back(),
                  {"input_scale", "input_global_scale", "k_scale", "v_scale"});
}

/// One tensor of each kind: names that differ only in their numbers count as one.
std::vector<std::string> kinds_of_tensor(const EditedCheckpoint& checkpoint) {
  std::map<std::string, std::string> by_kind;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    std::string kind = name;
    std::erase_if(kind, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (!is_skipped(name)) {
      by_kind[kind] = name;
    }
  }
  std::vector<std::string> names;
  names.reserve(by_kind.size());
  for (const auto& [kind, name] : by_kind) {
    names.push_back(name);
  }
  return names;
}

void check_each_tensor(const std::string& fixture_name) {
  INFO(fixture_name);
  EditedCheckpoint checkpoint(fixture_name);
  REQUIRE(error_of_loading(checkpoint.save()) == "(no error)");
  for (const std::string& name : kinds_of_tensor(checkpoint)) {
    const EditedCheckpoint::Tensor intact = checkpoint.tensors.at(name);
    checkpoint.tensors.erase(name);
    check_contains(error_of_loading(checkpoint.save()),
                   is_optional(name) ? "(no error)" : "it lacks the tensor " + name);

    EditedCheckpoint::Tensor& damaged = checkpoint.tensors[name] = intact;
    damaged.shape.insert(damaged.shape.begin(), 2);
    damaged.bytes += intact.bytes;
    check_contains(error_of_loading(checkpoint.save()), name + " has shape [2");

    damaged = {"F64", intact.shape, intact.bytes};
    check_contains(error_of_loading(checkpoint.save()), name + " has type F64");
    damaged = intact;
  }
}

TEST_CASE("a tensor or scale that is missing or misshapen or of the wrong type is named") {
  for (const char* name : all_families()) {
    check_each_tensor(name);
  }
  for (const char* name : quantised_families) {
    check_each_tensor(name);
  }
  for (const char* name : quantised_llamas) {
    check_each_tensor(name);
  }
}

TEST_CASE("a tensor or scale that the model has no place for is named") {
  for (const auto& [model, extra] : std::vector<std::pair<std::string, std::string>>{
           {"tiny-qwen3-moe", "model.layers.0.mlp.experts.8.up_proj.weight"},
           {"tiny-qwen3-moe", "model.layers.0.self_attn.q_proj.weight_scale"},
           {"tiny-qwen3-moe", "mtp.fc.weight"},
           {"tiny-qwen3.5", "model.language_model.layers.0.linear_attn.conv1d.bias"},
           {"tiny-deepseek", "model.layers.4.enorm.weight"},
           {"tiny-deepseek", "model.layers.0.self_attn.indexer.wk.weight"},
           {"glm-fp8-blocks", "model.layers.0.self_attn.indexer.weights_proj.weight_scale_inv"},
           {"gpt-oss-mxfp4", "model.layers.0.mlp.experts.down_proj"},
           {"llama-compressed-mixed", "model.layers.0.self_attn.v_proj.weight_zero_point"},
           {"llama-modelopt-nvfp4", "model.layers.0.mlp.down_proj.pre_quant_scale"},
       }) {
    EditedCheckpoint checkpoint(model);
    checkpoint.set_scalar(extra, 1);
    check_contains(error_of_loading(checkpoint.save()), extra);
  }
}

TEST_CASE("a table that sends a token to an expert that is not there is refused") {
  EditedCheckpoint checkpoint("tiny-deepseek-v4");
  checkpoint.tensors.at("layers.0.ffn.gate.tid2eid").bytes.front() = 6;
  check_contains(error_of_loading(checkpoint.save()), "tid2eid is damaged: it names expert 6 of 6");
}

TEST_CASE("a code or scale that is no number is refused by name") {
  using Case = std::pair<std::string, std::string>;
  for (const auto& [model, name] : {
           Case{"glm-fp8-blocks", "model.layers.0.self_attn.o_proj.weight"},
           Case{"glm-fp8-blocks", "model.layers.0.self_attn.kv_b_proj.weight_scale_inv"},
           Case{"gpt-oss-mxfp4", "model.layers.1.mlp.experts.gate_up_proj_scales"},
           Case{"llama-modelopt-fp8", "model.layers.0.self_attn.k_proj.k_scale"},
           Case{"llama-modelopt-nvfp4", "model.layers.0.mlp.up_proj.weight_scale"},
           Case{"llama-modelopt-nvfp4", "model.layers.0.mlp.up_proj.weight_scale_2"},
           Case{"llama-quark-mixed", "model.layers.0.self_attn.k_proj.weight_scale"},
           Case{"llama-compressed-int4", "model.layers.0.mlp.down_proj.weight_scale"},
       }) {
    EditedCheckpoint checkpoint(model);
    std::string& bytes = checkpoint.tensors.at(name).bytes;
    std::fill(bytes.end() - 4, bytes.end(), '\xFF');  // NaN in each of the types.
    check_contains(error_of_loading(checkpoint.save()), name + " is damaged");
  }

  const std::string divisor = "model.layers.0.mlp.up_proj.weight_global_scale";
  for (const float value : {0.0F, -1.0F, std::numeric_limits<float>::infinity()}) {
    EditedCheckpoint checkpoint("llama-compressed-nvfp4");
    checkpoint.set_scalar(divisor, value);
    check_contains(error_of_loading(checkpoint.save()), divisor + " is damaged");
  }
}

struct Edit {
  const char* model;
  const char* from;
  const char* to;
  const char* cause;
  const char* file = "config.json";
};

void check_refused(std::initializer_list<Edit> edits) {
  for (const Edit& edit : edits) {
    const TempFolder folder;
    const fs::path model = folder.copy_fixture(edit.model);
    edit_file(model / edit.file, edit.from, edit.to);
    check_contains(error_of_loading(model), edit.cause);
  }
}

TEST_CASE("a format that the engine does not read is refused by name") {
  constexpr const char* own = "hf_quant_config.json";
  check_refused({
      {"glm-fp8-blocks", R"(: "fp8")", R"(: "awq")", R"(quant_method is "awq")"},
      {"glm-fp8-blocks", R"("e4m3")", R"("e5m2")", R"(fmt is "e5m2")"},
      {"glm-fp8-blocks", "128,", "64,", "weight_block_size is [64,128]"},
      {"glm-fp8-blocks", "self_attn.indexers_proj", "mlp.gate",
       "weights_proj.weight has type BF16"},
      {"glm-fp8-blocks", "self_attn.indexers_proj", "mlp.shared_experts.up_proj", "one format"},
      {"gpt-oss-mxfp4", R"("quantization_config")", R"("other")", "lacks the tensor"},
      {"llama-modelopt-nvfp4", R"("NVFP4")", R"("W4A8_AWQ")", R"(quant_algo is "W4A8_AWQ")", own},
      {"llama-modelopt-nvfp4", ": 16", ": 32", "group_size is 32", own},
      {"llama-modelopt-nvfp4", R"("NVFP4")", R"("FP8")", "has type U8, not F8_E4M3", own},
      {"llama-modelopt-nvfp4", R"("NVFP4")", R"("MIXED_PRECISION")", "names no module", own},
      {"qwen3.5-modelopt-mixed", "W4A16_NVFP4", "W4A8_AWQ", R"(quant_algo is "W4A8_AWQ")", own},
      {"llama-compressed-nvfp4", R"("float")", R"("log")", R"(type is "log")"},
      {"llama-compressed-nvfp4", R"("float")", R"("int")", "integers that are pack-quantized"},
      {"kimi-k2.5-int4", R"("input_activations": null)", R"("input_activations": {"num_bits": 8})",
       "input_activations is"},
      {"kimi-k2.5-int4", R"("dynamic": false)", R"("dynamic": true)", "dynamic is true"},
      {"kimi-k2.5-int4", R"("num_bits")", R"("scale_dtype": "torch.float16", "num_bits")",
       "scale_dtype is"},
      {"llama-compressed-int4", R"("bfloat16")", R"("float16")", "dtype is not bfloat16"},
      {"kimi-k2.5-int4", R"("num_bits": 4)", R"("num_bits": 8)", "num_bits is 8"},
      {"kimi-k2.5-int4", R"("symmetric": true)", R"("symmetric": false)", "symmetric is false"},
      {"kimi-k2.5-int4", R"("num_bits")", R"("actorder": "group", "num_bits")",
       R"(actorder is "group")"},
      {"kimi-k2.5-int4", R"("strategy": "group")", R"("strategy": "channel")",
       R"(strategy is "channel")"},
      {"kimi-k2.5-int4", R"("group_size": 32)", R"("group_size": 16)", "group_size is 16"},
      {"kimi-k2.5-int4", R"("group_size": 32)", R"("group_size": 64)",
       "has shape [64, 2], not [64, 1]"},
      {"llama-compressed-nvfp4", "nvfp4-pack", "pack", R"(format is "pack-quantized")"},
      {"llama-compressed-mixed", R"("channel")", R"("group")", R"(strategy is "group")"},
      {"llama-compressed-mixed", R"("transform_config": {})", R"("transform_config": {"a": 1})",
       "transform_config is set"},
      {"llama-quark-mixed", R"("fp4")", R"("fp6_e3m2")", R"(dtype is "fp6_e3m2")"},
      {"llama-quark-mixed", R"("e8m0")", R"("e4m3")", R"(scale_format is "e4m3")"},
      {"llama-quark-mixed", R"("ch_axis": 0)", R"("ch_axis": 1)", "ch_axis is 1"},
      {"llama-quark-mixed", R"("algo_config": null)", R"("algo_config": [{"name": "rotation"}])",
       "rotations"},
      {"llama-quark-mixed", R"("hidden_size": 64)", R"("hidden_size": 48)", "no multiple of 32"},
  });
}

TEST_CASE("a family's setting that the engine does not implement is refused by name") {
  check_refused({
      {"tiny-qwen3-moe", R"("num_experts_per_tok": 3)", R"("num_experts_per_tok": 9)",
       "num_experts_per_tok"},
      {"tiny-qwen3-moe", R"("use_sliding_window": false)", R"("use_sliding_window": true)",
       "use_sliding_window"},
      {"tiny-qwen3.5", R"("linear_num_key_heads": 2)", R"("linear_num_key_heads": 3)",
       "must divide linear_num_value_heads"},
      {"tiny-qwen3.5", ": 0.25", ": 0.1", "partial_rotary_factor"},
      {"qwen3.5-text", "linear_attention", "chunked_attention", "'chunked_attention' is not"},
      {"tiny-deepseek", R"("topk_group": 2)", R"("topk_group": 5)", "cannot keep 5 of 4 groups"},
      {"tiny-deepseek", R"("n_group": 4)", R"("n_group": 5)", "must divide n_routed_experts"},
      {"tiny-deepseek", R"("n_group")", R"("scoring_func": "softmax", "n_group")", "scoring_func"},
      {"tiny-deepseek", R"("n_group")", R"("topk_method": "greedy", "n_group")", "topk_method"},
      {"tiny-glm", R"("full")", R"("shared")", "leaves the first layer without an indexer"},
      {"tiny-glm", "indexed_attention", "full_attention", "'full_attention' is not supported"},
      {"tiny-glm-5.2", R"("index_topk":)", R"("index_topk_pattern": "FS", "index_topk":)",
       "an F or an S for each layer"},
      {"tiny-deepseek-v3.2", R"("index_topk")", R"("index_topk_freq": 4, "index_topk")",
       "index_topk_freq"},
      {"kimi-k2.5", R"("kimi_k2")", R"("kimi_linear")", "model_type is not kimi_k2"},
      {"tiny-kimi-k3", R"("situ")", R"("silu")", "hidden_act is not situ"},
      {"tiny-kimi-k3", R"("attn_res_block_size": 2,)", "", "attn_res_block_size is not set"},
      {"tiny-kimi-k3", R"("gate_lower_bound": -4.0,)", "", "gate_lower_bound is not set"},
      {"tiny-kimi-k3", R"(: -4.0)", R"(: -8.0)", "gate_lower_bound"},
      {"tiny-kimi-k3", R"("use_full_rank_gate": true)", R"("use_full_rank_gate": false)",
       "use_full_rank_gate"},
      {"tiny-kimi-k3", R"("num_heads")", R"("expand_v": 2, "num_heads")",
       "expand_v is not supported"},
      {"tiny-kimi-k3", R"("mla_use_nope": true)", R"("mla_use_nope": false)", "mla_use_nope"},
      {"tiny-kimi-k3", R"("num_hidden_layers": 5)", R"("num_hidden_layers": 6)",
       "layer 6 in exactly one"},
      {"tiny-kimi-k3", R"("num_experts")", R"("num_expert_group": 2, "num_experts")",
       "num_expert_group"},
      {"tiny-deepseek-v4", "sqrtsoftplus", "sigmoid", "scoring_func"},
      {"tiny-deepseek-v4", R"("hc_mult": 4)", R"("hc_mult": 8)", "hc_mult"},
      {"tiny-deepseek-v4", R"("head_dim": 64)", R"("head_dim": 96)", "no multiple of 64"},
      {"deepseek-v4-fp4", R"("fp4")", R"("int4")", "expert_dtype"},
      {"tiny-minimax-m3", R"("sparse_block_size": 64)", R"("sparse_block_size": 16)",
       "no multiple of 64"},
      {"tiny-minimax-m3", R"("sparse_block_size")",
       R"("sparse_init_block": 1, "sparse_block_size")", "sparse_init_block"},
      {"tiny-minimax-m3", R"("rotary_dim": 16)", R"("rotary_dim": 8)", "rotary_dim"},
      {"gemma3-text", R"("final_logit_softcapping": null)", R"("final_logit_softcapping": 30.0)",
       "final_logit_softcapping"},
      {"gemma3-text", R"("use_bidirectional_attention": false)",
       R"("use_bidirectional_attention": true)", "use_bidirectional_attention"},
      {"tiny-mistral", R"("rope_type")", R"("llama_4_scaling_beta": 0.1, "rope_type")",
       "llama_4_scaling_beta is not supported"},
      {"tiny-deepseek-v3.2", R"("vocab_size")",
       R"("original_max_position_embeddings": 64, "vocab_size")", "differs from the 128"},
      {"tiny-deepseek-v3.2", R"("vocab_size")", R"("swiglu_limit": 10, "vocab_size")",
       "swiglu_limit"},
      {"tiny-mixtral", R"("vocab_size")", R"("norm_topk_prob": false, "vocab_size")",
       "norm_topk_prob"},
      {"tiny-mixtral", R"("vocab_size")", R"("routed_scaling_factor": 2, "vocab_size")",
       "routed_scaling_factor"},
      {"qwen3.5-dense", R"("vocab_size")", R"("output_gate_type": "sigmoid", "vocab_size")",
       "output_gate_type"},
      {"tiny-minimax-m3", R"("sparse_block_size")", R"("stride": 2, "sparse_block_size")",
       "stride is not supported"},
      {"tiny-mistral", R"("silu")", R"("gelu_pytorch_tanh")", "hidden_act"},
      {"tiny-qwen2", R"("vocab_size")",
       R"("dual_chunk_attention_config": {"chunk_size": 8}, "vocab_size")",
       "dual_chunk_attention_config"},
      {"tiny-llama", "ForCausalLM", "ForSequenceClassification", "does not generate text"},
      {"tiny-phi3", R"("short_factor": [)", R"("short_factor": [1,)", "7 entries for 6"},
      {"tiny-gpt-oss", R"("sliding_window": 12)", R"("sliding_window": 0)", "sliding_window"},
  });
}

TEST_CASE("a key that the family does not read is refused if it may change the arithmetic") {
  const auto with = [](const char* fixture_name, const std::string& members) {
    const TempFolder folder;
    const fs::path model = folder.copy_fixture(fixture_name);
    write_file(model / "config.json",
               "{" + members + "," + read_text(model / "config.json").substr(1));
    return error_of_loading(model);
  };
  for (const std::string setting :
       {R"("attn_temperature": 0.7)", R"("output_scale": 0)", R"("norm_type": "layer")",
        R"("sliding_window": 8)", R"("query_pre_attn_scalar": 4)", R"("use_qk_norm": true)",
        R"("rope_local_base_freq": 100)", R"("no_rope_layers": [1, 0])", R"("alibi": true)",
        R"("use_rope": false)", R"("attention_multiplier": 1.0)",
        R"("quantization": {"bits": 4})"}) {
    check_contains(with("tiny-llama", setting), std::string(split(setting, '"').at(1)));
  }
  const std::string notes =
      R"("unsloth_fixed": true, "_attn_implementation": "sdpa", "use_flash_attn": true,
         "hidden_dropout": 0.1, "logit_scale": 1.0, "use_mrope": false, "clip_qkv": null,
         "model_name": "mine", "max_grad_norm": 0.3)";
  const std::string own_code = R"("auto_map": {"AutoModelForCausalLM": "modeling.Model"})";
  CHECK(with("tiny-llama", notes + R"(, "dataset": "books")") == "(no error)");
  CHECK(with("tiny-llama", notes + "," + own_code) == "(no error)");
  check_contains(with("tiny-llama", own_code + R"(, "loops": 2)"), "loops is set");
  CHECK(with("tiny-phi3", own_code + R"(, "full_attn_mod": 1, "interpolate_factor": 1)") ==
        "(no error)");

  // NVIDIA's GLM-5.2 repeats n_routed_experts under this name.
  const std::string experts =
      JsonField::load(fixture("tiny-glm") / "config.json")["n_routed_experts"].text();
  CHECK(with("tiny-glm", R"("num_experts": )" + experts) == "(no error)");
  check_contains(with("tiny-glm", R"("num_experts": 1)"), "num_experts is not " + experts);
}

}  // namespace
}  // namespace infersweep::testing::engine_refusals_test
