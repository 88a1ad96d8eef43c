"""Formats a dispute for the terminal, with the command that settles it each way."""

import re
import shlex
from pathlib import Path

from edgecoder.core.task import Dispute
from edgecoder.core.text import printable


def dispute_lines(job_id: str, dispute: Dispute, out: Path | None = None) -> list[str]:
    lines = [f"What should {printable(dispute.call)} give?"]
    command = f"edgecoder solve --continue {job_id[:12]}" + (f" --out {shell_word(str(out))}" if out else "")
    for number, (outcome, check) in enumerate(zip(dispute.outcomes, dispute.checks, strict=True), 1):
        lines.append(f"  [{number}] {printable(outcome)}{'  (this answer)' if number == 1 else ''}")
        lines.append(f"      {command} --test {shell_word(check)}")
    return lines


def shell_word(text: str) -> str:
    """Quote text on one line of visible characters, so that what is copied from a terminal is what was meant."""
    if not text.isprintable():
        return f"$'{''.join(map(_escaped, text))}'"
    if "'" in text and not re.search(r'["$`\\!]', text):  # shlex would spell each ' with five characters
        return f'"{text}"'
    return shlex.quote(text)


def _escaped(char: str) -> str:
    if char in "\\'":
        return f"\\{char}"
    if char.isprintable() and char != "!":  # some shells expand history even here
        return char
    return "\\n" if char == "\n" else "".join(f"\\x{byte:02x}" for byte in char.encode(errors="surrogatepass"))
