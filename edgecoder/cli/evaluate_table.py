"""Formats an evaluation's summary as text."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from edgecoder.cli.common import one_line, table
from edgecoder.core.text import list_some, plural
from edgecoder.evaluate.figures import Comparison, WayFigures
from edgecoder.evaluate.summary import Summary

_HEADINGS = [
    ["", "Right by", "95%", "Wrong of", "Done on", "Done", "Edge", "Coord.", "Mean", "Median", "Time"],
    ["Way", "hidden tests", "interval", "verified", "the edge", "locally", "tokens", "tokens", "s", "s", "replayed"],
]
_MOST_NAMES = 8


def summary_text(summary: Summary) -> str:
    scored = plural(summary.tasks_scored, "task")
    scored += f" of {summary.tasks_chosen}" if summary.tasks_scored < summary.tasks_chosen else ""
    parts = ["\n".join(map(one_line, [f"{summary.task_set}, {scored}", *summary.models]))]
    if summary.ways:
        rows = [*_HEADINGS, *([way, *_cells(figures)] for way, figures in summary.ways.items())]
        parts.append(table([row[:-1] for row in rows] if summary.setup.recorded else rows))  # nothing is replayed
    if summary.efforts:
        parts.append(_efforts(summary))
    return "\n\n".join([*parts, "\n".join(_notes(summary))]).rstrip()


def by_reason(reasons: Mapping[Any, str], verb: str) -> list[str]:
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return [one_line(f"{verb} {list_some(each, _MOST_NAMES)}: {reason}") for reason, each in names.items()]


def _cells(way: WayFigures) -> list[str]:
    return [
        f"{way.right}/{way.tasks} {way.right / way.tasks:.0%}",
        f"{way.interval[0] * 100:.0f}-{way.interval[1]:.0%}",
        f"{way.wrong_among_verified}/{way.verified}" if way.verified else "-",
        f"{way.on_edge / way.tasks:.0%}",
        f"{way.local / way.tasks:.0%}",
        f"{way.tokens.edge.completion_tokens / way.tasks:.0f}",
        f"{way.tokens.coordinator.completion_tokens / way.tasks:.0f}",
        f"{way.mean_seconds:.1f}",
        f"{way.median_seconds:.1f}",
        f"{way.replayed_share_of_time:.0%}",
    ]


def _efforts(summary: Summary) -> str:
    """One column for each effort, so that the table fits a terminal."""
    columns = [
        _measures(summary.ways[effort.way]) | _compared(effort.against_coordinator_once)
        for effort in summary.efforts.values()
    ]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return table([["The mesh, by effort", *summary.efforts], *rows])


def _measures(mesh: WayFigures) -> dict[str, str]:
    return {
        "Right by hidden tests": _share(mesh.right, mesh.tasks),
        "Wrong among verified": _share(mesh.wrong_among_verified, mesh.verified),
        "Ended agreed": _share(mesh.agreed, mesh.tasks),
        "Ended disputed": _share(mesh.disputed, mesh.tasks),
        "Ended alone": _share(mesh.alone, mesh.tasks),
        "Wrong among agreed": _share(mesh.wrong_among_agreed, mesh.agreed),
        "Wrong among disputed": _share(mesh.wrong_among_disputed, mesh.disputed),
        "Coordinator calls a task": f"{mesh.coordinator_calls / mesh.tasks:.2f}",
        "Mean time": f"{mesh.mean_seconds:.2f} s",
    }


def _compared(mesh: Comparison | None) -> dict[str, str]:
    def shown(value: float | None, pattern: str) -> str:
        return "-" if value is None else pattern.format(value)

    if mesh is None:
        return {}
    return {
        "": "",
        "Against coordinator-once": "",
        "Right": f"{mesh.right_points:+.1f} points",
        "Only the mesh right": str(mesh.only_mesh_right),
        "Only the coordinator right": str(mesh.only_coordinator_right),
        "Coordinator's tokens": shown(mesh.coordinator_tokens_ratio, "{:.0%}"),
        "Time to answer": shown(mesh.time_ratio, "{:.2f} times"),
    }


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} {part / whole:.1%}" if whole else "-"


def _notes(summary: Summary) -> list[str]:
    notes = ["Tokens are those generated, and like seconds are for one task."] if summary.ways else []
    if recorded := summary.setup.recorded:
        order = "in their own order" if recorded.seed is None else f"shuffled with seed {recorded.seed}"
        notes.append(f"The replies were recorded, so no model saw these prompts. Samples came {order}.")
        notes.append("Tokens are estimated, and a model takes no time beyond --edge-delay or --coordinator-delay.")
    if summary.without_recording:
        notes.append(f"Left out {plural(summary.without_recording, 'task')} with no recorded replies.")
    if (plan := summary.ways.get("plan-repair")) and plan.exited_0:
        notes.append(
            f"Wrong among plan-repair's answers with exit status 0: {plan.wrong_among_exited_0}/{plan.exited_0}."
        )
    if summary.without_checks:
        notes.append(
            f"No visible checks in {plural(summary.without_checks, 'task')}, where the loop takes the first code "
            "that runs. --with-checks leaves those out."
        )
    if cut := [f"{way} {figures.cut_off}" for way, figures in summary.ways.items() if figures.cut_off]:
        notes.append(f"Replies cut off by the limit of tokens: {', '.join(cut)}.")
    if any(figures.replayed for figures in summary.ways.values()):
        notes.append("A replayed generation counts the seconds that it first took. --no-replay measures all afresh.")
    return [*notes, *by_reason(summary.skipped, "Skipped"), *by_reason(summary.left_out, "Left out")]
