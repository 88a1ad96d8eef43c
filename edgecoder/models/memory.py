"""Measures this machine's memory, and works out which models and windows it can hold."""

import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from edgecoder.models.engines.base import DEFAULT_CONTEXT

GIB = 1 << 30
AGENT_CONTEXT = 32768  # a coding agent's instructions and tools alone take up to half of this
# Ollama's own default, by the GPUs' memory. Any other window would make it reload the model for its other clients.
_OLLAMA_CONTEXTS = {47 * GIB: 262144, 23 * GIB: 32768}
# Coding models in Ollama's library, with the gigabytes of each, weakest first.
ADVISED = {
    "qwen2.5-coder:1.5b": 1.0,
    "qwen2.5-coder:7b": 4.7,
    "gpt-oss:20b": 14.0,
    "qwen3-coder:30b": 19.0,
    "qwen3-coder-next": 52.0,
}


@dataclass(frozen=True)
class Memory:
    ram: int
    gpu: int = 0

    def holds(self, weights: float) -> bool:
        """Whether the model can run at all, if need be partly on the CPU."""
        return weights <= 0.9 * (self.ram + self.gpu)

    def advised_model(self) -> str | None:
        """The strongest that fits in the GPUs, or else leaves a quarter of the RAM for other programs."""
        room = max(0.9 * self.gpu, 0.75 * self.ram if not self.gpu else 0)
        return next((name for name, gigabytes in reversed(ADVISED.items()) if gigabytes * 1e9 <= room), None)

    def window(self, weights: int, bytes_a_token: int) -> int:
        """The widest usual window whose cache fits beside the weights."""
        if weights < 0.9 * self.gpu:
            room, widest = 0.9 * self.gpu - weights, 2 * AGENT_CONTEXT
        else:
            room, widest = min(self.ram / 8, 0.9 * (self.ram + self.gpu) - weights), AGENT_CONTEXT
        sizes = (widest, AGENT_CONTEXT, AGENT_CONTEXT // 2)
        return next((size for size in sizes if size * bytes_a_token <= room), DEFAULT_CONTEXT)

    def ollama_window(self) -> int | None:
        return next((window for least, window in _OLLAMA_CONTEXTS.items() if self.gpu >= least), None)

    def __str__(self) -> str:
        return f"{self.ram / GIB:.0f} GB of RAM" + (f" and {self.gpu / GIB:.0f} GB of GPU memory" if self.gpu else "")


@cache
def this_machine() -> Memory:
    """It may run a program, so call it in a thread the first time."""
    gpu = sum(int(path.read_text()) for path in Path("/sys/class/drm").glob("card?/device/mem_info_vram_total"))  # AMD
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            query = [program, "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
            gpu = sum(map(int, subprocess.run(query, capture_output=True, timeout=10, check=True).stdout.split())) << 20
    return Memory(psutil.virtual_memory().total, gpu if gpu >= 3 * GIB else 0)  # less is a chip's own graphics


def cache_bytes_a_token(facts: Mapping[str, Any]) -> int | None:
    """Work out the size of the 16-bit key-value cache from a model's GGUF metadata."""

    def fact(key: str) -> int:
        value = facts.get(f"{facts.get('general.architecture')}.{key}")
        return value if isinstance(value, int) else 0

    if not (fact("block_count") and fact("attention.head_count")):
        return None
    head_size = fact("attention.key_length") or fact("embedding_length") // fact("attention.head_count")
    heads = fact("attention.head_count_kv") or fact("attention.head_count")
    return 4 * head_size * heads * fact("block_count") // (fact("full_attention_interval") or 1)
