"""What a tool returns. Some editors give their model only the text and others only the fields, so each is whole."""

from dataclasses import asdict, dataclass
from typing import Any

from edgecoder.cli.checking import verdict_of
from edgecoder.cli.repo_result import answer_text, finding_text
from edgecoder.core import codec
from edgecoder.core.task import NOT_REACHED, Agreement, Verdict
from edgecoder.core.text import plural
from edgecoder.jobs.agreement import describe_agreement
from edgecoder.jobs.job import STATUSES
from edgecoder.repo.excerpts import fence_for
from edgecoder.solver.verifier import Verification

OUTPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"enum": [*(verdict.value for verdict in Verdict), None]},
        "message": {"type": "string"},
        "id": {"type": "string"},
        "status": {"enum": list(STATUSES)},
        "checks": {"type": "object", "properties": {"passed": {"type": "integer"}, "total": {"type": "integer"}}},
        "next": {"type": "string"},
    },
    "required": ["verdict", "message"],
}
# The rest of a Result, such as each attempt's code, would only fill the caller's context.
_KEPT = (
    *("checks", "language", "code", "diff", "branch", "commit", "gates", "findings", "edited_tests", "model_tests"),
    *("unread", "question", "answer", "citations", "solved_by", "agent", "escalated", "follows", "notes"),
)
_TOLD = ("failed", "warning")
_LONGEST_TEXT = 20_000
_LONGEST_DETAIL = 2000


@dataclass(frozen=True)
class ToolReport:
    fields: dict[str, Any]
    text: str


def checks_report(checked: Verification, notes: list[str]) -> ToolReport:
    verdict, checks = verdict_of(checked), asdict(checked.checks)
    message = {
        Verdict.VERIFIED: f"{_count(checks, 'check')} in this node's sandbox.",
        Verdict.RAN: "it ran cleanly, but there were no checks. Give some in `tests`.",
        Verdict.FAILED: f"{_count(checks, 'check')}." if checks["total"] else "it did not run cleanly.",
        Verdict.UNCHECKED: "the code could not be checked.",
    }[verdict]
    fields = {"checks": checks, "outcome": checked.outcome, "detail": checked.detail, "notes": notes}
    detail = checked.detail and f"{checked.outcome.replace('_', ' ')}: {checked.detail}"
    return _report({"verdict": verdict.value, "message": f"{verdict}: {message}", **fields}, [detail, *notes])


def job_report(job: dict[str, Any], test_command: str | None = None) -> ToolReport:
    """Report a job from its view. `test_command` is the one that it was given in place of the project's own."""
    short, status = job["id"][:12], job["status"]
    head = {"verdict": None, "id": job["id"], "status": status}
    if status == "waiting_human":
        step = f'Call `job` with id "{short}" and an `answer`. If you do not know it, ask the user.'
        fields = {"message": f"Job {short} has a question.", "question": job["question"], "next": step}
        return _report(head | fields, [job["question"]])
    if job["result"] is None:
        message = " ".join(filter(None, [f"Job {short} has the status {status}.", job["error"]]))
        step = f'Call `job` with id "{short}" and action "wait".' if status in ("queued", "running") else ""
        return _report(head | {"message": message} | ({"next": step} if step else {}), [])
    result = job["result"]
    fields = head | {"verdict": result["verdict"]} | {key: result[key] for key in _KEPT if result.get(key)}
    if result.get("intent") == "question":
        sound = "Its citations exist; nothing was run." if result["citations"] else "It cites no line that exists."
        message = f"{sound}{_writer(result)}" if result["answer"] else "No model gave an answer."
        return _report(fields | {"message": message}, [answer_text(result), *result["notes"]])
    return _change_report(fields, result, test_command) if "intent" in result else _answer_report(fields, result)


def result_report(result: dict[str, Any], test_command: str | None = None) -> ToolReport:
    """Report the job that has just returned this Result."""
    is_good = result["verdict"] in (Verdict.VERIFIED, Verdict.RAN) or result.get("citations")
    status = "waiting_human" if result.get("question") else "succeeded" if is_good else "failed"
    job = {"id": result["id"], "status": status, "question": result.get("question"), "result": result}
    return job_report(job, test_command)


