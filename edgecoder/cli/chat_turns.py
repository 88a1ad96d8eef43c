"""Prints the conversation's turns in a terminal."""

import textwrap
from typing import Any

from edgecoder.cli.common import one_line, print_out
from edgecoder.cli.repo_result import answer_text, explanation_of, finding_text
from edgecoder.core.text import plural, printable

_MOST_DIFF_LINES = 200


def print_turn(turn: dict[str, Any]) -> None:
    """Later lines are indented, so that no text can pass for a turn of its own."""
    who = "you" if turn["kind"] == "said" else f"edgecoder ({one_line(turn['by'])})" if turn.get("by") else "edgecoder"
    parts = [turn["text"], *(_details(turn["result"]) if turn.get("result") else ())]
    text = "\n".join(part.rstrip("\n") for part in parts if part)
    print_out(f"{who}: {textwrap.indent(text, '  ').removeprefix('  ')}")


def _details(result: dict[str, Any]) -> list[str]:
    short = result["id"][:8]
    if result.get("intent") == "question":
        return [answer_text(result), *result["notes"]]
    if result.get("question"):
        return ["Your next message answers it."]
    if "intent" not in result:
        checks = "{passed} of {total} checks passed.".format(**result["checks"]) if result["checks"]["total"] else ""
        return [result["code"], checks, *result["notes"], *_dispute(result)]
    diff = result["diff"].split("\n")
    if len(diff) > _MOST_DIFF_LINES:
        diff[_MOST_DIFF_LINES:] = [
            f"... For the other {len(diff) - _MOST_DIFF_LINES} lines: edgecoder jobs wait {short}"
        ]
    is_review = result["intent"] == "review"
    said = explanation_of(result, is_review)
    told = (gate for gate in result["gates"] if gate["status"] == "failed" or (is_review and gate["name"] == "review"))
    gates = [f"{gate['name']}: {gate['detail']}" for gate in told]
    how = f'To put it in your working tree, say "take {short}".' if result["branch"] else ""
    findings = map(finding_text, result.get("findings", ()))
    return ["\n".join(diff), *findings, said and f"{result['verdict']}: {said}", *gates, *result["notes"], how]


def _dispute(result: dict[str, Any]) -> list[str]:
    if not (disputes := result.get("agreement", {}).get("disputes")):
        return []
    outcomes = [f"  [{number}] {printable(each)}" for number, each in enumerate(disputes[0]["outcomes"], 1)]
    return [
        f"What should {printable(disputes[0]['call'])} give? The answer above gives the first.",
        *outcomes,
        "Say its number.",
    ]


def activity_line(activity: dict[str, Any], project: str) -> str:
    parts = [activity["project"] or project or "no project", *(["thinking ..."] if activity["is_thinking"] else [])]
    for job in (job for job in activity["jobs"] if job["status"] == "running"):
        writing = job["writing"] and f" ({job['writing']['model']}, {plural(job['writing']['tokens'], 'token')})"
        parts.append(f"job {job['id'][:8]} is working{writing or ''}: {job['doing'][:60]}".rstrip(": "))
    if waiting := sum(job["status"] != "running" for job in activity["jobs"]):
        parts.append(f"{waiting} waiting")
    return one_line(" | ".join(parts))
