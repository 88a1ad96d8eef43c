"""A model of a few hundred KB that speaks scripts, for testing a real chat template without its family's weights.

The embedded engine renders, refuses and parses for it as it would for the real model. One difference: a family's
markers, such as `<tool_call>`, are plain text here and not single tokens.

Its one layer maps each piece of a script to the next. Its attention only notices which cue is in the prompt.
"""

import os
from pathlib import Path

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

_PIECE_LENGTH = 4  # short, so that markers arrive split between chunks
_HEAD_SIZE = 32
_WINDOW = 32768
# Each outweighs the one before, even when a cue is one token in a full window.
_BEGINS_DEFAULT, _BEGINS_CUED, _CONTINUES = 10.0, 1e5, 1e7

_RECORDER = """import sys

if sys.orig_argv[-1].endswith("embedded_child"):
    import xllamacpp

    def serve(params, server=xllamacpp.Server):
        params.path_prompts_log_dir = {folder!r}
        return server(params)

    xllamacpp.Server = serve
"""


def write_puppet(path: Path, template: str, script: str, cued: dict[str, str] | None = None) -> Path:
    """It answers with `cued[word]` if that word is anywhere in the prompt, and otherwise with `script`."""
    cued = cued or {}
    pieces: list[str] = []
    spans = [_cut(text, pieces) for text in (script, *cued.values())]
    # Pieces and cues have a dimension each. Every other token shares the last.
    width = -(-(len(pieces) + len(cued) + 1) // _HEAD_SIZE) * _HEAD_SIZE
    letters = bytes_to_unicode()
    plain = [*letters.values(), "ĀĀ"]  # llama.cpp wants at least one merge
    tokens = [*("".join(letters[byte] for byte in piece.encode()) for piece in pieces), *cued, *plain, "<s>", "</s>"]
    end = len(tokens) - 1

    embeddings, output = np.zeros((2, len(tokens), width), np.float32)
    for token in range(len(tokens)):
        embeddings[token, token if token < len(pieces) + len(cued) else -1] = 1
    notices = np.zeros((_HEAD_SIZE, width), np.float32)
    output[spans[0][0], -1] = _BEGINS_DEFAULT
    for number, span in enumerate(spans[1:]):
        notices[number, len(pieces) + number] = 1
        output[span[0], len(pieces) + number] = _BEGINS_CUED
    for span in spans:
        output[[*span[1:], end], span] = _CONTINUES

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(_WINDOW)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(_HEAD_SIZE)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_key_length(_HEAD_SIZE)
    writer.add_value_length(_HEAD_SIZE)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    kinds = dict.fromkeys(cued, gguf.TokenType.USER_DEFINED) | dict.fromkeys(tokens[-2:], gguf.TokenType.CONTROL)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(["Ā Ā"])
    writer.add_bos_token_id(end - 1)
    writer.add_eos_token_id(end)
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
    nothing = np.zeros_like(notices)
    tensors = {
        "token_embd": embeddings,
        "output": output,
        **dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], np.ones(width, np.float32)),
        **dict.fromkeys(["blk.0.attn_q", "blk.0.attn_k", "blk.0.ffn_gate", "blk.0.ffn_up"], nothing),
        "blk.0.attn_v": notices,
        "blk.0.attn_output": notices.T,
        "blk.0.ffn_down": nothing.T,
    }
    for name, values in tensors.items():
        writer.add_tensor(f"{name}.weight", np.ascontiguousarray(values))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _cut(script: str, pieces: list[str]) -> list[int]:
    """Add the script's pieces, and return their numbers. No two tokens may read alike, so a repeat is made longer."""
    first, piece = len(pieces), ""
    for letter in script:
        piece += letter
        if len(piece) >= _PIECE_LENGTH and piece not in pieces:
            pieces.append(piece)
            piece = ""
    assert len(pieces) > first, f"{script!r} is too short, or too like another script"
    pieces[-1] += piece
    return list(range(first, len(pieces)))


class PromptLog:
    """The prompts that the embedded engine rendered, in any process that was started with `env`."""

    def __init__(self, folder: Path) -> None:
        self._prompts = folder / "prompts"
        self._prompts.mkdir(parents=True)
        (folder / "sitecustomize.py").write_text(_RECORDER.format(folder=str(self._prompts)))
        self.env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}

    def take(self) -> list[str]:
        """Return those rendered since the last call, oldest first."""
        files = sorted(self._prompts.iterdir())
        prompts = [file.read_text() for file in files]
        for file in files:
            file.unlink()
        return prompts