def _answer_report(fields: dict[str, Any], result: dict[str, Any]) -> ToolReport:
    verdict, count = result["verdict"], _count(result["checks"], "check")
    message = {
        Verdict.VERIFIED: f"{count} in this node's sandbox.{_writer(result)}",
        Verdict.RAN: f"it ran cleanly, but there were no checks.{_writer(result)} Give some in `tests`.",
        Verdict.FAILED: f"no attempt passed. For the best one, {count}." if result["code"] else "no model gave code.",
        Verdict.UNCHECKED: f"the code could not be checked.{_writer(result)}",
    }[verdict]
    fields["message"] = f"{verdict}: {message}"
    runs = [each for each in result["attempts"] if each["code"] == result["code"] and each["outcome"] != "duplicate"]
    if verdict == Verdict.FAILED and runs:
        fields["detail"] = runs[-1]["detail"]
    agreement = codec.load(Agreement, result.get("agreement", {}))
    fields["agreement"] = asdict(agreement)
    disputes = [
        f"{dispute.call} gives {' or '.join(dispute.outcomes)}. The checks for those: {' | '.join(dispute.checks)}"
        for dispute in agreement.disputes
    ]
    if disputes:
        fields["next"] = f'To settle it, call `solve` with continue "{result["id"][:12]}" and the right check.'
    code = _fenced(fields, "code", result["language"])
    return _report(fields, [fields.get("detail", ""), describe_agreement(agreement), *disputes, *result["notes"], code])


def _change_report(fields: dict[str, Any], result: dict[str, Any], test_command: str | None) -> ToolReport:
    verdict, short, is_review = result["verdict"], result["id"][:12], result["intent"] == "review"
    fields.pop("code", None)  # the diff has it
    if is_review:
        fields.pop("diff", None)  # it is the caller's own
    gates = [gate for gate in result["gates"] if gate["detail"] != NOT_REACHED]
    fields["gates"] = gates = [gate | {"detail": gate["detail"][:_LONGEST_DETAIL]} for gate in gates]
    failed = ", ".join(gate["name"] for gate in gates if gate["status"] == "failed")
    message = {
        Verdict.VERIFIED: f"{_count(result['checks'], 'test')} in this node's sandbox.",
        Verdict.RAN: "no gate failed, but the project's own tests do not prove the change.",
        Verdict.FAILED: f"the change failed at: {failed}." if failed else "no attempt passed.",
        Verdict.UNCHECKED: "the tests could not judge it.",
    }[verdict]
    if not gates and result["notes"]:
        message = result["notes"][-1]
    if findings := result.get("findings"):
        message += f" The review has {plural(len(findings), 'finding')}, which the verdict does not count."
    if test_command:  # a verdict is worth only as much as this command, which the caller may have chosen
        fields["test_command"] = test_command
        message += f" The tests were run by the command that was given: {test_command}"
    fields["message"] = f"{verdict}: {message}"
    if result.get("branch"):
        fields["next"] = (
            f"The change is on the branch {result['branch']}, and the working tree is as it was. "
            f"To apply it, make the diff's edits or run: edgecoder jobs take {short}"
        )
    elif verdict == Verdict.FAILED and not is_review:
        fields["next"] = f'There is no branch. To go on, call `fix` with continue "{short}" and what to do differently.'
    lines = [
        *(f"{gate['name']} ({gate['status']}): {gate['detail']}" for gate in gates if gate["status"] in _TOLD),
        *map(finding_text, result.get("findings", ())),
        *(f"It changes an existing test: {path}" for path in result.get("edited_tests", ())),
        *(note for note in result["notes"] if note not in message),
    ]
    return _report(fields, [*lines, _fenced(fields, "diff", "diff")])


def _count(checks: dict[str, int], noun: str) -> str:
    return f"{checks['passed']} of {plural(checks['total'], noun)} passed"


def _writer(result: dict[str, Any]) -> str:
    return " Written by {model} on {node}.".format(**result["solved_by"]) if result["solved_by"] else ""


def _fenced(fields: dict[str, Any], key: str, language: str) -> str:
    """Return the field as a block of Markdown. A long one is cut, in `fields` too."""
    text, note = fields.get(key, ""), ""
    if len(text) > _LONGEST_TEXT:
        text = fields[key] = text[:_LONGEST_TEXT]
        note = fields["cut"] = f"The {key} is cut short. For all of it, run: edgecoder jobs wait {fields['id'][:12]}"
    fence = fence_for(text)
    return text and f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}\n{note}".rstrip()


def _report(fields: dict[str, Any], lines: list[str]) -> ToolReport:
    is_named = "id" not in fields or fields["id"][:12] in fields["message"] + fields.get("next", "")
    last = [fields.get("next", ""), "" if is_named else f"Job {fields['id'][:12]}."]
    fields = {"verdict": fields["verdict"], "message": fields["message"]} | fields  # a reader meets these first
    return ToolReport(fields, "\n".join(filter(None, [fields["message"], *lines, *last])))
