"""More mistakes for traps.py, in the families that build on those that it covers."""

from trap_edits import (
    ATTENTION,
    DELTA,
    DEVICE,
    LATENT_EXPERTS,
    LAYERS,
    MIXERS,
    ROPE,
    ROUTE,
    STORED,
    STREAMS,
    WINDOWS,
    Edit,
    before,
    in_config,
    instead,
)


def qwen2(wrong: str) -> list[Edit]:
    return in_config("qwen2", wrong)


def phi3(wrong: str) -> list[Edit]:
    return in_config("phi3", wrong)


def gemma3(wrong: str) -> list[Edit]:
    return in_config("gemma3", wrong)


def deepseek_v4(wrong: str) -> list[Edit]:
    return in_config("deepseek_v4", wrong)


def minimax(wrong: str) -> list[Edit]:
    return in_config("minimax_m3_vl", wrong)


def kimi_k3(wrong: str) -> list[Edit]:
    return in_config("kimi_k3", wrong)


LLAMA_LIKE = {
    "Qwen2's first layer slides too": qwen2("config.layers[0] = config.layers[1]"),
    "Qwen2 has no window": qwen2("config.attention.window = 0"),
    "Mistral's window is one token longer": in_config("mistral", "++config.attention.window"),
    "Mixtral's weights are not renormalised": in_config(
        "mixtral", "config.experts.router.normalises = false"
    ),
    "LongRoPE has no gain": phi3("config.rope.magnitude = 1"),
    "LongRoPE is always short": phi3("config.rope.long_frequencies = config.rope.frequencies"),
    "LongRoPE is always long": phi3("config.rope.frequencies = config.rope.long_frequencies"),
    "a chunk's last pages do not reach the ring": instead(
        WINDOWS, "overflows && page >= end - ring", "false"
    ),
}

GEMMA3 = {
    "the activation is SiLU": gemma3("config.glu = {}"),
    "the embedding is not scaled": gemma3("config.embedding_scale = 1"),
    "scores are scaled for the head size": gemma3("config.score_scale = 0.1768F"),
    "sliding layers take the full layers' RoPE": gemma3("config.window_rope = config.rope"),
    "sliding layers' RoPE is scaled": instead(ROPE, "defaults.is_scaled", "true"),
    "results take no norm": gemma3("config.has_result_norms = false"),
}

SHARED_INDEXERS = {
    "DeepSeek-V3.2's indexer pairs adjacent features": in_config(
        "deepseek_v32", "config.indexer.adjacent_pairs = true"
    ),
    "GLM-5.2's layers without an indexer see every token": instead(
        MIXERS,
        "own.selected.first(rows)",
        "kind_.has_indexer ? own.selected.first(rows) : Rows<std::int32_t>{}",
    ),
}

DEEPSEEK_V4 = {
    "YaRN scales cosines and sines": deepseek_v4("config.rope.magnitude = 1.277F"),
    "layers without a compressor take its RoPE": deepseek_v4("config.window_rope = config.rope"),
    "the output keeps the query's rotation": instead(
        MIXERS, "device_.turn_heads(attended, angles_, rotation, /*backwards=*/true)", "void()"
    ),
    "the window is one token longer": deepseek_v4("++config.compressed.window"),
    "the indexer keeps one entry too few": deepseek_v4("--config.indexer.tokens"),
    "sinks are left out": instead(ATTENTION, "context.sinks == nullptr", "true"),
    "an entry is rotated as its last token": instead(ATTENTION, "position + 1 - rate", "position"),
    "runs do not overlap": instead(ATTENTION, "std::max(own_first - rate, 0)", "own_first"),
    "a token's halves are swapped": instead(
        ATTENTION, "position >= own_first", "position < own_first"
    ),
    "gates have no bias": instead(ATTENTION, "bias[feature]", "0.0F"),
    "the activation is not clamped": deepseek_v4("config.glu = {}"),
    "the router scores with a sigmoid": deepseek_v4(
        "config.experts.router.scoring = kernels::Scoring::sigmoid"
    ),
    "the first layer routes by score": instead(ROUTE, "router.token_experts != nullptr", "false"),
    "Sinkhorn's method takes one round": deepseek_v4("config.streams.sinkhorn_rounds = 1"),
    "the mixing matrix is transposed": instead(
        STREAMS, "source * count + target", "target * count + source"
    ),
    "the weights that write are not doubled": instead(
        STREAMS, "2 * sigmoid(logits[count + stream])", "sigmoid(logits[count + stream])"
    ),
    "all logits take the first scale": instead(STREAMS, "std::min(index / count, 2)", "0"),
}

