"""Formats a list of jobs as a table, and one job as a timeline."""

import textwrap
import time
from typing import Any

from edgecoder.cli.common import one_line, table
from edgecoder.cli.disputes import dispute_lines
from edgecoder.cli.repo_result import answer_text, gates_table
from edgecoder.core.task import Agreement
from edgecoder.core.text import plural
from edgecoder.jobs.agreement import describe_agreement


def _clock(at: float, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(layout, time.localtime(at))


def _outcome(job: dict[str, Any]) -> str:
    tasks = ", ".join(f"{count} {status}" for status, count in (job["tasks"] or {}).items())
    return str(tasks or job["verdict"] or "")


def _row(job: dict[str, Any]) -> list[str]:
    created = _clock(job["created"], "%m-%d %H:%M")
    return [job["id"][:12], created, job["kind"], job["status"], _outcome(job) or "-", job["summary"][:50]]


def jobs_table(jobs: list[dict[str, Any]]) -> str:
    return table([["ID", "CREATED", "KIND", "STATUS", "OUTCOME", "TASK"], *map(_row, jobs)])


def _quoted(label: str, text: str) -> list[str]:
    """Each line goes behind a bar, so that no text can pass for a line of the timeline."""
    return [f"  {label}:", *(f"  | {line}" for line in text.rstrip("\n").split("\n"))] if text else []


def _task(task: dict[str, Any]) -> list[str]:
    return [*_quoted("task", task["text"]), *(line for test in task["tests"] for line in _quoted("test", test))]


def _request(request: dict[str, Any]) -> list[str]:
    follows = _quoted("continues", request["chain"]["follows"][:12]) if request.get("chain") else []
    return [*_quoted("in", request["folder"]), *follows, *_quoted(request["command"], request["text"])]


def _repo_result(result: dict[str, Any]) -> list[str]:
    if result["intent"] == "question":
        return _quoted("the answer", answer_text(result))
    gates = gates_table(result["gates"]) if result["gates"] else ""
    lines = [*_quoted("diff", result["diff"]), *_quoted("gates", gates), *_quoted("notes", "\n".join(result["notes"]))]
    if result["scores"]:
        lines.append("Scores: " + ", ".join(f"{name} {score:.2f}" for name, score in result["scores"].items()))
    if result["branch"]:
        lines.append(f"Branch: {result['branch']}")
    return lines


def _agreement(result: dict[str, Any]) -> list[str]:
    from edgecoder.core import codec

    agreement = codec.load(Agreement, result.get("agreement", {}))
    sentence = describe_agreement(agreement)
    questions = [line for dispute in agreement.disputes for line in dispute_lines(result["id"], dispute)]
    return ["", sentence, *questions] if sentence else []


def _sent(content: dict[str, Any]) -> list[str]:
    if "messages" in content:
        return [line for message in content["messages"] for line in _quoted(message["role"], message["content"])]
    lines = [*_task(content["task"]), *_quoted("code to build on", content["given"])]
    lines += _quoted("code to change", content.get("draft", ""))
    for attempt in content["failed"]:
        lines += [*_quoted("failed code", attempt["code"]), *_quoted("its error", attempt["detail"])]
    return lines


def _describe_entry(kind: str, data: dict[str, Any]) -> tuple[str, list[str]]:
    """Return a ledger entry's headline, and the lines that go below it."""
    match kind:
        case "submitted":
            asked = _request(data["request"]) if "request" in data else _task(data["task"]) if data["task"] else []
            if earlier := data["options"].get("follows"):
                asked = [*_quoted("continues", earlier["id"][:12]), *asked]
            return f"submitted ({data['origin']})", asked
        case "logged":
            ending = "was stopped" if data["exit_code"] is None else f"exited {data['exit_code']}"
            return f"{data['label']}: {ending} after {data['seconds']:.1f} s", []
        case "stepped":
            return f"step {data['number']}", [line for text in data["results"] for line in _quoted("result", text)]
        case "gated":
            return f"the gates scored it {data['score']:.2f}", []
        case "asked" | "answered":
            return kind, _quoted("question" if kind == "asked" else "answer", data["text"])
        case "kept":
            return "kept its best change, for `fix --continue`", []
        case "committed":
            return f"committed {data['result']['commit']}", []
        case "pushed":
            return f"pushed {data['branch']} to {data['url']}", []
        case "routed":
            return f"routed to {data['reason']}", []
        case "sent":
            removed = plural(data["secrets"], "secret")
            return f"sent to {data['node']} ({data['model']}), with {removed} removed", _sent(data["content"])
        case "spent":
            line = "{model} on {node} read {prompt_tokens} tokens and wrote {completion_tokens}"
            return line.format(**data["source"], **data["tokens"]), []
        case "attempted" | "reported":
            attempt = data["attempt"]
            checks = ", {passed}/{total} checks".format(**attempt["checks"]) if attempt["checks"]["total"] else ""
            line = f"{attempt['step']} on {attempt['node']}: {attempt['outcome'].replace('_', ' ')}{checks}"
            code = _quoted("code", attempt["code"]) if attempt["step"] != "recheck" else []
            if kind == "reported":
                line += ", by its own account"
            return line, [*code, *_quoted("error", attempt["detail"])]
        case "requeued":
            return f"queued again. {data['text']}", []
        case "finished":
            return f"{data['status']}{': ' + data['error'] if data['error'] else ''}", []
    return data.get("text") or kind.replace("_", " "), []


def timeline(job: dict[str, Any]) -> str:
    short, result = job["id"][:12], job["result"]
    outcome = "" if _outcome(job) in ("", job["status"]) else f" ({_outcome(job)})"
    lines = [f"Job {job['id']}: {job['kind']}, {job['status']}{outcome}"]
    lines.append(f"Trace {job['trace']}, begun {_clock(job['created'])}")
    if job["parent"]:
        lines.append(f"Part of batch {job['parent'][:12]}")
    lines.append("")
    width = max((len(entry["role"]) + 2 for entry in job["timeline"] if entry["role"]), default=0)
    for entry in job["timeline"]:
        line, below = _describe_entry(entry["kind"], entry["data"])
        role = f"{entry['role'] or '':<{width}}"
        lines.append(f"{_clock(entry['at'], '%H:%M:%S')} {role}{one_line(line)}")
        lines += [textwrap.indent(each, " " * 7) for each in below]
    if job["kind"] == "batch":
        lines += ["", f"Its tasks: edgecoder jobs list --batch {short}"]
        lines.append(f"Its Results: edgecoder jobs export {short} --results")
    elif job["kind"] != "subtask" and all(entry["kind"] not in ("sent", "pushed") for entry in job["timeline"]):
        lines += ["", "Nothing left this machine."]
    if job["question"]:
        lines += ["", f'It waits for you: edgecoder jobs answer {short} "..."']
    elif result and "intent" in result:
        lines += ["", *_repo_result(result), "Each command's whole output is in this, with --json."]
    elif result and result["code"]:
        lines += ["", *_quoted(f"the answer ({result['verdict']})", result["code"]), *_agreement(result)]
    if job["status"] == "dead":
        lines += ["", f"When the cause is mended: edgecoder jobs retry {short}"]
    return "\n".join(lines)
