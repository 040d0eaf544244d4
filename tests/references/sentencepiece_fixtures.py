"""A tiny SentencePiece-style vocabulary under each arrangement that real models have."""

import json

from expected import write_expected
from samples import PASSAGE, TEXTS
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

SPACE = "\u2581"
SPACES_MARKED = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE}
SPECIAL_TEXTS = ["<s>[INST] Hi [/INST]</s> the", "the</s><s>the", f"a{SPACE}b {SPACE}", " the"]


def metaspace(scheme: str, split: bool) -> dict:
    return {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": scheme, "split": split}


# Each is merged into the tokenizer's JSON.
VARIANTS = {
    "Llama 2": {
        "normalizer": {
            "type": "Sequence",
            "normalizers": [{"type": "Prepend", "prepend": SPACE}, SPACES_MARKED],
        }
    },
    "Mistral": {"pre_tokenizer": metaspace("first", split=False)},
    "Gemma": {
        "normalizer": SPACES_MARKED,
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"String": " "},
            "behavior": "MergedWithPrevious",
            "invert": False,
        },
    },
    "words apart, no bytes": {
        "pre_tokenizer": metaspace("always", split=True),
        "model": {"byte_fallback": False},
    },
}


def train() -> dict:
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = ["<unk>", "<s>", "</s>"]
    trainer = trainers.BpeTrainer(
        vocab_size=460,
        special_tokens=specials + [f"<0x{byte:02X}>" for byte in range(256)],
        show_progress=False,
    )
    tokenizer.train_from_iterator([PASSAGE, "caf\u00e9 中文"], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    steps = [decoders.Replace(SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    settings = json.loads(tokenizer.to_str())
    settings["added_tokens"] = settings["added_tokens"][: len(specials)]
    settings["pre_tokenizer"] = None
    # A token of two spaces tells whether words were cut apart.
    settings["model"]["vocab"][SPACE * 2] = len(settings["model"]["vocab"])
    settings["model"]["merges"].insert(0, [SPACE, SPACE])
    return settings


def write_sentencepiece_expectations() -> None:
    settings = train()
    texts = [*TEXTS, *SPECIAL_TEXTS, PASSAGE[:200]]
    cases = []
    for name, changes in VARIANTS.items():
        model = {**settings["model"], **changes.get("model", {})}
        tokenizer = Tokenizer.from_str(json.dumps({**settings, **changes, "model": model}))
        ids = [tokenizer.encode(text).ids for text in texts]
        decoded = [tokenizer.decode(each[1:], skip_special_tokens=False) for each in ids]
        cases.append({"name": name, "changes": changes, "ids": ids, "decoded": decoded})
    fields = {"tokenizer": settings, "texts": texts}
    write_expected("sentencepiece-tokens", "tokenizers", fields, cases)
