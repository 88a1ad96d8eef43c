"""`edgecoder usage`."""

from typing import Annotated, Any

import typer

from edgecoder.cli.common import AsJson, print_result, table
from edgecoder.core.errors import InputError
from edgecoder.core.text import plural

_COUNTS = ("requests", "prompt_tokens", "completion_tokens")


def usage(
    days: Annotated[int, typer.Option("--days", metavar="N", help="How many days, ending with today.")] = 30,
    by_day: Annotated[bool, typer.Option("--by-day", help="Give each day its own rows.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what this node's models did, and for whom."""
    from edgecoder.core.config import home
    from edgecoder.jobs import usage as totals
    from edgecoder.jobs.ledger import reading

    if days < 1:
        raise InputError("--days must be at least 1, which is today.")
    with reading(home()) as tx:
        rows = totals.usage(tx, days, by_day)
    period = "today" if days == 1 else f"in the last {days:,} days"
    text = _report(rows, by_day, period) if rows else f"This node's models have done no work {period}."
    print_result(as_json, rows, text)


def _report(rows: list[dict[str, Any]], by_day: bool, period: str) -> str:
    total = {name: sum(row[name] for row in rows) for name in (*_COUNTS, "seconds", "estimated_requests")}
    cells = [["DAY", "MEMBER", "ID", "MODEL", "REQUESTS", "PROMPT TOKENS", "COMPLETION TOKENS", "SECONDS"]]
    for row in rows:
        id = row["member_id"][:12] if row["member_id"] else "this node"
        cells.append([row.get("day", ""), row["member"], id, row["model"], *_figures(row)])
    cells.append(["", "Total", "", "", *_figures(total)])
    lines = [f"What this node's models did {period}:", table([row if by_day else row[1:] for row in cells])]
    if estimated := total["estimated_requests"]:
        lines.append(f"The tokens of {plural(estimated, 'request')} are estimates, since the engine gave no counts.")
    return "\n".join(lines)


def _figures(row: dict[str, Any]) -> list[str]:
    return [*(f"{row[name]:,}" for name in _COUNTS), f"{row['seconds']:,.1f}"]
