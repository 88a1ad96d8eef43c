"""The job's endpoint, from inside the sandbox of a real daemon's job."""

import json
import os
import socket
import subprocess

import psutil
import pytest

from tests.outside.conftest import python_agent
from tests.repo.conftest import APPROVAL, BUGGY, CALC, GOAL, REST, run
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply

SECRET = "sk-proj-" + "Zq3xT8vLm2Rb7KcW9nYd4HsA"


def echo(prompt):
    return APPROVAL if "code reviewer" in prompt else f"You said {prompt.splitlines()[-1]}"


def entries(node, result, kind):
    shown = json.loads(node.cli("jobs", "show", result["id"], "--json").stdout)
    return [entry["data"] for entry in shown["timeline"] if entry["kind"] == kind]


def printed(node, result):
    return next(each["output"] for each in entries(node, result, "logged") if each["label"] == "command")


def test_every_dialect_is_routed_redacted_metered_and_recorded(cluster, repository):
    box, laptop = cluster.add("box", large=echo), cluster.add("laptop")
    cluster.form(box, laptop)
    agent = python_agent("""
        import calc
        said = [{"role": "user", "content": calc.API_KEY}]
        contents = {"contents": [{"parts": [{"text": calc.API_KEY}]}]}
        for stream in (False, True):
            common = {"model": "any name", "stream": stream}
            gemini = "streamGenerateContent?alt=sse" if stream else "generateContent"
            for path, body in {
                "/v1/chat/completions": {"messages": said, **common},
                "/v1/messages": {"messages": said, **common},
                "/v1/responses": {"input": said, **common},
                "/api/chat": {"messages": said, **common},
                "/api/generate": {"prompt": calc.API_KEY, **common},
                "/v1beta/models/gemini-pro:" + gemini: contents,
            }.items():
                status, text = call(path, body)
                print(status, calc.API_KEY in text)
        mend()
    """)
    repo = repository(CALC | {"calc.py": f'API_KEY = "{SECRET}"\n\n\n{BUGGY}{REST}'})
    result = run(laptop, repo, "fix", GOAL, "--agent-cmd", agent)
    assert (result["verdict"], result["solved_by"]["node"]) == ("verified", "box")
    assert printed(laptop, result).splitlines() == ["200 True"] * 12
    assert [each.prompt for each in box.model.generations[:12]] == ["__SECRET_1__"] * 12
    assert len(entries(laptop, result, "sent")) == len(entries(laptop, result, "spent")) == 13
    counted = sum(len(each.prompt) // 4 for each in box.model.generations)
    assert result["usage"]["coordinator"]["prompt_tokens"] == counted


def test_with_no_escalate_the_agent_reaches_no_peer(cluster, repository):
    box, laptop = cluster.add("box", large=echo), cluster.add("laptop", small=echo)
    cluster.form(box, laptop)
    agent = python_agent("print(chat('Hi', model='large-7b')[1]); mend()")
    result = run(laptop, repository(), "fix", GOAL, "--agent-cmd", agent, "--no-escalate")
    assert "small-1b" in printed(laptop, result) and box.model.generations == []


def test_the_agent_reaches_nothing_but_its_own_endpoint(cluster, repository, tmp_path):
    """A second job is at work meanwhile, and has told the model its key."""
    told = []

    def script(prompt):
        if prompt.startswith("job-"):
            told.append(prompt)
        return Reply(echo(prompt), once=lambda: prompt != "Hold" or done)

    done = False
    node = cluster.add("laptop", small=script, node={"slots": 2})
    cluster.form(node, cluster.add("box"))
    node.env["OPENAI_API_KEY"] = "the-users-own"
    repo = repository()
    options = ["--repo", str(repo.folder), "--python", repo.python, "--json"]
    other = python_agent("chat(KEY); chat('Hold'); mend()")
    other = json.loads(node.cli("fix", GOAL, "--detach", "--agent-cmd", other, *options).stdout)
    wait_for(lambda: told, "the other job to start")
    listening = [c.laddr.port for c in psutil.Process(node.process.pid).net_connections() if c.status == "LISTEN"]
    with socket.socket(socket.AF_UNIX) as unix, socket.socket(socket.AF_UNIX) as abstract:
        unix.bind(str(tmp_path / "s"))
        abstract.bind(f"\0{tmp_path}")
        unix.listen(), abstract.listen()
        agent = python_agent(f"""
            import socket
            def tried(what, action):
                try:
                    action()
                    print("reached", what)
                except OSError:
                    pass
            for port in {[node.model.port, *listening]}:
                tried(port, lambda: socket.create_connection(("127.0.0.1", port), 2))
            for name in {[unix.getsockname(), abstract.getsockname()]}:
                tried(name, lambda: socket.socket(socket.AF_UNIX).connect(name))
            for path in {[str(node.home / "token"), str(node.home / "identity.pem"), str(repo.folder / "calc.py")]}:
                tried(path, lambda: open(path).read())
            tried("the user's file", lambda: open({str(repo.folder / "new")!r}, "w"))
            print(len(os.listdir({str(node.home / "work")!r})), "job")
            print([line.split(":")[0].strip() for line in open("/proc/net/dev") if ":" in line and "lo" in line])
            print(len(open("/proc/net/route").readlines()) - 1, "routes")
            print(sorted(os.listdir("/proc/self/fd")), "the-users-own" in str(os.environ))
            others = {["", told[0], node.bearer["Authorization"].removeprefix("Bearer ")]}
            print([call("/v1/models", key=key)[0] for key in (KEY, *others)])
            reads = ("/v1/jobs", "/v1/events", "/metrics", "/dashboard/", "/")
            writes = ("/v1/jobs", "/control/status", "/dashboard/session", "/api/pull")
            print({{call(path)[0] for path in reads}} | {{call(path, {{}})[0] for path in writes}})
            chat(KEY)
            mend()
        """)
        result = run(node, repo, "fix", GOAL, "--agent-cmd", agent)
    assert len(listening) >= 2 and printed(node, result).splitlines() == [
        *("1 job", "['lo']", "0 routes", "['0', '1', '2', '3'] False", "[200, 401, 401, 401]", "{404}")
    ]
    assert node.request("/v1/jobs", headers={"Authorization": f"Bearer {told[0]}"}).status == 401
    done = True
    assert json.loads(node.cli("jobs", "wait", other["id"], "--json").stdout)["verdict"] == "verified"
    later = python_agent(f"print([call('/v1/models', key=key)[0] for key in {told}]); mend()")
    assert printed(node, run(node, repo, "fix", GOAL, "--agent-cmd", later)) == "[401, 401]\n"


def test_a_flood_of_connections_takes_few_of_the_nodes_descriptors(cluster, repository):
    counts = []
    node = cluster.add("laptop", small=lambda prompt: counts.append(daemon.num_fds()) or echo(prompt)).start()
    daemon = psutil.Process(node.process.pid)
    agent = python_agent("""
        import http.client, socket
        first = http.client.HTTPConnection(BASE[7:])
        first.connect()
        held = [socket.create_connection((first.host, first.port)) for _ in range(120)]
        held[-1].recv(1)
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]})
        first.request("POST", "/v1/chat/completions", body, {"x-api-key": KEY})
        print(first.getresponse().status)
        mend()
    """)
    result = run(node, repository(), "fix", GOAL, "--agent-cmd", agent)
    assert printed(node, result) == "200\n" and counts[0] < counts[1] + 60


@pytest.mark.long
def test_a_killed_daemon_leaves_no_process_and_the_job_starts_again(cluster, repository):
    node, repo = cluster.add("laptop", small=echo).start(), repository()
    mark = f"9{os.getpid()}.25"
    agent = python_agent(f"""
        if "again" not in chat("Hi")[1]:
            os.system("(setsid sleep {mark} &); sleep {mark}")
        mend()
    """)

    def alive():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]

    options = ["--repo", str(repo.folder), "--python", repo.python, "--json"]
    job = json.loads(node.cli("fix", GOAL, "--detach", "--agent-cmd", agent, *options).stdout)
    wait_for(lambda: len(alive()) == 2, "the agent to start")
    node.kill()
    wait_for(lambda: not alive(), "the agent to end")
    node.model.script = lambda prompt: APPROVAL if "code reviewer" in prompt else "again"
    assert json.loads(node.start().cli("jobs", "wait", job["id"], "--json").stdout)["verdict"] == "verified"


