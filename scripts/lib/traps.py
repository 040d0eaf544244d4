"""Mistakes that a port of each family may make, as edits of our sources.

docs/testing.md lists the ones that no edit here can bring about.
"""

from later_traps import LATER_FAMILIES
from trap_edits import (
    ARCHITECTURE,
    ATTENTION,
    COMPOUND_OPS,
    CONFIG,
    DELTA,
    DEVICE,
    FEED_FORWARD,
    LAYERS,
    LISTER,
    MIXER_TENSORS,
    MIXERS,
    NAMES,
    QUANTIZATION,
    ROPE,
    ROUTE,
    Edit,
    before,
    in_config,
    instead,
)


def qwen3(wrong: str) -> list[Edit]:
    return in_config("qwen3_moe", wrong)


def qwen3_5(wrong: str) -> list[Edit]:
    return in_config("qwen3_5_moe", wrong)


def deepseek(wrong: str) -> list[Edit]:
    return in_config("deepseek_v3", wrong)


def glm(wrong: str) -> list[Edit]:
    return in_config("glm_moe_dsa", wrong)


def gpt_oss(wrong: str) -> list[Edit]:
    return in_config("gpt_oss", wrong)


def in_layer(wrong: str) -> list[Edit]:
    """Changes the LayerWeights of a layer with experts."""
    return before(FEED_FORWARD, "if (experts.shared_width > 0) {", f"{wrong};")


ABSENT = 'file["absent"]'
ROTATE_HEAD = "rotate(values, angles.row(row), {.size = angles.width});"
ROTATE_ADJACENT = "rotate(values, angles.row(row), {0, angles.width, true}); continue;"
SWAP_GATE_AND_UP = "for (auto& both : gate_ups) std::swap(both[0], both[1]);"
SCALE_ROPE = "if (defaults.is_longrope && is_among(type,"
IS_STACKED = (
    'shape.interleaved || builder_.checkpoint_has(experts + "down_proj") || '
    'builder_.checkpoint_has(experts + "gate_up_proj")'
)

ALL_FAMILIES = {
    "adjacent RoPE pairs in Llama, Qwen and gpt-oss": before(
        ATTENTION, ROTATE_HEAD, ROTATE_ADJACENT
    ),
    "a top-level rope_theta is ignored": instead(
        ROPE, 'setting("rope_theta")', 'file["rope_parameters"]["rope_theta"]'
    ),
    "the theta of rope_parameters is ignored": instead(
        ROPE, 'setting("rope_theta")', 'file["rope_theta"]'
    ),
    "rope_scaling is ignored": instead(ROPE, 'file["rope_scaling"]', ABSENT),
    "the scaling's key 'type' is ignored": instead(ROPE, 'settings["type"]', ABSENT),
    "the scaling's key 'rope_type' is ignored": instead(ROPE, 'settings["rope_type"]', ABSENT),
    "only the first of several end tokens counts": before(
        ARCHITECTURE,
        "if (field.is_array() ||",
        "if (field.is_array()) { return {field.at(0).int32(0, text::max_vocabulary)}; }",
    ),
    "head_dim is hidden / heads": qwen3("config.attention.heads.head_size = 12"),
    "scores are scaled for hidden / heads": qwen3("config.score_scale = 0.2887F"),
    "the embedding is never tied": in_config("qwen3", "config.tied_embedding = false"),
    "llama3 scaling is left out": before(ROPE, SCALE_ROPE, 'if (type == "llama3") return rope;'),
    "llama3 scaling blends nothing": instead(
        ROPE, "std::max(many_turns - few_turns, 1e-9)", "1e-9"
    ),
    "YaRN slows nothing within the original context": instead(
        ROPE, "(static_cast<double>(index) - start) / ramp", "0.0"
    ),
    "YaRN slows every frequency": instead(
        ROPE, "(static_cast<double>(index) - start) / ramp", "1.0"
    ),
    "beta_fast is not 32": instead(
        ROPE, 'index_with_turns("beta_fast", 32)', 'index_with_turns("beta_fast", 16)'
    ),
    "beta_slow is not 1": instead(
        ROPE, 'index_with_turns("beta_slow", 1)', 'index_with_turns("beta_slow", 2)'
    ),
    "scaling starts from the extended context": instead(
        ROPE,
        'setting("original_max_position_embeddings").number_or(positions, 1, max_setting)',
        "1.0 * positions",
    ),
}

