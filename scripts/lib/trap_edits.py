"""The files that traps.py and later_traps.py edit, and the kinds of edit."""

from typing import NamedTuple

ARCHITECTURE = "src/model_config/architecture.cpp"
CONFIG = "engines/builtin/model/config.cpp"
FEED_FORWARD = "engines/builtin/model/feed_forward_tensors.cpp"
LATENT_EXPERTS = "engines/builtin/model/latent_experts.cpp"
LAYERS = "engines/builtin/model/layers.cpp"
LISTER = "engines/builtin/model/tensor_lister.hpp"
MIXERS = "engines/builtin/model/mixers.cpp"
MIXER_TENSORS = "engines/builtin/model/mixer_tensors.cpp"
NAMES = "engines/builtin/model/tensor_names.cpp"
ROPE = "engines/builtin/model/rope.cpp"
WINDOWS = "engines/builtin/model/window_rings.cpp"
QUANTIZATION = "engines/builtin/weights/quantization.cpp"
STORED = "engines/builtin/weights/stored_matrix.cpp"
COMPOUND_OPS = "kernels/device.cpp"
ATTENTION = "kernels/reference/reference_attention.cpp"
DELTA = "kernels/reference/reference_delta.cpp"
DEVICE = "kernels/reference/reference_device.cpp"
ROUTE = "kernels/reference/reference_route.cpp"
STREAMS = "kernels/reference/reference_streams.cpp"
CONFIG_IS_READ = "return config; } }"


class Edit(NamedTuple):
    file: str
    place: str  # It is in the file once, give or take white space.
    code: str
    replaces: bool


def instead(file: str, expression: str, wrong: str) -> list[Edit]:
    return [Edit(file, expression, wrong, replaces=True)]


def before(file: str, statement: str, wrong: str) -> list[Edit]:
    return [Edit(file, statement, wrong, replaces=False)]


def in_config(model_type: str, wrong: str) -> list[Edit]:
    """Changes one family's Config once it has been read."""
    code = f'if (config.model_type == "{model_type}") {{ {wrong}; }}'
    return before(CONFIG, CONFIG_IS_READ, code)
