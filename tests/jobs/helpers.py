import json

from edgecoder.core.task import Task
from edgecoder.jobs import transitions
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply
from tests.solver.test_cascade import TEST

ADD = {"kind": "solve", "task": "Write add(a, b)", "language": "python", "tests": [TEST]}
STALLS = Reply("never ends", stall_after=1)
TASK = Task("Write add(a, b)")


def add_job(tx, status=None):
    id = transitions.submit(tx, transitions.Submission("solve", "api", TASK)).id
    if status:
        transitions.start(tx, id, "me")
        transitions.finish(tx, id, status)
    return id


def submit(node, headers=None, **more):
    response = node.jobs("", ADD | more, headers)
    assert response.status == 202, response.read()
    return json.load(response)["id"]


def shown(node, id):
    """By the command, so with or without a daemon."""
    ran = node.cli("jobs", "show", id, "--json")
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def listed(node, *flags):
    return json.loads(node.cli("jobs", "list", "--json", *flags).stdout)


def awaited(node, id, *statuses):
    def look():
        job = json.load(node.jobs(f"/{id}"))
        return job if job["status"] in statuses else None

    return wait_for(look, f"the job to be {' or '.join(statuses)}", 90)


def kinds(job):
    return [entry["kind"] for entry in job["timeline"]]


def lines(count):
    tasks = ({"id": f"t{n}", "task": f"Write add(a, b), number {n}", "tests": [TEST]} for n in range(count))
    return "\n".join(map(json.dumps, tasks))
