"""Results and progress that a short job does not produce."""

import time

from edgecoder.cli.mcp.progress import ProgressLines
from edgecoder.cli.mcp.reports import result_report
from edgecoder.core.events import Notice, Writing
from edgecoder.core.task import Agreement, CheckCount, Dispute, Result, Source, Usage, Verdict


def solved(code, **more):
    source = Source("laptop", "small", "edge")
    facts = (Verdict.VERIFIED, "python", code, None, CheckCount(1, 1), source, False, None, [], Usage())
    return result_report(Result("ab" * 16, *facts, **more).to_dict())


def test_code_cannot_close_its_fence_and_long_code_says_where_the_rest_is():
    assert '\n````python\ntext = "```"\n````\n' in solved('text = "```"\n').text
    long = solved("x = 1\n" * 10_000)
    assert len(long.fields["code"]) == 20_000 and "jobs wait abababababab" in long.fields["cut"]
    assert long.fields["cut"] in long.text


def test_a_dispute_comes_with_its_checks_and_the_way_to_settle_it():
    dispute = Dispute("median([])", ["0", "raises ValueError"], ["assert median([]) == 0", "pass"])
    report = solved("x = 1", agreement=Agreement("disputed", 2, 2, 50, [dispute]))
    assert "assert median([]) == 0" in report.text and 'continue "abababababab"' in report.text
    assert report.fields["agreement"]["disputes"][0]["call"] == "median([])"


def test_counts_are_thinned_and_a_silent_job_still_reports(monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    lines = ProgressLines()
    lines(Notice("two\nlines \x1b[2J"))
    assert lines.take() == ["two lines \\x1b[2J"]
    for tokens in range(100):
        lines(Writing("laptop", "small", tokens))
    assert lines.take() == []
    now = 2
    assert (lines.take(), lines.take()) == (["small on laptop has written 99 tokens."], [])
    now = 13
    assert lines.take() == ["Still working, after 13 s."]
