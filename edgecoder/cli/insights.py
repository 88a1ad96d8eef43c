"""`edgecoder insights`. It uses the ledger directly, with or without a daemon."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, print_result
from edgecoder.core.errors import InputError
from edgecoder.core.text import plural, printable

if TYPE_CHECKING:
    from edgecoder.core.config import Config
    from edgecoder.insights.insight import Insight
    from edgecoder.insights.notes import ProjectNotes

_NOTHING = "No insights just now. One appears when several jobs show the same thing."


def insights(
    accept: Annotated[
        str | None, typer.Option(metavar="ID", help="Add this insight's lesson to its project's context.md.")
    ] = None,
    dismiss: Annotated[str | None, typer.Option(metavar="ID", help="Stop showing this insight.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Show what recent jobs have to tell, and what to do about it."""
    from edgecoder.core.config import load_config

    if accept is not None and dismiss is not None:
        raise InputError("Choose --accept or --dismiss, and not both.")
    settings = load_config(config)
    if accept is not None:
        _accept(settings, accept, as_json)
    elif dismiss is not None:
        insight = asyncio.run(_decide(settings, dismiss, accept=False))
        print_result(as_json, insight.to_dict() | {"accepted": False}, f"Dismissed: {insight.title}")
    else:
        _show(settings, as_json)


def _show(config: "Config", as_json: bool) -> None:
    from edgecoder.core.config import home
    from edgecoder.insights.finder import find_insights
    from edgecoder.insights.notes import project_notes
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        found, notes = find_insights(tx, config), project_notes(tx)
    blocks = [*map(_insight_text, found), "To hide one: edgecoder insights --dismiss ID"] if found else [_NOTHING]
    if notes:
        blocks.append("\n".join(["Recent jobs, by project:", *map(_notes_text, notes)]))
    value = {"insights": [each.to_dict() for each in found], "projects": [each.to_dict() for each in notes]}
    print_result(as_json, value, "\n\n".join(blocks))


def _accept(config: "Config", id: str, as_json: bool) -> None:
    from edgecoder.core.config import home
    from edgecoder.repo.project_context import ContextFile

    insight = asyncio.run(_decide(config, id, accept=True))
    assert insight.project
    path = ContextFile.of(Path(insight.project), home()).path
    print_result(as_json, insight.to_dict() | {"accepted": True}, f"Added to {path}:\n  {insight.lesson}")


async def _decide(config: "Config", id: str, accept: bool) -> "Insight":
    from edgecoder.core.config import home
    from edgecoder.insights.decisions import decide
    from edgecoder.insights.history import recent_jobs
    from edgecoder.jobs.ledger import Ledger

    ledger = Ledger(home())
    try:
        await ledger.read(recent_jobs)  # the first reading is the slow one, and must not hold up a daemon's writes
        return await ledger.write(lambda tx: decide(tx, config, home(), id, accept))
    finally:
        await ledger.aclose()


def _insight_text(insight: "Insight") -> str:
    lines = [f"- {sentence}" for sentence in insight.evidence]
    if insight.jobs:
        lines.append(f"Jobs:   {', '.join(id[:12] for id in insight.jobs[:3])}")
    if insight.lesson:
        lines.append(f"Lesson: {insight.lesson}")
    lines.append(f"Do:     {insight.advice}")
    return "\n".join([f"[{insight.id}] {insight.title}", *(f"  {line}" for line in lines)])


def _notes_text(notes: "ProjectNotes") -> str:
    summary = f"{plural(notes.jobs, 'job')}."
    if notes.fixes:
        fixes = "fix" if notes.fixes == 1 else "fixes"
        summary += f" {notes.succeeded} of {notes.fixes} {fixes} succeeded ({notes.verified} verified)."
    errors = [f"    In {error.jobs} jobs: {error.text}" for error in notes.errors]
    return "\n".join([f"  {printable(notes.project)}", f"    {summary}", *errors])
