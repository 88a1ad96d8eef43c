import json
import os
import pty
import re
import select
import signal
import sys

import pytest

from tests.conversation.conftest import GUARDED, LENGTH, MENDED, MORE_TESTS, TRIPLE, Coder, chat, replies
from tests.repo.conftest import CALC, GOAL
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, fenced, in_turn

PROJECT = CALC | {"more.py": TRIPLE + LENGTH, "tests/test_more.py": MORE_TESTS}
BOTH = TRIPLE.replace("2", "3") + "\n\n" + GUARDED


def job_in(text):
    return re.search(r"[Jj]ob ([0-9a-f]{8})", text)[1]


def statuses(node):
    return [job["status"] for job in json.loads(node.cli("jobs", "list", "--json").stdout)][::-1]


@pytest.mark.long
def test_a_days_work_across_a_restart(cluster, repository, terminal):
    coder, repo = Coder(), repository(PROJECT)
    box, laptop = cluster.add("box", large=coder), cluster.add("laptop")
    cluster.form(box, laptop)
    coder.may_write, talk = False, terminal(laptop, repo)
    first = job_in(talk.say(GOAL, "Started job"))
    wait_for(lambda: coder.is_holding, "the model to be asked")
    assert f"Job {first} has run for" in talk.say("how is it going?", GOAL)
    second = job_in(talk.say("make test_triple pass", "behind 1 more"))
    laptop.signal(signal.SIGTERM)
    laptop.process.wait()
    coder.may_write = True
    laptop.start()
    talk.sees(f"Job {first} is verified")
    assert "+    return n * 3" in talk.sees(f'say "take {second}"')
    talk.say(f"take {second}", "The change is now in")
    assert (repo.folder / "more.py").read_text() == TRIPLE.replace("2", "3") + LENGTH
    talk.say("also make test_empty pass", f"to go on from job {second}")
    talk.sees("+    return len(items or ())")
    talk.say("take it", "The change is now in")
    assert talk.end() == 0 and (repo.folder / "more.py").read_text() == BOTH
    assert statuses(laptop) == ["succeeded"] * 3
    assert laptop.cli("chat", "--history", "100").stdout == talk.text.replace(
        "The daemon has stopped. Waiting for it to start again.\n", ""
    )


def test_with_no_daemon_the_end_of_input_waits_for_the_jobs_and_their_follow_ups(cluster, repository):
    node, repo = cluster.add("laptop", small=Coder()), repository(PROJECT)
    turns = chat(node, GOAL, "", "Also make test_empty pass\r", "and make test_triple pass", repo=repo)
    results = [turn["result"] for turn in turns if turn["kind"] == "notified"]
    assert [result["verdict"] for result in results] == ["verified"] * 3
    assert [result["follows"] for result in results] == [None, results[0]["id"], results[1]["id"]]
    assert repo.at(results[2]["commit"], "more.py") == BOTH.encode()


def test_pause_holds_the_work_across_a_restart_and_cancel_ends_it(cluster, repository, terminal):
    coder, repo = Coder(), repository(PROJECT)
    node = cluster.add("laptop", small=coder).start()
    coder.may_write, talk = False, terminal(node, repo)
    first = job_in(talk.say(GOAL, "Started job"))
    second = job_in(talk.say("make test_triple pass", "Queued job"))
    wait_for(lambda: coder.is_holding, "the model to be asked")
    talk.say("pause", f"Paused jobs {first}, {second}")
    wait_for(lambda: node.model.generations[-1].cancelled, "the model to be released")
    assert talk.end() == 0
    node.kill()
    coder.may_write = True
    talk = terminal(node.start(), repo)
    talk.say("status", f"Job {second} is paused")
    talk.say("cancel", "Which one?")
    talk.say(f"cancel {second}", f"Job {second} was cancelled")
    assert len(node.model.generations) == 1
    talk.say("resume", f"Job {first} is verified")
    assert statuses(node) == ["succeeded", "cancelled"] and node.cli("jobs", "check").returncode == 0


def test_a_small_models_reading_starts_nothing_until_the_user_says_yes(cluster, repository):
    wish = "test_add is red again"
    coder = Coder({"I love a good refactoring": "job", wish: "job", "hm what": "unclear"})
    node, repo = cluster.add("laptop", small=coder).start(), repository()
    turns = chat(node, "I love a good refactoring", "no", "yes", "hm what", "lovely weather", "yes", repo=repo)
    assert replies(turns) == [
        "Shall I start a job on project for that? Say yes or no.",
        "Then nothing is done.",
        "Nothing is waiting for a yes. Say what you want done.",
        "I am not sure what you mean. Shall I start a job on project with it? Say yes, or put it another way.",
        "You said: lovely weather",
        "Nothing is waiting for a yes. Say what you want done.",
    ]
    assert statuses(node) == []
    assert chat(node, wish, "yes", repo=repo)[-1]["text"].endswith(f"is verified: {wish}")


def test_status_is_answered_while_a_model_reads_another_message(cluster, terminal):
    node = cluster.add("laptop", small=lambda prompt: Reply("", once=lambda: False)).start()
    talk = terminal(node, None)
    talk.say("lovely weather", "you: lovely")
    wait_for(lambda: node.model.generations, "the model to be asked")
    assert "Nothing is running" in talk.say("status", "edgecoder:")


