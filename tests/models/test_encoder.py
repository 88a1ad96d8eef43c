"""Pulling an embedding model, with a tiny made-up checkpoint that is laid out as all-MiniLM-L6-v2's is."""

import json

import numpy as np
import pytest

from edgecoder.core.config import Config, MeshConfig
from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.models.embedder import find_embedder
from edgecoder.models.weights import store
from edgecoder.node.build import open_node
from tests.models.test_convert import safetensors
from tests.models.test_download import hub  # noqa: F401

WIDTH, NAME = 32, "hf:a/tiny-embed:F16"
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
WORDS = [*SPECIAL, "parse", "date", "##s", "s"]
CONFIG = {"model_type": "bert", "hidden_act": "gelu", "vocab_size": len(WORDS), "type_vocab_size": 2}
CONFIG |= {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1}
CONFIG |= {"max_position_embeddings": 512, "layer_norm_eps": 1e-12}
TOKENIZER = {
    "normalizer": {"lowercase": True},
    "model": {"type": "WordPiece", "vocab": {word: number for number, word in enumerate(WORDS)}},
    "added_tokens": [{"content": word} for word in SPECIAL],
}
LAYER = "encoder.layer.0."


def made_up_weights():
    tables = {"word": len(WORDS), "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, WIDTH) for name, rows in tables.items()}
    dense = [f"attention.self.{name}" for name in ("query", "key", "value")]
    dense += ["attention.output.dense", "intermediate.dense", "output.dense"]
    for name in [*(LAYER + name for name in dense), "pooler.dense"]:
        shapes |= {f"{name}.weight": (WIDTH, WIDTH), f"{name}.bias": (WIDTH,)}
    for name in ("embeddings.", f"{LAYER}attention.output.", f"{LAYER}output."):
        shapes |= {f"{name}LayerNorm.weight": (WIDTH,), f"{name}LayerNorm.bias": (WIDTH,)}
    random = np.random.default_rng(0)
    return {name: random.integers(-8, 9, shape).astype("f4") / 16 for name, shape in shapes.items()}


def as_bert_would(tokens):
    weights = made_up_weights()

    def dense(name, x):
        return x @ weights[f"{LAYER}{name}.weight"].T + weights[f"{LAYER}{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}LayerNorm.weight"] + weights[f"{name}LayerNorm.bias"]

    word, position, kind = (weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type"))
    x = norm("embeddings.", word[[WORDS.index(token) for token in tokens]] + position[: len(tokens)] + kind[0])
    query, key, value = (dense(f"attention.self.{name}", x) for name in ("query", "key", "value"))
    heed = np.exp(query @ key.T / WIDTH**0.5)
    x = norm(f"{LAYER}attention.output.", x + dense("attention.output.dense", heed / heed.sum(1)[:, None] @ value))
    inner = dense("intermediate.dense", x)
    x = norm(f"{LAYER}output.", x + dense("output.dense", inner / (1 + np.exp(-1.702 * inner)))).mean(0)
    return x / np.linalg.norm(x)


@pytest.fixture
def checkpoint(hub):  # noqa: F811
    hub.files = {
        "config.json": json.dumps(CONFIG).encode(),
        "tokenizer.json": json.dumps(TOKENIZER).encode(),
        "tokenizer_config.json": b"{}",
        "1_Pooling/config.json": b'{"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": false}',
        "model.safetensors": safetensors(made_up_weights().items()),
    }
    return hub


async def test_once_pulled_it_is_found_and_embeds_as_bert_does(checkpoint, tmp_path):
    config = Config(models=(), mesh=MeshConfig(host="127.0.0.1", port=0, discovery=False))
    async with open_node(config, tmp_path / "config.toml", tmp_path, ignore, serves=False) as node:
        assert await find_embedder(node.dispatcher, None, may_leave=True) is None
        await store.fetch(NAME, ignore)
        embedder = await find_embedder(node.dispatcher, None, may_leave=False)
        (vector,) = await embedder.embed(["Parse dates"])
    assert vector @ as_bert_would(["[CLS]", "parse", "date", "##s", "[SEP]"]) > 0.9999
    assert vector @ as_bert_would(["[CLS]", "parse", "date", "s", "[SEP]"]) < 0.9999


@pytest.mark.parametrize("change", [{"1_Pooling/config.json": {}}, {"tokenizer.json": TOKENIZER | {"normalizer": {}}}])
async def test_a_model_that_is_cased_or_does_not_pool_is_refused(checkpoint, change):
    checkpoint.files |= {name: json.dumps(content).encode() for name, content in change.items()}
    with pytest.raises(InputError, match="only uncased BERT"):
        await store.fetch(NAME, ignore)
