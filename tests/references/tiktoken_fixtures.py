"""A tiny vocabulary in Kimi's files, and what `tiktoken` makes of texts under Kimi's pattern."""

import base64
import hashlib
import itertools
import json
import random
import re
from collections import Counter
from collections.abc import Iterator

import tiktoken
from expected import empty_fixture, write_expected
from samples import PASSAGE, TEXTS

UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
ENDING = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PATTERN = (
    r"[\p{Han}]+"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+{ENDING}"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*{ENDING}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
RANKS = 700

# The keys count from the first reserved id.
DECLARED = {
    0: "[BOS]",
    1: "[EOS]",
    2: "<|im_end|>",
    3: "<|im_user|>",
    4: "<|im_assistant|>",
    6: "<|start_header_id|>",
    7: "<|end_header_id|>",
    9: "[EOT]",
    10: "<|im_system|>",
    13: "<|tool_call_begin|>",
    17: "<|im_middle|>",
    18: "<|media_pad|>",
    19: "<|flagged|>",
    22: "<think>",
    254: "[UNK]",
    255: "[PAD]",
}
NOT_FLAGGED = {"<|tool_call_begin|>", "<think>"}

KIMI_TEXTS = [
    "中文。中文、「中文」《文》中〇々文abc中文ABC中 中の文",
    "camelCaseHTTPServer XMLHttp iPhone \u01c5a A\u02b0a e\u0301E\u0301 it'\u017f IT'S",
    "[BOS]<|im_user|>user<|im_middle|> Hi <|im_end|> <think>[EOS",
    f"a<|reserved_token_{RANKS + 5}|> <|reserved_token_{RANKS}|><|reserved_token_{RANKS + 256}|>",
    "zqxj zqxj\nzqxjs",
]
PIECES = [
    *"中文。、々〇のaAzZ's19 \t\r\n!\u00a0\u0301\u01c5\u3000\U0001f600",
    "the",
    "[EOS]",
    "'LL",
]

# Each is a list of texts with their repeats. They meet the cuts, or stop just short of one.
LONG_TEXTS: list[list[tuple[str, int]]] = [
    [("the", 8333), ("t", 1)],
    [("the", 17000)],
    [("中文", 12500), ("中文。", 9), ("文", 1), ("中文", 12500)],
    [("a", 1), (" ", 24999), ("\n\n \n", 3), ("the", 1)],
    [("\x1f", 24999), ("   the", 1)],
    [("A", 25003), ("a", 30000)],
    [("中 ", 1), ("the ", 99999), ("the", 8335), (" the", 100000)],
    [("the", 8332), ("<|im_end|>", 1), ("the", 8335)],
    [("the", 8332), (f"<|reserved_token_{RANKS + 5}|>", 1)],
]


def train(texts: list[str]) -> dict[bytes, int]:
    """Merges run across words too, so that a wrong split gives other ids."""
    tokens = [bytes([byte]) for byte in reversed(range(256))]
    rows = [[bytes([byte]) for byte in text.encode()] for text in texts]
    while len(tokens) < RANKS - 1:
        pairs = Counter(a + b for row in rows for a, b in itertools.pairwise(row))
        best = next(pair for pair, _ in pairs.most_common() if pair not in tokens)
        tokens.append(best)
        for row in rows:
            for at in reversed(range(len(row) - 1)):
                if at + 1 < len(row) and row[at] + row[at + 1] == best:
                    row[at : at + 2] = [best]
    # No merge leads to this one, so it is found only as a whole word.
    return {token: rank for rank, token in enumerate([*tokens, b"zqxj"])}


def cut_long_text(text: str) -> Iterator[str]:
    for start in range(0, len(text), 400_000):
        block = text[start : start + 400_000]
        cuts, at = [0], 0
        for _, run in itertools.groupby(block, str.isspace):
            end = at + len(list(run))
            cuts += range(at + 25_000, end, 25_000)
            at = end
        yield from (block[a:b] for a, b in itertools.pairwise([*cuts, len(block)]))


def encode(encoding: tiktoken.Encoding, text: str) -> list[int]:
    """`transformers` takes out the declared tokens before Moonshot's class cuts the rest."""
    parts = re.split(f"({'|'.join(map(re.escape, DECLARED.values()))})", text)
    pieces = [piece for part in parts for piece in cut_long_text(part)]
    return [token for piece in pieces for token in encoding.encode(piece, allowed_special="all")]


def tokenizer_config(first_id: int) -> dict:
    return {
        "tokenizer_class": "TikTokenTokenizer",
        "auto_map": {"AutoTokenizer": ["tokenization_kimi.TikTokenTokenizer", None]},
        **{f"{name}_token": f"[{name.upper()}]" for name in ["bos", "eos", "unk", "pad"]},
        "additional_special_tokens": ["<|im_end|>", "<|im_user|>", "<|media_pad|>"],
        "added_tokens_decoder": {
            first_id + offset: {"content": text, "special": text not in NOT_FLAGGED}
            for offset, text in DECLARED.items()
        },
    }


def write_tiktoken_fixture() -> None:
    generator = random.Random(1)
    mixed = ["".join(generator.choices(PIECES, k=30)) for _ in range(40)]
    texts = [*TEXTS, *KIMI_TEXTS, PASSAGE[:200], *mixed]
    ranks = train([PASSAGE, *TEXTS, *KIMI_TEXTS[:2] * 4, *mixed])
    folder = empty_fixture("kimi-tokenizer")
    lines = [f"{base64.b64encode(token).decode()} {rank}\n" for token, rank in ranks.items()]
    (folder / "tiktoken.model").write_text("".join(lines))
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config(RANKS)) + "\n")

    reserved = {DECLARED.get(n, f"<|reserved_token_{RANKS + n}|>"): RANKS + n for n in range(256)}
    encoding = tiktoken.Encoding(
        "tiny", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens=reserved
    )
    long_cases = []
    for parts in LONG_TEXTS:
        ids = encode(encoding, "".join(text * count for text, count in parts))
        digest = hashlib.sha256(" ".join(map(str, ids)).encode()).hexdigest()[:8]
        long_cases.append({"parts": parts, "digest": digest})
    cases = [{"text": text, "ids": encode(encoding, text)} for text in texts]
    write_expected("kimi-tokens", "tiktoken", {"long": long_cases}, cases)
