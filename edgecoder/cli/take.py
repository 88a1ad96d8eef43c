"""`jobs take`."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

import typer

from edgecoder.cli.common import AsJson, ConfigFile, JobId, print_err, print_result, table


def take(
    id: JobId,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another working tree of the job's repository.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Apply a fix to the working tree, and stage nothing. On a conflict, no file is changed."""
    from edgecoder.jobs.taking import take_change

    result, folder = change_of(id, "take")
    done = asyncio.run(take_change(result, folder, repo.expanduser().absolute() if repo else None))
    report = {"id": result["id"], "repository": str(done.root), "commit": result["commit"], "taken": done.is_taken}
    report["files"] = [{"path": file.path, "status": file.status} for file in done.files]
    print_result(as_json, report, table([["STATUS", "FILE"], *([file.status, file.path] for file in done.files)]))
    print_err("\n".join(done.sentences))
    raise typer.Exit(0 if done.is_taken else 1)


def change_of(id: str, verb: str) -> tuple[dict[str, Any], Path]:
    from edgecoder.core.config import home
    from edgecoder.jobs import taking
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        return taking.change_of(tx, id, verb)
