"""Fills the spellings in spellings.txt with made-up secrets, and shows a text as agents' tools do."""

import base64
import json
import re
import string
import uuid
from pathlib import Path

from tests.privacy.made_up import ALNUM, HEX

SPELLINGS = [
    line.replace("⏎", "\n").replace("⇥", "\t")
    for line in Path(__file__).with_name("spellings.txt").read_text(encoding="utf-8").splitlines()
]
WORDS = """amber badger copper falcon garden harbor island jungle lantern marble otter pepper river sunset tiger
    walnut""".split()  # noqa: SIM905


def made_up(kind, rng):
    def draw(alphabet, length):
        return "".join(rng.choices(alphabet, k=length))

    def words(count):
        return rng.sample(WORDS, count)

    if kind in ("password", "quoted"):
        kinds = ["human", "letters", "words", "alphanumeric"]
        kind = rng.choice([*kinds, "symbols", "phrase"] if kind == "quoted" else kinds)
    return {
        "human": lambda: "".join(words(2)).title() + str(rng.randrange(10, 2030)) + rng.choice(["", "!"]),
        "letters": lambda: draw(rng.choice([string.ascii_lowercase, string.ascii_letters]), 14),
        "words": lambda: rng.choice(["", "", "-"]).join(words(3)),
        "alphanumeric": lambda: draw(ALNUM, 16),
        "symbols": lambda: draw(ALNUM, 1) + draw(ALNUM + "!@#$%^&*()-_=+[]{}<>?,.;:~|", 20) + draw(ALNUM, 1),
        "django": lambda: draw(string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50),
        "salt": lambda: draw(ALNUM + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|", 64),
        "groups": lambda: " ".join(draw(string.ascii_lowercase, 4) for _ in range(4)),
        "phrase": lambda: " ".join(words(4)),
        "token": lambda: draw(ALNUM, rng.choice([24, 32, 40])),
        "hex": lambda: draw(HEX, rng.choice([32, 40, 64])),
        "uuid": lambda: str(uuid.UUID(int=rng.getrandbits(128))),
        "base64": lambda: base64.b64encode(rng.randbytes(rng.choice([30, 32]))).decode(),
    }[kind]()


def filled(spelling, rng):
    secrets = []

    def fill(blank):
        secrets.append(made_up(blank[1], rng))
        return secrets[-1]

    return re.sub(r"«(\w+)»", fill, spelling), secrets


def private_key(rng, label="RSA ", width=64, size=1190):
    body = base64.b64encode(rng.randbytes(size)).decode()
    lines = [body[at : at + width] for at in range(0, len(body), width)]
    return [f"-----BEGIN {label}PRIVATE KEY-----", *lines, f"-----END {label}PRIVATE KEY-----"]


def _each_line(form):
    return lambda text: "".join(form.format(n=n, line=line) + "\n" for n, line in enumerate(text.split("\n"), 8))


_numbered = _each_line("{n:6}\t{line}")
VIEWS = {
    "plain": lambda text: text,
    "cat -n": _numbered,
    "arrow": _each_line("{n:6}→{line}"),
    "bar": _each_line("{n}|{line}"),
    "spaced bar": _each_line("{n:3} | {line}"),
    "colon": _each_line("{n}:{line}"),
    "L": _each_line("L{n}: {line}"),
    "zeros": _each_line("{n:05}| {line}"),
    "bat": _each_line("{n:4}   │ {line}"),
    "added": _each_line("+{line}"),
    "removed": _each_line("-{line}"),
    "context": _each_line(" {line}"),
    "numbered diff": _each_line("{n:6} +{line}"),
    "grep -n": _each_line("config/prod.env:{n}:{line}"),
    "grep -C": _each_line("./my-app/secrets.yml-{n}-{line}"),
    "grep": _each_line("deploy/.env:{line}"),
    "blame": _each_line("3fa9c21e (Ann Lee 2024-03-01 10:22:31 +0100 {n:3}) {line}"),
    "mail": _each_line("> > {line}"),
    "comment": _each_line("# {line}"),
    "slashes": _each_line("  // {line}"),
    "log": _each_line("2024-03-01T10:22:31.123Z INFO {line}"),
    "log with a source": _each_line("2024-03-01 10:22:31,123 [main] DEBUG app.config - {line}"),
    "syslog": _each_line("Mar  1 10:22:31 web app[311]: {line}"),
    "compose": _each_line("web-1  | {line}"),
    "colour": _each_line("\x1b[35ma.txt\x1b[m\x1b[36m:\x1b[m\x1b[32m{n}\x1b[m:\x1b[1;31m{line}\x1b[0m"),
    "crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
    "json": lambda text: json.dumps({"output": text, "exit_code": 0}),
    "json of numbered": lambda text: json.dumps({"output": _each_line("{n:6}→{line}")(text)}),
    "json, three deep": lambda text: json.dumps([json.dumps({"a": json.dumps({"b": _numbered(text)})})]),
    "repr": lambda text: f"CompletedProcess(returncode=0, stdout={text!r})",
}