QWEN3 = {
    "heads are not normalised": before(
        MIXER_TENSORS, "if (shape.sinks) {", "weights.head_norms = kernels::HeadNorms{};"
    ),
    "heads are normalised after RoPE": before(
        ATTENTION,
        "if (const float* norm = head <",
        "rotate(values, angles.row(row), {0, angles.width});",
    )
    + before(ATTENTION, ROTATE_HEAD, "continue;"),
    "projections have biases": qwen3("config.attention_bias = true"),
    "routing weights are not renormalised": qwen3("config.experts.router.normalises = false"),
    "the router scores with a sigmoid": instead(ROUTE, "scoring == Scoring::sigmoid", "true"),
    "experts are always stacked": instead(FEED_FORWARD, IS_STACKED, "true"),
    "experts are never stacked": instead(FEED_FORWARD, IS_STACKED, "shape.interleaved"),
}

FIRST_HEAD = "for (int head = 0; head < 2 * layout.key_heads; ++head) {"

QWEN3_5 = {
    "text_config is ignored": instead(ARCHITECTURE, 'file["text_config"].or_else(file)', "file"),
    "tensors have no language_model prefix": instead(
        NAMES, 'names.prefix = "model.language_model."', 'names.prefix = "model."'
    ),
    "vision tensors are not skipped": instead(NAMES, "is_of_vision_tower(name)", "false"),
    "draft tensors are not skipped": instead(NAMES, 'name.starts_with("mtp.")', "false"),
    "a top-level tie_word_embeddings is ignored": instead(
        ARCHITECTURE, 'file["tie_word_embeddings"]', ABSENT
    ),
    **{
        f"{module} multiplies by its plain weight": before(
            LISTER,
            "return builder_.norm(module, width,",
            f'if (module.ends_with("{module}")) return builder_.norm(module, width, 0);',
        )
        for module in ["input_layernorm", "attention_layernorm", "model.norm", "q_norm", "k_norm"]
    },
    "linear_attn.norm multiplies by 1 + weight": instead(MIXER_TENSORS, "/*offset=*/0", "1"),
    "the first of four layers is full attention": qwen3_5(
        "std::swap(config.layers[0], config.layers[3])"
    ),
    "q_proj has all queries and then all gates": before(
        MIXER_TENSORS,
        "AttentionWeights weights{",
        """if (shape.gated) {
             inputs.front() = queries.pick({width});
             inputs.back() = queries.pick({width, width});
           }""",
    ),
    "attention is not gated": instead(
        MIXERS,
        "device_.apply_gates(qkv.from(shape.qkv_width()), attended)",
        "void()",
    ),
    "RoPE turns the whole head": instead(ROPE, "head_size * share", "head_size"),
    "frequencies are those of the whole head": instead(
        ROPE, "static_cast<float>(size)", "static_cast<float>(head_size)"
    ),
    "mrope_interleaved pairs adjacent features": before(
        ATTENTION, ROTATE_HEAD, f"if (angles.width < size) {{ {ROTATE_ADJACENT} }}"
    ),
    "keys come before queries": before(
        DELTA,
        FIRST_HEAD,
        "std::swap_ranges(&mixed[0], &mixed[layout.key_width()], &mixed[layout.key_width()]);",
    ),
    "in_proj_a and in_proj_b are swapped": instead(
        DELTA, "layout.first_step()", "layout.first_decay()"
    )
    + instead(DELTA, "layout.first_decay()", "layout.first_step()"),
    "the convolution's taps are reversed": instead(
        DELTA,
        "taps[index]",
        "taps[(layout.conv_width - 1 - index / channels) * channels + index % channels]",
    ),
    "no SiLU follows the convolution": before(
        DELTA, "std::ranges::transform(sums,", "return sums;"
    ),
    "z also takes the convolution's SiLU": instead(
        DELTA, "silu(gates[feature])", "silu(silu(gates[feature]))"
    ),
    "queries and keys keep their lengths": before(DELTA, "double squares = 0;", "return;"),
    "the epsilon is added to the mean of squares": instead(
        DELTA, "delta_length_epsilon", "delta_length_epsilon * values.size()"
    ),
    "queries are not divided by the root of their size": instead(DELTA, "std::sqrt(size)", "1.0"),
    "value head j takes key head j mod 16": instead(
        DELTA, "head / (layout.value_heads / layout.key_heads)", "head % layout.key_heads"
    ),
    "A_log is taken as the rate": instead(
        DELTA, "std::exp(weights.log_rates[head])", "std::abs(weights.log_rates[head])"
    ),
    "dt_bias is left out": instead(DELTA, "weights.decay_bias[at]", "0.0F"),
    "the state is recalled before it decays": before(
        DELTA, "const double value =", "recalled /= decays[0];"
    ),
    "the state is read before its update": instead(
        DELTA,
        "column[index] * query[index]",
        "(column[index] - key[index] * step * (value - recalled)) * query[index]",
    ),
    "b has no sigmoid": instead(
        DELTA, "step * (value - recalled)", "std::log(step / (1 - step)) * (value - recalled)"
    ),
    "the output is gated before its norm": before(
        DELTA,
        "const std::vector<float> normed =",
        "for (int at = 0; at < layout.value_size; ++at) read[at] *= silu(gates[at]);",
    )
    + instead(DELTA, "silu(gates[feature])", "1.0"),
    "no norm_topk_prob means no renormalising": qwen3_5("config.experts.router.normalises = false"),
    "the shared expert is not gated": instead(LAYERS, "config_.experts.gated_shared", "false"),
    "stacked experts have their up rows first": before(
        FEED_FORWARD,
        "weights.experts = {",
        f"if (is_stacked && !shape.interleaved) {SWAP_GATE_AND_UP}",
    ),
    "the state is lost between steps": instead(DELTA, "sequence.first_position == 0", "true"),
    "a slot keeps its last sequence's state": instead(
        DELTA, "sequence.first_position == 0", "false"
    ),
}