def test_a_command_needs_no_model(cluster, repository):
    node = cluster.add("laptop")
    result = run(node, repository(), "fix", GOAL, "--agent-cmd", python_agent("print(*chat('Hi')); mend()"))
    assert result["verdict"] == "verified" and "This job has no model" in printed(node, result)


def test_the_users_own_program_is_found_on_their_path_without_its_neighbours(cluster, repository, tmp_path):
    (folder := tmp_path / "my bin").mkdir()
    (folder / "neighbour").write_text("private")
    (folder / "mender").write_text(f"#!/bin/sh\nls '{folder}'; sed -i \"$1\" calc.py\n")
    (folder / "mender").chmod(0o755)
    node = cluster.add("laptop")
    node.env["PATH"] = f"{folder}:{os.environ['PATH']}"
    result = run(node, repository(), "fix", GOAL, "--agent-cmd", "QUIET=1 mender 's/a - b/a + b/'")
    assert (result["verdict"], printed(node, result)) == ("verified", "mender\n")


def test_agents_list_gives_versions_and_how_to_install_the_rest(cluster, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    for name, script in {"gemini": "echo 0.1.2", "opencode": "exec /not/mounted"}.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    (folder / "bwrap").symlink_to(subprocess.check_output(["which", "bwrap"], text=True).strip())
    node = cluster.add("laptop")
    node.env["PATH"] = str(folder)
    listed = {each["name"]: each for each in json.loads(node.cli("agents", "list", "--json").stdout)}
    assert [(each["installed"], each["version"]) for each in listed.values()] == [
        *((False, None), (False, None), (True, "0.1.2"), (True, None))
    ]
    assert "[agents] readable" in listed["opencode"]["problem"]
    assert "To install: uv tool install" in node.cli("agents", "list").stdout
