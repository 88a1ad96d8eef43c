"""Keeps the agent's edits in the ledger with each step, so that a job that was killed goes on from its last one."""

import base64
from collections.abc import Sequence

from edgecoder.core.events import Event, Stepped
from edgecoder.repo.workspace.index import Index


def edits_between(before: Index, after: Index) -> dict[str, tuple[str, str | None]]:
    changed = {path: data for path, data in after.overlay.items() if data != before.data(path)}
    return {
        path: (before.digest(path), None if data is None else base64.b64encode(data).decode())
        for path, data in changed.items()
    }


def replay(past: Sequence[Event], base: Index) -> tuple[list[Stepped], Index]:
    """Return the latest conversation's steps, and the files after them.

    There are no steps if the user has since changed a file that the agent edited, or hidden one that it saw.
    """
    steps: list[Stepped] = []
    for event in (event for event in past if isinstance(event, Stepped)):
        steps[event.number - 1 :] = [event]
    files = base
    for step in steps:
        if any(files.digest(path) != was for path, (was, _) in step.edits.items()):
            return [], base
        edits = {path: None if text is None else base64.b64decode(text) for path, (_, text) in step.edits.items()}
        files = files.with_overlay(edits) if edits else files
        if any(path not in files.paths and path not in files.overlay for path in step.quoted):
            return [], base
    return steps, files
