"""The `doctor` and `redact` commands, which show what this node would do without doing it."""

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, print_err, print_json, print_out, read_input, write_out
from edgecoder.core.errors import MissingError
from edgecoder.core.task import MAX_TASK_BYTES
from edgecoder.core.text import plural


def doctor(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Check the engine, models, sandbox, ports and peers."""
    from edgecoder.cli.display import Display
    from edgecoder.node.doctor import examine

    with Display() as display:
        findings = asyncio.run(examine(config, display))
    is_healthy = all(finding.status != "fail" for finding in findings)
    if as_json:
        print_json({"ok": is_healthy, "checks": list(map(asdict, findings))})
    else:
        for finding in findings:
            text = "\n".join(filter(None, [finding.detail, finding.remedy]))
            print_out(f"{finding.status:<5} {finding.name:<8} " + text.replace("\n", "\n" + " " * 15))
    raise typer.Exit(0 if is_healthy else MissingError.exit_status)


def redact(
    file: Annotated[Path | None, typer.Argument(help="Default: standard input. Up to 1 MB.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Print the text as a peer would get it."""
    from edgecoder.privacy.redactor import Redactor

    redactor = Redactor()
    (text,) = redactor.redact([read_input(file, MAX_TASK_BYTES)])
    counts = redactor.counts
    if as_json:
        print_json({"text": text, **counts})
    else:
        write_out(text)
        print_err(f"Removed {plural(counts['secrets'], 'secret')} and {plural(counts['user_names'], 'user name')}.")
