"""The texts and conversations behind the fixtures."""

TEXTS = [
    "",
    "Hello, world!",
    " leading and trailing spaces  ",
    "runs   of      spaces \t\t and\ttabs",
    "lines\n\nand\r\nbreaks \n \n  indented\n",
    " " * 37,
    "digits 1234567890, 3.14159, 1,000,000 and x86_64; \u0663\u0664 \u00bd \u2167",
    "I'm sure they'LL say it's fine, but we've WON'T",
    "emoji \U0001f600\U0001f389, a family \U0001f468\u200d\U0001f469\u200d\U0001f467,"
    " a flag \U0001f1ef\U0001f1f5 and \u2764\ufe0f",
    "中文分词没有空格。日本語のテキスト、한국어 문장.",
    "Привет, мир! مرحبا بالعالم नमस्ते ภาษาไทย",
    "caf\u00e9 and cafe\u0301, \ufb01ne, \u212b",
    "no\u00a0break\u2003em\u3000wide\u0085next\u2028line\u200bzero\u180emongol",
    "controls \x00\x01\x1c\x1f\x7f end",
    "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n",
    "a<|endoftext|>b <|endoftext|> <|endoftext|><|endoftext|>",
    "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\nHi<|eot_id|>",
    "<|im_start| <|im_ end|> <think>so</think> <<|im_end|>>",
    "def area(r):\n    return 3.14 * r ** 2  # {'a': [1, 2]} -> https://example.com/?q=1&r=%20",
    "a" * 70 + "!" * 33,
]

CONVERSATIONS = [
    [{"role": "user", "content": "What is the capital of France?"}],
    [
        {"role": "system", "content": "Answer in few words."},
        {"role": "user", "content": "Name three colours."},
    ],
    [
        {"role": "user", "content": "Hello!"},
        {"role": "assistant", "content": "Hello. How can I help?"},
        {"role": "user", "content": "Count from 1 to 10."},
    ],
    [
        {"role": "system", "content": "  padded\u00a0\n"},
        {"role": "user", "content": " 2 + 2? "},
        {"role": "assistant", "content": "<think>\nAdd them.\n</think>\n\n4"},
        {"role": "user", "content": "And 3 + 3?"},
    ],
    [
        {"role": "user", "content": "2 + 2?"},
        {"role": "assistant", "content": "<think>\nAdd them.\n</think>\n\n4"},
    ],
]

PASSAGE = """\
A benchmark is a promise that the same work, done on the same machine, will take the same time. \
The promise is easy to break. A cache that remembers yesterday's prompts makes a server look \
twice as fast as it is. A client that cannot keep up makes it look slow. A request that fails \
quickly and is counted as a success makes it look better than one that did the work. None of \
these faults shows in the final number, which has as many decimal places as ever.

So the careful engineer keeps the evidence. She writes down the version of every program, the \
flags that it was given, and the time at which each of 1,024 tokens arrived. She runs the test \
three times, and then once more on another day. When two results differ by 2%, she asks how much \
two runs of the same build would differ before she tells anyone that the change is real.

The first step is to read the prompt. All of its tokens can be multiplied at once, so the speed \
depends on arithmetic. The second step is to write the answer, one token after another, and for \
each of them every weight must be fetched from memory again. That is why serving many users \
together is cheaper than serving them in turn: the weights are fetched once, and everybody in \
the batch gets a token. The price is that each user waits a little longer, and the whole art is \
to choose how long.
"""
