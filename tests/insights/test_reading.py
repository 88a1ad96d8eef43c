"""What is read from the ledger: the projects' notes, old and damaged entries, and how much."""

import shutil

from edgecoder.core.config import Config
from edgecoder.core.task import Task
from edgecoder.insights import history as reader
from edgecoder.insights.finder import find_insights
from edgecoder.insights.notes import CommonError, project_notes
from edgecoder.jobs import transitions
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.transitions import Submission
from tests.release.sample_home import SAMPLE


def test_notes_count_jobs_successes_and_common_errors(history):
    history.fix(request={"folder": "/gone/elsewhere"})
    history.fix(refused=[("lint", "a"), ("lint", "b"), ("suite", "c")])
    history.fix(refused=[("lint", "a")], passes=False, budget_ended="steps")
    history.fix(checks=0)
    history.fix(intent="review", passes=False)
    history.solve()
    shop, elsewhere = project_notes(history.tx)
    assert (shop.project, shop.jobs, shop.fixes, shop.succeeded, shop.verified) == (str(history.project), 4, 3, 2, 1)
    assert shop.errors == [CommonError('A change failed the "lint" gate.', 2)]
    assert (elsewhere.project, elsewhere.jobs, elsewhere.errors) == ("/gone/elsewhere", 1, [])


def test_the_release_s_entries_are_all_read(tmp_path, monkeypatch):
    shutil.copy(SAMPLE / "home/jobs.sqlite", tmp_path)
    with reading(tmp_path) as tx:
        monkeypatch.setattr(reader, "now", lambda: tx.entry(1).at)
        jobs = reader.recent_jobs(tx)
        assert sorted(job.kind for job in jobs) == ["fix", "solve", "solve", "solve", "solve"]
        assert [(job.files, job.escalated_for) for job in jobs if job.project] == [(("calc.py",), "attempts_exhausted")]
        assert [(notes.fixes, notes.verified) for notes in project_notes(tx)] == [(1, 1)]
        assert find_insights(tx, Config()) == []


def test_a_damaged_job_does_not_hide_the_rest(history):
    broken, sound = history.fix(), history.fix()
    history.tx.db.execute("UPDATE ledger SET body = '{\"result\": 3}' WHERE job = ? AND kind = 'finished'", [broken])
    assert [job.id for job in reader.recent_jobs(history.tx)] == [sound]


def test_tasks_and_work_for_peers_do_not_hide_a_project(history, monkeypatch):
    monkeypatch.setattr(reader, "MOST_JOBS", 3)
    history.fix()
    history.batch(6)
    for _ in range(6):
        history.solve()
        history.work(transitions.submit(history.tx, Submission("subtask", "box", Task("Write f()"))).id)
    assert [job.kind for job in reader.recent_jobs(history.tx)] == [*["solve"] * 6, "fix"]


def test_the_work_does_not_grow_with_the_ledger_and_no_result_is_read_twice(history, monkeypatch):
    monkeypatch.setattr(reader, "MOST_JOBS", 5)
    monkeypatch.setattr(reader, "_LOOKED_AT", 20)

    def instructions_after(rounds):
        for _ in range(rounds):
            history.fix()
            history.solve()
            history.tx.append("", "traffic", {"outcome": "ok"})
        transitions.finish_batch(history.tx, history.batch(rounds))
        history.found()
        done, statements = [], []
        history.tx.db.set_progress_handler(lambda: done.append(1), 1)
        history.tx.db.set_trace_callback(statements.append)
        history.found()
        history.tx.db.set_progress_handler(None, 1)
        assert [each for each in statements if "FROM ledger" in each and "'decided'" not in each] == []
        return len(done)

    few = instructions_after(15)
    assert instructions_after(135) < 1.2 * few