CENTRE_TOKEN = "std::vector<double> centred("
ROTATE_TOKEN = "rotate(values.data(), angles.row(row), rotation); Tokens("
GROUP_MERIT = "members[order[0]] + members[order[1]]"

DEEPSEEK = {
    "RoPE pairs are half a head apart": deepseek("config.latent.adjacent_pairs = false"),
    "a query's rotated part comes first": instead(
        COMPOUND_OPS,
        "queries.features(0, layout.plain_size)",
        "queries.features(layout.rope_size, layout.plain_size)",
    )
    + instead(
        COMPOUND_OPS,
        "queries.features(layout.plain_size, layout.rope_size)",
        "queries.features(0, layout.rope_size)",
    ),
    "a token's rotated part comes first": before(
        ATTENTION,
        CENTRE_TOKEN,
        "if (!norm.bias) std::ranges::rotate(values, values.begin() + rotation.size);",
    ),
    "the rotated key is normalised too": before(
        ATTENTION,
        ROTATE_TOKEN,
        """const Vector ones(input.size, 1);
           const Vector all = normalised(input.at(row, 0), input.size, ones.data(), norm.epsilon);
           std::copy(all.begin() + norm.size, all.end(), values.begin() + norm.size);""",
    ),
    "kv_b_proj has values before keys": instead(
        MIXER_TENSORS,
        "whole.pick({shape.plain_size, head * head_rows})",
        "whole.pick({shape.plain_size, head * head_rows + shape.value_size})",
    )
    + instead(MIXER_TENSORS, "head * head_rows + shape.plain_size", "head * head_rows"),
    "YaRN scales cosines and sines": deepseek("config.rope.magnitude = 1.3689F"),
    "scores lack YaRN's gain": deepseek("config.score_scale /= config.rope.score_gain"),
    "YaRN's gain is not squared": instead(
        ROPE, "gain(base_strength) * gain(base_strength)", "gain(base_strength)"
    ),
    "absorbed scores are scaled for the latent's width": instead(
        CONFIG, "config.latent.query_size()", "config.latent.rank + config.latent.rope_size"
    ),
    "the router scores with a softmax": instead(ROUTE, "scoring == Scoring::sigmoid", "false"),
    "the choice has no bias": instead(ROUTE, "router.choice_bias[expert]", "0.0F"),
    "the bias is rounded to bf16": instead(
        ROUTE, "router.choice_bias[expert]", "to_float(to_bf16(router.choice_bias[expert]))"
    ),
    "a group scores its best expert": instead(ROUTE, GROUP_MERIT, "members[order[0]]"),
    "a group scores all its experts": instead(
        ROUTE, GROUP_MERIT, "std::reduce(members.begin(), members.end())"
    ),
    "no group is dropped": instead(ROUTE, "router.groups > 1", "false"),
    "dropped groups are masked with zero": instead(
        ROUTE, "std::numeric_limits<double>::lowest()", "0.0"
    ),
    "mixing weights have the bias": instead(
        ROUTE, "total += scores[expert]", "total += merits[expert]"
    )
    + instead(
        ROUTE,
        "scores[expert] / (router.normalises ? total : 1)",
        "merits[expert] / (router.normalises ? total : 1)",
    ),
    "mixing weights are not normalised": deepseek("config.experts.router.normalises = false"),
    "mixing weights are not scaled": deepseek("config.experts.router.scale = 1"),
    "the shared expert is left out": before(
        COMPOUND_OPS, "linear_add(activated, shared.down, output);", "return;"
    ),
    "the shared expert's name is singular": instead(
        FEED_FORWARD, '"shared_experts."', '"shared_expert."'
    ),
    "the draft layer is not skipped": deepseek("config.draft_layers = 0"),
}

