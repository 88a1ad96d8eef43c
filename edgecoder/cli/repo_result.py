"""Prints the result of `fix`, `review` or `ask`."""

import re
import textwrap
from typing import TYPE_CHECKING, Any

from edgecoder.cli.cloning import clone_for
from edgecoder.cli.common import one_line, print_json, print_out, table, write_out
from edgecoder.core.task import NOT_REACHED
from edgecoder.core.text import plural, printable

if TYPE_CHECKING:
    from edgecoder.cli.display import Display

_PROOFS = {
    "shown": "Shown: this test, as {}, passes on the old code and fails on the new.",
    "fails": "This test, as {}, fails on the new code. The old code lacks what it calls, so check the test too.",
    "differs": "Shown: the old function passes this check, and the new one does not.",
}


def gates_table(gates: list[dict[str, str]]) -> str:
    # In stored results, only this detail tells a gate that was never reached from one that was skipped.
    reached = [gate for gate in gates if gate["detail"] != NOT_REACHED]
    return table([["GATE", "STATUS", "DETAIL"], *([gate["name"], gate["status"], gate["detail"]] for gate in reached)])


def answer_text(answer: dict[str, Any]) -> str:
    lines = [f"{each['path']}:{each['line']}: {one_line(each['text'])}" for each in answer["citations"]]
    return "\n\n".join(filter(None, [answer["answer"], "\n".join(lines)]))


def finding_text(finding: dict[str, Any]) -> str:
    """All but the first line is indented, so that a model's text cannot pass for another finding."""
    head = printable("{path}:{line}: {severity}: {text}".format(**finding))
    if not finding.get("proof"):
        return head
    lines = [_PROOFS[finding["proof"]].format(one_line(finding["test_path"]))]
    lines += [textwrap.indent(finding["test"].rstrip(), "    "), one_line(finding["failure"])]
    return f"{head}\n{textwrap.indent(chr(10).join(filter(None, lines)), '  ')}"


def print_repo_result(result: dict[str, Any], as_json: bool, display: "Display") -> int:
    """Print the result, and return the command's exit status."""
    display.pause()
    is_answer, is_review = result["intent"] == "question", result["intent"] == "review"
    if as_json:
        print_json(result)
    elif is_answer:
        write_out(answer_text(result) + ("\n" if result["answer"] else ""))
    elif is_review:
        print_out("\n\n".join([gates_table(result["gates"]), *map(finding_text, result.get("findings", ()))]))
    else:
        _print_diff(result["diff"], result.get("edited_tests", []), display)
        if result["gates"]:
            display.line(gates_table(result["gates"]))
    if result.get("question"):
        display.line(f'{result["question"]}\nReply with: edgecoder jobs answer {result["id"][:12]} "..."')
        return 1
    notes = [note for note in result["notes"] if not display.has_shown(note)]
    if not is_answer:
        explanation = explanation_of(result, is_review) or result["notes"][-1]
        display.labelled(result["verdict"], explanation)
        notes = [note for note in notes if note != explanation]
    elif result["citations"]:
        by = result["solved_by"]
        notes.append(f"{by['model']} on {by['node']} wrote this. Its citations exist; nothing was run.")
    for note in notes:
        display.line(note)
    if result["verdict"] == "failed" and result.get("summary"):
        display.line(f"The agent's last words: {result['summary']}")
    for line in _next_steps(result):
        display.line(line)
    return 0 if result["verdict"] in ("verified", "ran") or result.get("citations") else 1


def _next_steps(result: dict[str, Any]) -> list[str]:
    short, branch, clone = result["id"][:12], result.get("branch"), clone_for(result["id"])
    if branch and clone:
        return [
            f"The change is on the branch {branch}, in {clone}.",
            f"To apply it to a checkout of your own, run this there: edgecoder jobs take {short}",
            f"To push it: edgecoder jobs push {short}",
        ]
    if branch:
        return [f"The change is on the branch {branch}. To take it: edgecoder jobs take {short}"]
    if result["verdict"] == "unchecked" and clone:
        return [
            "A clone has no .venv or node_modules. If the tests lack packages, pass an interpreter that has them "
            f"with --python, or install them in {clone}, where later jobs will find them."
        ]
    if result["verdict"] == "failed" and result["intent"] != "review" and "follows" in result:
        return [f'To go on from here: edgecoder fix --continue {short} "what to do differently"']
    return []


def _print_diff(diff: str, edited_tests: list[str], display: "Display") -> None:
    """Edits to existing tests come last, under a heading on standard error, so that the output is still one patch."""
    files = re.split(r"(?m)^(?=--- .*\n\+\+\+ .*\n@@ )", diff)
    heads = {f"{side}/{path}" for path in edited_tests for side in ("--- a", "+++ b")}
    tests = [file for file in files if heads & {line.rstrip("\t") for line in file.split("\n", 2)[:2]}]
    write_out("".join(file for file in files if file not in tests))
    if tests:
        display.line("Changes to existing tests:", "bold")
        write_out("".join(tests))


def explanation_of(result: dict[str, Any], is_review: bool) -> str:
    """Explain the verdict. The result is empty where the last note already does."""
    verdict, checks, by = result["verdict"], result["checks"], result["solved_by"]
    failed = ", ".join(gate["name"] for gate in result["gates"] if gate["status"] == "failed")
    if verdict == "unchecked" or (not result["gates"] and result["notes"]):
        return ""
    if verdict == "failed":
        best = f" The best one is shown; it failed at: {failed}." if failed else ""
        return f"the change failed at: {failed}." if is_review else f"no attempt passed, so there is no branch.{best}"
    writer = " Written by {model} on {node}.".format(**by) if by and not is_review else ""
    if findings := result.get("findings"):
        writer = f" The review has {plural(len(findings), 'finding')}, which the verdict does not count."
    if verdict == "verified":
        return f"{checks['passed']} of {plural(checks['total'], 'test')} passed in this node's sandbox.{writer}"
    return f"no gate failed, but your own tests do not prove it.{writer}"
