"""Measures a real model's speed through a node, against Ollama asked directly."""

import json
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from scripts.plumbing.turns import medians
from tests.rig import engines
from tests.rig.lan import Host
from tests.rig.node import Cluster

_NAME, _WINDOW, _TOKENS, _ROUNDS = "smol", 2048, 100, 11
_ASKED = {
    "model": _NAME,
    "stream": True,
    "messages": [{"role": "user", "content": "Write a long story about a lighthouse."}],
}


def _tokens_a_second(url: str, settings: dict[str, object]) -> float:
    """Timing runs from the request to the last byte, so that what a node adds before the first token counts too."""
    started = time.perf_counter()
    request = urllib.request.Request(url, json.dumps(_ASKED | settings).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        lines = list(response)
    seconds = time.perf_counter() - started
    last = json.loads([line for line in lines if b"{" in line][-1].removeprefix(b"data: "))
    return int(last.get("eval_count") or last["usage"]["completion_tokens"]) / seconds


def tokens(cluster: Cluster, size: str) -> Iterator[str]:
    file = engines.smollm(size)
    with closing(Host()) as host, engines.ollama(host, {_NAME: file}) as url, host.entered():
        model = {"name": _NAME, "engine": "ollama", "url": url, "context": _WINDOW}
        node = cluster.add("node", models=[model]).start()
        # These are the node's own options, so that the model is not loaded anew and writes the same text.
        options = {"num_ctx": _WINDOW, "num_predict": _TOKENS, "temperature": 0, "repeat_penalty": 1.0}
        settings = {"max_tokens": _TOKENS, "temperature": 0, "stream_options": {"include_usage": True}}
        ways = [
            partial(_tokens_a_second, f"{url}/api/chat", {"options": options, "shift": False, "truncate": False}),
            partial(_tokens_a_second, f"{node.url}/v1/chat/completions", settings),
        ]
        own, ours = medians(ways, _ROUNDS)
    yield f"SmolLM2 {size}: {own:.1f} tokens a second from Ollama, {ours:.1f} through a node: {ours / own:.1%}"