GLM = {
    "attention's RoPE pairs are half a head apart": glm("config.latent.adjacent_pairs = false"),
    "the indexer's RoPE pairs are half a head apart": glm("config.indexer.adjacent_pairs = false"),
    "the indexer has no ReLU": instead(ATTENTION, "std::max(match, 0.0)", "match"),
    "scores are scaled for the config's head_dim": glm("config.score_scale = 0.25F"),
    "the indexer's query comes from the raw latent": before(
        MIXERS,
        "select_tokens(weights, token.from(token_size),",
        """const Rows<Bf16> latent = own.query_latents.first(rows);
           device_.rotate_heads(heads_of(inputs, 1, shape.query_rank), angles_, {},
                                heads_of(latent, 1, shape.query_rank));
           project(device_, latent, weights.queries, own.projected_queries);""",
    )
    + before(
        MIXERS,
        "const Rows<Bf16> values{buffers_.mixed,",
        """if (kind_.has_indexer) {
             const Rows<Bf16> latent = own.query_latents.first(rows);
             device_.rms_norm(inputs, nullptr, weights.query_norm, latent_norm_epsilon, latent);
             project(device_, latent, weights.queries, own.projected_queries);
           }""",
    ),
    "k_norm does not centre": instead(ATTENTION, "norm.bias == nullptr ? 0 : mean", "0.0"),
    "k_norm has no bias": instead(ATTENTION, "norm.bias[index]", "0.0F"),
    "k_norm has the config's epsilon": before(
        MIXER_TENSORS,
        "weights.queries = builder_",
        "weights.index_norm.epsilon = config_.norm_epsilon;",
    ),
    "the indexer rotates its last features": before(
        ATTENTION,
        ROTATE_TOKEN,
        "if (norm.bias) std::ranges::rotate(values, values.end() - rotation.size);",
    )
    + before(
        ATTENTION,
        "rotate(values.data(), angles.row(row), rotation); std::ranges",
        "if (rotation.size > 0) std::ranges::rotate(values, values.end() - rotation.size);",
    ),
    "the indexer's heads weigh the same": instead(ATTENTION, "head_weights.row(row)[head]", "1.0F"),
    "attention sees every token": instead(ATTENTION, "selected.data != nullptr", "false"),
    "attention sees one token too few": glm("--config.indexer.tokens"),
    "the token's latent has the config's epsilon": before(
        MIXER_TENSORS,
        "weights.queries = builder_",
        "weights.token_norm.epsilon = config_.norm_epsilon;",
    ),
    "the query's latent has the config's epsilon": instead(
        MIXERS, "latent_norm_epsilon", "config_.norm_epsilon"
    ),
    "a skip list's indexers_proj is not understood": instead(
        QUANTIZATION, '"indexer.weights_proj"', 'std::string_view("indexers_proj").data()'
    ),
}

