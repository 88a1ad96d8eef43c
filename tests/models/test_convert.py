"""Conversion, of a tiny made-up checkpoint that is laid out as SmolLM3's is."""

import json
from contextlib import aclosing

import gguf
import numpy as np
import pytest
from gguf.vocab import bytes_to_unicode

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.models.catalog import Catalog
from edgecoder.models.weights import store
from tests.models.test_download import hub  # noqa: F401

WIDTH, HEAD, LAYERS = 64, 32, 4
WORDS = [*bytes_to_unicode().values(), "12", "123", "whole"]  # no merge leads to the last
ADDED = {"<|im_end|>": True, "<think>": False}
CONFIG = {
    "model_type": "smollm3",
    "torch_dtype": "bfloat16",
    "vocab_size": len(WORDS) + len(ADDED) + 3,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-6,
    "rope_theta": 5e6,
    "rope_scaling": None,
    "bos_token_id": len(WORDS),
    "eos_token_id": len(WORDS),
}
TOKENIZER = {
    "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
    "model": {"vocab": {word: number for number, word in enumerate(WORDS)}, "merges": [["1", "2"], ["12", "3"]]},
    "added_tokens": [{"id": n, "content": text, "special": ADDED[text]} for n, text in enumerate(ADDED, len(WORDS))],
}


def made_up_weights():
    shapes = {"embed_tokens": (CONFIG["vocab_size"], WIDTH), "norm": (WIDTH,)}
    layer = {
        **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (WIDTH,)),
        **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], (HEAD, WIDTH)),
        **dict.fromkeys(["self_attn.q_proj", "self_attn.o_proj"], (WIDTH, WIDTH)),
        **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"], (WIDTH, WIDTH)),
    }
    shapes |= {f"layers.{number}.{name}": shape for number in range(LAYERS) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    # Small whole numbers over 16, which bfloat16 holds exactly.
    return {f"model.{name}.weight": random.integers(-8, 9, shape).astype("f4") / 16 for name, shape in shapes.items()}


def safetensors(tensors):
    entries, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors:
        start, data = len(data), data + (values.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        entries[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [start, len(data)]}
    header = json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header + data


@pytest.fixture
def checkpoint(hub):  # noqa: F811
    weights = list(made_up_weights().items())
    hub.files = {
        "config.json": json.dumps(CONFIG).encode(),
        "tokenizer.json": json.dumps(TOKENIZER).encode(),
        "tokenizer_config.json": b"{}",
        "chat_template.jinja": "{# ── #}{% for message in messages %}{{ message.content }}{% endfor %}".encode(),
        "model-00001-of-00002.safetensors": safetensors(weights[:20]),
        "model-00002-of-00002.safetensors": safetensors(weights[20:]),
    }
    return hub


async def test_every_shard_is_converted_and_then_removed(checkpoint):
    await store.fetch("hf:a/b:F16", ignore)
    file, weights = store.model_file("hf:a/b:F16"), made_up_weights()
    converted = gguf.GGUFReader(file)
    tensors = {tensor.name: tensor.data for tensor in converted.tensors}
    assert len(tensors) == len(weights) and not list(file.parent.rglob("*.safetensors"))
    assert np.array_equal(tensors["blk.3.ffn_down.weight"], weights["model.layers.3.mlp.down_proj.weight"])
    keys = weights["model.layers.0.self_attn.k_proj.weight"]
    assert np.array_equal(tensors["blk.0.attn_k.weight"][:4], keys[[0, HEAD // 2, 1, HEAD // 2 + 1]])
    assert converted.fields["general.architecture"].contents() == "smollm3"
    kinds = [gguf.TokenType(kind).name for kind in converted.fields["tokenizer.ggml.token_type"].contents()]
    assert kinds[-6:] == ["NORMAL", "CONTROL", "USER_DEFINED", "UNUSED", "UNUSED", "UNUSED"]


async def test_the_engine_runs_it_and_counts_tokens_as_its_tokenizer_does(checkpoint):
    async with aclosing(Catalog(())) as catalog:
        model = await catalog.named("hf:a/b:Q4_0", ignore)
        pieces = ["whole", "<think>", "123", "12", "<|im_end|>"]
        request = ChatRequest((Message("user", "".join(pieces)),), max_tokens=1, temperature=0)
        *_, done = [event async for event in model.engine.stream(request)]
    assert done.prompt_tokens == len(pieces)


@pytest.mark.parametrize("change", [{"model_type": "qwen3"}, {"model_type": "llama"}, {"rope_scaling": {"factor": 2}}])
async def test_another_kind_of_checkpoint_is_refused_before_its_weights_are_fetched(checkpoint, change):
    checkpoint.files["config.json"] = json.dumps(CONFIG | change).encode()
    with pytest.raises(InputError, match="Name a GGUF repository"):
        await store.fetch("hf:a/b", ignore)
    assert not list(store.model_file("hf:a/b").parent.rglob("*.safetensors*"))
