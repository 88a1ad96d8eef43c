"""Every setting, with its default and some values that it takes."""

import json
import socket

from edgecoder.core.config import Config

# The release's limits and choices, so that narrowing one shows.
_NUMBERS = (0, 0.5, 1, 10, 16, 50, 64, 256, 600, 1024, 65535, 65536, 86400, 1 << 20, 10**9)
_CHOICES = (
    *("auto", "bubblewrap", "docker", "native", "standard", "strict", "never", "coordinator", "always", "edge"),
    *("ollama", "openai", "embedded", "0.0.0.0", "http://127.0.0.1:8080/v1"),
)
_LISTS = (["http://localhost:3000"], ["chat", "tools", "vision", "fill", "embedding"])
_MODEL = {"name": "some-model"}
# What another key needs beside it.
_BESIDE = {"api": {"key": "some-key"}, "models": _MODEL | {"url": "http://127.0.0.1:8080"}}


def observe(facts, cluster):
    defaults = _read({})
    facts.note("models", f"defaults to {json.dumps(defaults.pop('models'))}")
    facts.note("models", f"may be {_read({'models': []})['models']}")
    facts.note("format", f"may be {_read({'format': 1})['format']}")
    if defaults["node"]["name"] == socket.gethostname().split(".")[0]:
        defaults["node"]["name"] = "the host name"
    sections = {name: keys for name, keys in defaults.items() if isinstance(keys, dict)}
    for section, keys in (sections | {"models": _read_section("models", _MODEL)}).items():
        for key, default in keys.items():
            taken = [value for value in (True, False, *_NUMBERS, *_CHOICES, *_LISTS) if _takes(section, key, value)]
            facts.note(f"[{section}] {key}", f"defaults to {json.dumps(default)}")
            facts.note(f"[{section}] {key}", *(f"takes {json.dumps(value)}" for value in taken))
    shouted = _read({"SANDBOX": {"Gate": "STRICT"}})
    facts.note("[sandbox] gate", f"in capitals is {shouted['sandbox']['gate']}")


def _read(written):
    return Config.model_validate(written).model_dump(mode="json")


def _read_section(section, keys):
    return _read({section: [keys]})[section][0] if section == "models" else _read({section: keys})[section]


def _takes(section, key, value):
    try:
        kept = _read_section(section, _BESIDE.get(section, {}) | {key: value})[key]
    except ValueError:
        return False
    return kept == value and isinstance(kept, bool) == isinstance(value, bool)