GPT_OSS = {
    "the odd layers slide": gpt_oss("std::swap(config.layers[0], config.layers[1])"),
    "every layer slides": gpt_oss("config.layers[1] = config.layers[0]"),
    "no layer slides": gpt_oss("config.attention.window = 0"),
    "the window does not count the current token": gpt_oss("++config.attention.window"),
    "sinks are left out": instead(ATTENTION, "softmax.sinks == nullptr", "true"),
    "sinks are scaled like scores": instead(
        ATTENTION, "softmax.sinks[head]", "softmax.sinks[head] * softmax.scale"
    ),
    "a sink has the first token's value": before(
        ATTENTION,
        "for (std::size_t token = 0;",
        "for (std::size_t at = 0; at < sums.size(); ++at) sums[at] = total * values[0][at];",
    ),
    "q, k and v have no biases": in_layer(
        "if (experts.interleaved) std::get<0>(weights.mixer).inputs[0].bias = nullptr"
    ),
    "o_proj has no bias": in_layer("weights.mixer_output.bias = nullptr"),
    "the router has no bias": in_layer("weights.routed->logits[0].bias = nullptr"),
    "gate_up_proj has no bias": in_layer("weights.routed->experts.gate_up.first.bias = nullptr"),
    "down_proj has no bias": in_layer("weights.routed->experts.down.first.bias = nullptr"),
    "the softmax is over all experts": gpt_oss("config.experts.router.normalises = false"),
    "gate and up are halves": instead(FEED_FORWARD, "shape.interleaved ? 2 : 1", "1")
    + instead(FEED_FORWARD, "shape.interleaved ? 1 : shape.width", "shape.width"),
    "the odd outputs are gates": before(
        FEED_FORWARD,
        "weights.experts = {",
        f"if (shape.interleaved) {SWAP_GATE_AND_UP}",
    ),
    "gates are not clamped": instead(
        DEVICE, "std::min<double>(sums[feature], glu.limit)", "sums[feature]"
    ),
    "up is not clamped from below": instead(DEVICE, "-glu.limit", "-1e9F"),
    "up is not clamped": instead(
        DEVICE,
        "std::clamp<double>(sums[output.size() + feature], -glu.limit, glu.limit)",
        "sums[output.size() + feature]",
    ),
    "one is not added to up": gpt_oss("config.glu.up_offset = 0"),
    "the gate's activation is SiLU": gpt_oss("config.glu.sharpness = 1"),
    "the ends of YaRN's ramp are rounded": instead(
        ROPE, 'settings["truncate"].boolean_or(true)', "true"
    ),
    "YaRN does not scale cosines and sines": gpt_oss("config.rope.magnitude = 1"),
    "plain experts are not transposed": before(
        FEED_FORWARD,
        "std::vector<Module> modules(shard_.experts.count, first);",
        "matrix.transposed = false;",
    ),
}

TRAPS = {
    f"{family}: {name}": edits
    for family, traps in {
        "All": ALL_FAMILIES,
        "Qwen3": QWEN3,
        "Qwen3.5": QWEN3_5,
        "DeepSeek": DEEPSEEK,
        "GLM": GLM,
        "gpt-oss": GPT_OSS,
        **LATER_FAMILIES,
    }.items()
    for name, edits in traps.items()
}