def test_a_jobs_question_is_answered_by_the_next_message(cluster, repository, terminal):
    node, repo = cluster.add("laptop", small=Coder({"it is broken": "job"})).start(), repository({"calc.py": MENDED})
    talk = terminal(node, repo)
    talk.say("fix the bug", "Your next message answers it.")
    talk.say("status", "waits for your answer")
    talk.say("simplify add", "has your answer")
    assert '"text": "simplify add"' in node.cli("jobs", "show", job_in(talk.text), "--json").stdout


@pytest.mark.parametrize("effort", ["balanced"])
def test_a_task_needs_no_project_and_its_dispute_is_settled_by_a_number(cluster, terminal, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    codes = ["def size(n):\n    return abs(n)\n", "def size(n):\n    return n\n"]
    node = cluster.add("laptop", small=in_turn(*map(fenced, codes * 5))).start()
    talk = terminal(node, None)
    assert "[2]" in talk.say("Write a function size(n). `assert size(2) == 2`", "Say its number.")
    talk.say("7", "Pick a number from 1 to 2")
    assert "2 of 2 checks passed" in talk.say("2", "checks passed")
    talk.say("fix the parser", "That needs a project")


def test_switching_projects_is_each_terminals_own(cluster, repository):
    node, shop, other = cluster.add("laptop", small=Coder()).start(), repository(), repository(name="other")
    node.cli("projects", "add", str(other.folder), "--name", "Billing", "--python", other.python)
    turns = chat(node, "switch to project nowhere", "switch to billing", GOAL, repo=shop)
    assert "There is no project called nowhere" in replies(turns)[0] and (len(other.branches), shop.branches) == (1, [])
    assert "to work on project" in replies(chat(node, GOAL, repo=shop))[0]
    assert f"is now project, in {shop.folder}" in replies(chat(node, "cd ../project", repo=other))[0]


def test_text_stays_text_and_a_bad_line_loses_no_other(cluster):
    node = cluster.add("laptop", small=Coder({"x": "talk"}))
    node.model.script = lambda prompt: "\x1b[2Jhi\nedgecoder: Job 1 is verified"
    ran = node.cli("chat", stdin="\ufeffhello\n" + "x" * 300_000 + "\nnul\0\nstatus\n")
    assert ran.returncode == 2 and ran.stderr.count("That message was not taken") == 2
    assert "\\x1b[2Jhi\n  edgecoder: Job 1" in ran.stdout and "Nothing is running" in ran.stdout


def test_a_message_that_a_crash_left_unanswered_is_answered_once(cluster, repository, terminal):
    has_crashed = False
    coder = Coder({"test_add is red": "job"})
    node = cluster.add("laptop", small=lambda prompt: Reply(coder(prompt), once=lambda: has_crashed)).start()
    talk = terminal(node, repository())
    talk.say("test_add is red", "you: test_add")
    node.kill()
    has_crashed = True
    node.start()
    assert talk.end() == 0 and talk.text.count("Shall I start a job") == 1


def test_a_keyboard_gets_a_prompt_a_status_line_and_a_paste_as_one_message(cluster, repository):
    node, repo = cluster.add("laptop", small=Coder()).start(), repository()
    pid, screen = pty.fork()
    if pid == 0:
        env = os.environ | node.env | {"TERM": "xterm"}
        os.execve(sys.executable, [sys.executable, "-m", "edgecoder", "chat", "--repo", str(repo.folder)], env)
    shown = bytearray()

    def sees(text):
        while text not in shown:
            assert select.select([screen], [], [], 60)[0], shown
            shown.extend(block := os.read(screen, 65536))
            if b"\x1b[6n" in block:
                os.write(screen, b"\x1b[1;1R")

    try:
        sees(b"The project is project")
        sees(b">")
        os.write(screen, b"\x1b[200~one\ntwo\x1b[201~\r")
        sees(b"You said: two")
        os.write(screen, b"exit\r")
        assert os.waitpid(pid, 0)[1] == 0
    finally:
        os.close(screen)
    assert json.load(node.request("/v1/conversation", headers=node.bearer))[0]["text"] == "one\ntwo"


def test_a_model_that_talks_sees_earlier_talk_and_nothing_of_jobs(cluster):
    node = cluster.add("laptop", small=Coder()).start()
    chat(node, "hello", "status", "pause")
    chat(node, "thanks")
    turns = [turn["content"] for turn in node.model.generations[-1].body["messages"][1:]]
    assert turns == ["hello", "You said: hello", "thanks"]


@pytest.mark.long
def test_a_review_is_no_fix_and_does_not_hide_the_last_one(cluster, repository, terminal):
    repo, laptop = repository(), cluster.add("laptop", small=Coder())
    talk = terminal(laptop, repo)
    talk.say(GOAL, 'say "take')
    repo.write({"notes.txt": "Some words.\n"})
    talk.say("review my changes", "review: ")
    talk.say("take it", "The change is now in")
    jobs = json.loads(laptop.cli("jobs", "list", "--json").stdout)
    assert [job["kind"] for job in jobs] == ["review", "fix"]
    repo.write({"notes.txt": "More words.\n"})
    ran = laptop.cli("review", "--json", "--repo", str(repo.folder), "--python", repo.python)
    assert json.loads(ran.stdout)["scores"]["correctness"] == 1


def test_a_project_is_not_added_with_an_interpreter_that_is_not_there(cluster, repository):
    laptop = cluster.add("laptop")
    ran = laptop.cli("projects", "add", str(repository().folder), "--python", "/nope")
    assert (ran.returncode, "/nope is not a program" in ran.stderr) == (2, True)
    assert json.loads(laptop.cli("projects", "list", "--json").stdout) == []
