"""What each command prints as JSON, and its exit status."""

import json
import signal
import subprocess
import sys
from functools import partial

from tests.release import work
from tests.release.user import awaited, command, lines_of
from tests.rig.lan import wait_for

_EDITORS = ("continue", "cline", "zed", "aider", "codex", "claude-code", "opencode")


def observe(facts, cluster):
    laptop, box, bare = cluster.add("laptop", work.small), cluster.add("box", large=work.large), cluster.add("bare")
    laptop.launch()
    box.start()
    laptop.await_start()
    run = partial(_run, facts, laptop)
    invitation = _run(facts, box, "mesh invite", "mesh", "invite")
    run("mesh join", "mesh", "join", f"{invitation['code']}@{invitation['addresses'][0]}")
    _solving(facts, run, laptop)
    _batches(run, laptop)
    _repositories(run, work.buggy_repository(cluster.folder / "project"))
    _looking(run)
    _refusals(run, partial(_run, facts, bare))
    _interrupting(facts, laptop)
    _run(facts, box, "mesh revoke", "mesh", "revoke", "laptop", "-y", "--with-invitees")
    _run(facts, box, "mesh leave", "mesh", "leave")
    run("node new-identity", "node", "new-identity")
    run("node stop", "node", "stop")


def _run(facts, node, subject, *arguments, stdin="", with_values=True):
    ran = command(node, *arguments, "--json", stdin=stdin)
    facts.note(subject, f"exits with {ran.returncode}")
    if not ran.stdout:
        return None
    is_in_lines = arguments[0] == "batch" or arguments[:2] == ("jobs", "export")
    value = lines_of(ran.stdout) if is_in_lines else json.loads(ran.stdout)
    facts.shape(f"{subject}: $", value, with_values)
    return value


def _solving(facts, run, laptop):
    escalated = run("solve, escalated", *work.solving(work.HARD), "--attempts", "1")
    run("jobs show, escalated", "jobs", "show", escalated["id"][:8])
    run("solve, failed", *work.solving(work.HARD), "--attempts", "1", "--no-escalate")
    run("solve, out of steps", *work.solving(work.HARD), "--max-steps", "1")
    run("solve, with no checks", "solve", "-", stdin=work.EASY["task"])
    receipt = run("jobs receipt", "jobs", "receipt", escalated["id"])
    run("verify", "verify", "-", stdin=json.dumps(receipt))
    run("verify, changed", "verify", "-", stdin=json.dumps(receipt | {"code": "pass"}))
    run("jobs export", "jobs", "export", escalated["id"])

    stub, tests, out = (laptop.home / name for name in ("stub.py", "test_stub.py", "answer.py"))
    stub.write_text(work.EASY["task"])
    tests.write_text(work.EASY["tests"][0])
    plain = command(laptop, "solve", "--file", stub, "--tests", tests, "--out", out)
    facts.note("solve --out", f"exits with {plain.returncode}", f"writes {out.read_text()!r}")
    facts.note("solve, without --json", f"prints {command(laptop, *work.solving(work.EASY)).stdout!r}")


def _batches(run, laptop):
    run("batch", "batch", "-", stdin=work.json_lines([work.EASY | {"id": "a", "language": "python"}, work.EASY]))
    run("batch, a bad line", "batch", "-", stdin="{}\n")
    (job,) = run("batch --detach", "batch", "-", "--detach", stdin=work.json_lines([work.ENDLESS]), with_values=False)
    run("jobs cancel", "jobs", "cancel", job["id"])
    run("jobs export --results", "jobs", "export", job["id"], "--results")
    run("jobs list --batch", "jobs", "list", "--batch", job["id"], "--status", "cancelled", "--limit", "1")
    failed = run("jobs list --status", "jobs", "list", "--status", "failed")[0]
    run("jobs retry", "jobs", "retry", failed["id"], with_values=False)
    awaited(laptop, failed["id"])
    ways = "mesh,coordinator-once"
    run("eval", "eval", "-", "--ways", ways, "--only", "odd", "--limit", "1", stdin=work.json_lines(work.TASK_SET))


def _repositories(run, repository):
    project = ("--repo", repository, "--python", sys.executable)
    fixed = run("fix", "fix", work.GOAL, *project, "--attempts", "1")
    run("jobs show, a fix", "jobs", "show", fixed["id"])
    run("ask", "ask", work.QUESTION, "--repo", repository)
    run("review", "review", f"main..{fixed['branch']}", *project)
    work.git(repository, "merge", "-q", fixed["branch"])
    vague = run("fix, too vague", "fix", "make it better", "--repo", repository, "--test-cmd", "true")
    run("jobs list, waiting", "jobs", "list", "--status", "waiting_human")
    run("jobs answer", "jobs", "answer", vague["id"], work.QUESTION, with_values=False)


def _looking(run):
    for words in ("jobs list", "jobs check", "node status", "mesh peers", "models list", "models pull"):
        run(words, *words.split())
    run("node install-service", "node", "install-service")
    run("dashboard", "dashboard", "--no-open")
    run("doctor", "doctor", with_values=False)  # its findings depend on the machine
    run("redact", "redact", stdin=work.HARD["task"])
    run("sandbox run", "sandbox", "run", "-", stdin="print(1)")
    run("sandbox run, failing", "sandbox", "run", "-", "--gate", "off", stdin="raise SystemExit(4)")
    for editor in _EDITORS:
        run(f"setup {editor}", "setup", editor)
    run("setup --write", "setup", "zed", "--write")


def _refusals(run, run_bare):
    run("an unknown flag", "solve", "--no-such-flag")
    run("solve, a broken test", "solve", "Write f()", "--test", "assert (")
    run("jobs show, no such job", "jobs", "show", "ffffffffffff")
    run("mesh revoke, unconfirmed", "mesh", "revoke", "box")
    run_bare("solve, no model", *work.solving(work.EASY))
    run_bare("node status, no daemon", "node", "status")
    run_bare("doctor, no model", "doctor", with_values=False)


def _interrupting(facts, laptop):
    asked = len(laptop.model.generations)
    with laptop.spawn(*work.solving(work.ENDLESS), stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: len(laptop.model.generations) > asked, "the model to be asked")
        finally:
            process.send_signal(signal.SIGINT)
    facts.note("solve, interrupted", f"exits with {process.returncode}")
    facts.note("--version", f"begins with {command(laptop, '--version').stdout.split()[0]}")
