"""Converts a BERT embedding model, such as all-MiniLM-L6-v2, from safetensors to GGUF."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from edgecoder.core.errors import InputError
from edgecoder.core.files import put_in_place
from edgecoder.models.weights.convert import describe_shape, read_json, read_tensors

POOLING_FILE = "1_Pooling/config.json"
_POOLINGS = {"pooling_mode_mean_tokens": gguf.PoolingType.MEAN, "pooling_mode_cls_token": gguf.PoolingType.CLS}
_WORD_START = "\u2581"


def is_encoder(folder: Path) -> bool:
    return bool(read_json(folder / "config.json").get("model_type") == "bert")


def check_convertible(folder: Path, repo: str) -> None:
    """llama.cpp's WordPiece tokenizer lowers every letter, so a model that tells cases apart would be ruined."""
    config, tokenizer = read_json(folder / "config.json"), read_json(folder / "tokenizer.json")
    if (
        _pooling(folder) is None
        or tokenizer["model"].get("type", "WordPiece") != "WordPiece"
        or not (tokenizer.get("normalizer") or {}).get("lowercase")
        or config.get("position_embedding_type", "absolute") != "absolute"
        or config.get("hidden_act") != "gelu"
    ):
        raise InputError(
            f"{repo} has no GGUF file, and only uncased BERT models for sentence-transformers can be converted. "
            "Name a GGUF repository."
        )


def convert(folder: Path, weights: list[Path], target: Path, quant: str) -> None:
    config = read_json(folder / "config.json")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    draft = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(draft, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.BERT])
    try:
        _describe_model(writer, config, folder, quant)
        _describe_tokenizer(writer, folder, config["vocab_size"])
        for name, values in (tensor for path in weights for tensor in read_tensors(path)):
            known_as = names.get_name(name.removeprefix("bert."), try_suffixes=(".weight", ".bias"))
            if known_as is None or not known_as.startswith(("blk.", "token_", "position_embd")):
                continue  # a head for another task
            if values.dtype == np.uint16:  # a bfloat16 is the upper half of a float32
                values = (values.astype(np.uint32) << 16).view(np.float32)
            # llama.cpp adds the tables of positions and types as they are, and only in single precision.
            is_matrix = values.ndim == 2 and known_as.startswith(("blk.", "token_embd"))
            kind = gguf.GGMLQuantizationType[quant if is_matrix else "F32"]
            writer.add_tensor(known_as, gguf.quantize(np.array(values, np.float32), kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()
    put_in_place(draft, target)


def _pooling(folder: Path) -> gguf.PoolingType | None:
    path = folder / POOLING_FILE
    settings = json.loads(path.read_bytes()) if path.exists() else {}
    modes = [key for key, is_on in settings.items() if key.startswith("pooling_mode_") and is_on]
    return _POOLINGS.get(modes[0]) if len(modes) == 1 else None


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path, quant: str) -> None:
    pooling = _pooling(folder)
    assert pooling is not None
    describe_shape(writer, config, quant)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(pooling)
    writer.add_token_type_count(config["type_vocab_size"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    """WordPiece marks a piece that continues a word, and llama.cpp one that begins a word."""
    tokenizer = read_json(folder / "tokenizer.json")
    numbers: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = [(f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(size)]
    for text, number in numbers.items():
        piece = text.removeprefix("##") if text.startswith("##") else _WORD_START + text
        tokens[number] = (text, gguf.TokenType.CONTROL) if text in special else (piece, gguf.TokenType.NORMAL)
    writer.add_tokenizer_model("bert")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_bos_token_id(numbers["[CLS]"])
    writer.add_sep_token_id(numbers["[SEP]"])
    writer.add_unk_token_id(numbers["[UNK]"])
    writer.add_pad_token_id(numbers["[PAD]"])
