"""Usage: against_llama_server.py INFERSWEEP

Measures SmolLM2 on llama-server, and compares our token counts with those in its /metrics.
"""

import json
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMIT = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

LOAD = (
    "--ignore-eos --format json --max-concurrency 2 --num-prompts 6 --random-input-len 200 "
    "--random-output-len 24 --random-range-ratio 0.8"
)
FORMS = [
    f"--model {MODEL}",
    f"--model {MODEL} --prompt-form text",
    f"--model {MODEL} --use-chat-template",
    f"--model {MODEL} --backend openai-chat",
    f"--model {MODEL} --random-prefix-len 64",
    "--model no-tokenizer --prompt-form text",
    "--model no-tokenizer --use-chat-template",
    "--model no-tokenizer --backend openai-chat",
]


def model_file(name):
    return Path(hf_hub_download(MODEL, name, revision=COMMIT))


def read_bf16_tensors(path):
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            first, end = entry["data_offsets"]
            halves = np.frombuffer(data[start + first : start + end], np.uint16)
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def add_tokenizer(writer):
    tokenizer = json.loads(model_file("tokenizer.json").read_text())
    settings = json.loads(model_file("tokenizer_config.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    specials = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if each in specials else kinds.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(vocabulary[settings["bos_token"]])
    writer.add_eos_token_id(vocabulary[settings["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def write_gguf(path):
    config = json.loads(model_file("config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in read_bf16_tensors(model_file("model.safetensors")):
        values = stored
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves.
            halves = stored.reshape(-1, 2, head_size // 2, stored.shape[1])
            values = halves.swapaxes(1, 2).reshape(stored.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def counts_of(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/metrics") as reply:
        lines = dict(line.split() for line in reply.read().decode().splitlines() if line[0] != "#")
    return [int(lines[f"llamacpp:{name}_total"]) for name in ["prompt_tokens", "tokens_predicted"]]


def wait_for(url):
    for _ in range(600):
        with suppress(OSError):
            return counts_of(url)
        time.sleep(0.1)
    sys.exit("llama-server did not start")


def agrees(program, url, form):
    before = counts_of(url)
    argv = [program, "bench", "--base-url", url, *LOAD.split(), *form.split()]
    raw = json.loads(subprocess.run(argv, capture_output=True, check=False).stdout)
    theirs = [after - earlier for after, earlier in zip(counts_of(url), before, strict=True)]
    # The server counts only the prompt tokens that it computed.
    ours = [raw["requested_input_tokens"] - raw["cached_input_tokens"], raw["total_output_tokens"]]
    print(f"{form}: ours {ours}, the server's {theirs}, {raw['invalid_reasons'] or 'valid'}")
    return ours == theirs and raw["valid"]


def main():
    with tempfile.TemporaryDirectory() as folder, socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        url = f"http://127.0.0.1:{port}"
        write_gguf(f"{folder}/model.gguf")
        argv = ["llama-server", "-m", f"{folder}/model.gguf", "--port", str(port), "--metrics"]
        with subprocess.Popen([*argv, "-np", "2", "-c", "2048", "--log-disable"]) as server:
            try:
                wait_for(url)
                verdicts = [agrees(sys.argv[1], url, form) for form in FORMS]
            finally:
                server.kill()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
