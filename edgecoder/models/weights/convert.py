"""Converts SmolLM2 and SmolLM3 from safetensors to GGUF, a tensor at a time and with numpy alone."""

import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit, Progress
from edgecoder.core.files import put_in_place

QUANTS = ("Q8_0", "Q5_1", "Q5_0", "Q4_1", "Q4_0", "F16")
DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
TEMPLATE_FILE = "chat_template.jinja"

_WEIGHTS_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_ROWS_AT_ONCE = 2048
_NUMBER_TYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class _Architecture:
    gguf_id: gguf.MODEL_ARCH
    pre_tokenizer: str
    pre_tokenizer_steps: list[str]


# By the checkpoint's `model_type`. SmolLM3's tokenizer takes a word that is in its vocabulary whole, whatever the
# merges say. `llama-bpe` does so too; `smaug-bpe`, which llama.cpp's own converter writes, does not.
_ARCHITECTURES = {
    "llama": _Architecture(gguf.MODEL_ARCH.LLAMA, "smollm", ["Digits", "ByteLevel"]),
    "smollm3": _Architecture(gguf.MODEL_ARCH.SMOLLM3, "llama-bpe", ["Split", "ByteLevel"]),
}


def weights_files(names: list[str]) -> list[str]:
    return sorted(filter(_WEIGHTS_FILE.fullmatch, names))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _chat_template(folder: Path) -> Any:
    if (folder / TEMPLATE_FILE).exists():
        return (folder / TEMPLATE_FILE).read_text(encoding="utf-8")
    return read_json(folder / "tokenizer_config.json").get("chat_template")


def check_convertible(folder: Path, repo: str) -> None:
    """A wrong pre-tokenizer reports no error and ruins the model, so only the known ones are converted."""
    config = read_json(folder / "config.json")
    architecture = _ARCHITECTURES.get(config.get("model_type"))
    steps = (read_json(folder / "tokenizer.json").get("pre_tokenizer") or {}).get("pretokenizers", [])
    if (
        architecture is None
        or config.get("rope_scaling")
        or "rope_theta" not in config
        or config.get("torch_dtype", config.get("dtype")) != "bfloat16"
        or [step["type"] for step in steps] != architecture.pre_tokenizer_steps
        or not _chat_template(folder)
    ):
        raise InputError(
            f"{repo} has no GGUF file, and only SmolLM2 and SmolLM3 chat models can be converted. "
            "Name a GGUF repository."
        )


async def convert(folder: Path, weights: list[Path], target: Path, quant: str, emit: Emit) -> None:
    config = read_json(folder / "config.json")
    architecture = _ARCHITECTURES[config["model_type"]]
    tensors = {name: halves for path in weights for name, halves in read_tensors(path)}

    draft = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(draft, gguf.MODEL_ARCH_NAMES[architecture.gguf_id])
    try:
        _describe_model(writer, config, quant)
        _describe_tokenizer(writer, folder, config, architecture.pre_tokenizer)
        names = gguf.get_tensor_name_map(architecture.gguf_id, config["num_hidden_layers"])
        for name, halves in tensors.items():
            kind = _kind(name, halves.ndim, quant)
            shape = gguf.quant_shape_to_byte_shape(halves.shape, kind)
            known_as = str(names.get_name(name, try_suffixes=(".weight",)))
            writer.add_tensor_info(known_as, shape, np.dtype(np.uint8), int(np.prod(shape)), kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()

        done, total = 0, sum(halves.nbytes for halves in tensors.values())
        for name, halves in tensors.items():
            rows = _rotary_order(name, np.atleast_2d(halves), config)
            kind = _kind(name, halves.ndim, quant)
            parts = [
                await asyncio.to_thread(_quantize, rows[first : first + _ROWS_AT_ONCE], kind)
                for first in range(0, len(rows), _ROWS_AT_ONCE)
            ]
            await asyncio.to_thread(writer.write_tensor_data, await asyncio.to_thread(np.concatenate, parts))
            done += halves.nbytes
            emit(Progress(f"Converting to {quant}", done, total))
    finally:
        writer.close()
    await asyncio.to_thread(put_in_place, draft, target)


def read_tensors(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays are views of the file, so nothing is read until it is converted. A bfloat16 is given as its bits."""
    content = np.memmap(path, mode="r")
    data_start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    entries = json.loads(content[8:data_start].tobytes())
    entries.pop("__metadata__", None)
    for name, entry in entries.items():
        start, end = entry["data_offsets"]
        if kind := _NUMBER_TYPES.get(entry["dtype"]):
            yield name, content[data_start + start : data_start + end].view(kind).reshape(entry["shape"])


def _kind(name: str, dimensions: int, quant: str) -> gguf.GGMLQuantizationType:
    if dimensions == 1:
        return gguf.GGMLQuantizationType.F32
    # These models score the next token with their embeddings, which lose most when they are coarse.
    if "embed_tokens" in name and quant != "F16":
        return gguf.GGMLQuantizationType.Q8_0
    return gguf.GGMLQuantizationType[quant]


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


def describe_shape(writer: gguf.GGUFWriter, config: dict[str, Any], quant: str) -> None:
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any], quant: str) -> None:
    describe_shape(writer, config, quant)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], pre_tokenizer: str) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    by_id = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        by_id[token["id"]] = (token["content"], kind)
    tokens = [by_id.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED)) for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_chat_template(folder))
