"""Converts the SmolLM2 family from safetensors to GGUF, a tensor at a time and with numpy alone."""

import asyncio
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit, Progress

QUANTS = ("Q8_0", "Q5_1", "Q5_0", "Q4_1", "Q4_0", "F16")
DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS_FILE = "model.safetensors"

_ROWS_AT_ONCE = 2048


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def check_convertible(folder: Path, repo: str) -> None:
    """A wrong pre-tokenizer reports no error and ruins the model, so only the known one is converted."""
    config = _read_json(folder / "config.json")
    steps = (_read_json(folder / "tokenizer.json").get("pre_tokenizer") or {}).get("pretokenizers", [])
    if (
        config.get("model_type") != "llama"
        or config.get("rope_scaling")
        or config.get("torch_dtype") != "bfloat16"
        or [step["type"] for step in steps] != ["Digits", "ByteLevel"]
        or "chat_template" not in _read_json(folder / "tokenizer_config.json")
    ):
        raise InputError(f"{repo} has no GGUF file and is not a SmolLM2 chat model. Name a GGUF repository.")


async def convert(folder: Path, target: Path, quant: str, emit: Emit) -> None:
    config = _read_json(folder / "config.json")
    weights = np.memmap(folder / WEIGHTS_FILE, mode="r")
    data_start = 8 + int.from_bytes(weights[:8].tobytes(), "little")
    tensors = json.loads(weights[8:data_start].tobytes())
    tensors.pop("__metadata__", None)

    draft = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(draft, "llama")
    try:
        _describe_model(writer, config, quant)
        _describe_tokenizer(writer, folder, config)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
        for name, entry in tensors.items():
            kind = _kind(entry["shape"], quant)
            shape = gguf.quant_shape_to_byte_shape(entry["shape"], kind)
            known_as = str(names.get_name(name, try_suffixes=(".weight",)))
            writer.add_tensor_info(known_as, shape, np.dtype(np.uint8), int(np.prod(shape)), kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()

        done, total = 0, len(weights) - data_start
        for name, entry in tensors.items():
            start, end = entry["data_offsets"]
            halves = weights[data_start + start : data_start + end].view(np.uint16).reshape(entry["shape"])
            rows = _rotary_order(name, np.atleast_2d(halves), config)
            kind = _kind(entry["shape"], quant)
            parts = [
                await asyncio.to_thread(_quantize, rows[first : first + _ROWS_AT_ONCE], kind)
                for first in range(0, len(rows), _ROWS_AT_ONCE)
            ]
            writer.write_tensor_data(np.concatenate(parts))
            done += end - start
            emit(Progress(f"Converting to {quant}", done, total))
    finally:
        writer.close()
    draft.rename(target)


def _kind(shape: list[int], quant: str) -> gguf.GGMLQuantizationType:
    return gguf.GGMLQuantizationType[quant if len(shape) > 1 else "F32"]


def _quantize(bfloat16: NDArray[np.uint16], kind: gguf.GGMLQuantizationType) -> NDArray[Any]:
    # A bfloat16 is the upper half of a float32.
    return gguf.quantize((bfloat16.astype(np.uint32) << 16).view(np.float32), kind)


def _rotary_order(name: str, rows: NDArray[np.uint16], config: dict[str, Any]) -> NDArray[np.uint16]:
    """llama.cpp rotates adjacent pairs; the checkpoint pairs each head's first half with its second."""
    if "q_proj" not in name and "k_proj" not in name:
        return rows
    head_size = config["hidden_size"] // config["num_attention_heads"]
    order = np.arange(len(rows)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return rows[order.ravel()]


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any], quant: str) -> None:
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(folder / "tokenizer_config.json")["chat_template"])