MINIMAX_M3 = {
    "attention sees every block": instead(ATTENTION, "blocks.data == nullptr", "true"),
    "all heads take the first one's blocks": instead(
        ATTENTION, "row * heads.kv_heads + kv_head", "row * heads.kv_heads"
    ),
    "a block scores its last token": instead(
        ATTENTION,
        "std::max(score, match)",
        "match",
    ),
    "the row's own block may be dropped": instead(ATTENTION, "choice.local", "0"),
    "only the routed experts are clamped": before(
        LAYERS, "if (routed->latent) {", "if (shared) shared->glu = {};"
    ),
    "mixing weights are not scaled": minimax("config.experts.router.scale = 1"),
    "MXFP8 codes keep their values under a larger scale": instead(STORED, "halvings == 0", "true"),
}

KIMI_K3 = {
    "a head has one decay": instead(
        DELTA, "head * layout.key_size + feature", "head * layout.key_size"
    ),
    "the floor clamps the usual decay": instead(
        DELTA,
        "layout.log_decay_floor * sigmoid(rate * logit)",
        "std::max<double>(layout.log_decay_floor, -rate * softplus)",
    ),
    "the floor is always -5": kimi_k3("config.delta.log_decay_floor = -5"),
    "the rate lies outside the sigmoid": instead(
        DELTA, "sigmoid(rate * logit)", "rate * sigmoid(logit)"
    ),
    "KDA's gate takes a SiLU": instead(
        DELTA, "sigmoid(gates[feature])", "gates[feature] * sigmoid(gates[feature])"
    ),
    "latent attention rotates": kimi_k3("config.rope.frequencies[0] = 1"),
    "latent attention's gate is left out": instead(
        MIXERS, "device_.apply_gates(token.from(token_size), values)", "void()"
    ),
    "SiTU's gate has no cap": instead(DEVICE, "capped(gate, glu.gate_cap)", "gate"),
    "SiTU's up has no cap": instead(DEVICE, "capped(up, glu.up_cap)", "up"),
    "SiTU's caps are swapped": kimi_k3("std::swap(config.glu.gate_cap, config.glu.up_cap)"),
    "the experts' sum passes no norm": instead(
        LATENT_EXPERTS,
        "device_.rms_norm(sums_, nullptr, weights_.latent->norm, "
        "context_.config.norm_epsilon, latent_)",
        "round_rows(context_, sums_, latent_)",
    ),
    "blocks are a layer longer": kimi_k3("++config.residual_block_layers"),
    "the residual goes on after a block": instead(
        LAYERS, "device_.move_rows({RowMove::Kind::zero, residual_, residual_.width})", "void()"
    ),
    "the head reads only the last block": instead(
        LAYERS, "attend_residuals(weights.final_residuals, residual_)", "void()"
    ),
    "the blocks' norm has a far larger epsilon": instead(STREAMS, "blocks.epsilon", "1.0F"),
    "the scores of blocks are scaled like attention's": instead(
        STREAMS, "scores[block] - highest", "(scores[block] - highest) / std::sqrt(width)"
    ),
    "INT4 codes are taken as two's complement": instead(STORED, "0x88U", "0U"),
    "an INT4 scale serves only 32 columns": instead(STORED, "matrix.encoding->joined_groups", "1"),
}

LATER_FAMILIES = {
    "Llama's relatives": LLAMA_LIKE,
    "Gemma 3": GEMMA3,
    "Indexers": SHARED_INDEXERS,
    "DeepSeek-V4": DEEPSEEK_V4,
    "MiniMax-M3": MINIMAX_M3,
    "Kimi": KIMI_K3,
}
