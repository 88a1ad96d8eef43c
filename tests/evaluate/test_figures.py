import asyncio
import time
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from edgecoder.cli.evaluate_table import summary_text
from edgecoder.core.chat import ChatRequest, Done, Message
from edgecoder.core.errors import InputError
from edgecoder.core.task import Source, Usage
from edgecoder.evaluate.chart import chart
from edgecoder.evaluate.figures import compare, effort_figures, figures_of, wilson
from edgecoder.evaluate.generations import Generation, Generations, request_key
from edgecoder.evaluate.replay import Replay
from edgecoder.evaluate.results import Scored, open_results
from edgecoder.evaluate.summary import Summary
from edgecoder.evaluate.trial import EvalModel, EvalSetup, TrialAnswer

NOTHING = Scored("a", "key", "mesh", False, "no code", TrialAnswer("", "failed", Usage(), False, False, 0, 0, 0, 0, 0))
SETUP = EvalSetup({"edge": EvalModel(Source("a&b\x1b", "</text><script>", "edge"), True, 512)}, {}, "solver", True)


@pytest.mark.parametrize(
    ("right", "tasks", "interval"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))]
)
def test_wilson(right, tasks, interval):
    assert wilson(right, tasks) == pytest.approx(interval, abs=5e-5)


def test_a_ratio_to_nothing_is_left_blank():
    compared = compare([NOTHING], [NOTHING])
    assert compared.coordinator_tokens_ratio is compared.time_ratio is compared.wrong_among_verified_share is None


def test_agreement_and_calls_are_counted_and_shown():
    def trial(agreement, is_right, calls):
        answer = replace(NOTHING.answer, agreement=agreement, coordinator_calls=calls)
        return replace(NOTHING, is_right=is_right, answer=answer)

    ends = [("agreed", True, 0)] * 3 + [("agreed", False, 1), ("disputed", False, 3), ("disputed", True, 2)]
    trials = [trial(*end) for end in [*ends, ("alone", False, 0), ("alone", True, 0)]]
    mesh = figures_of(trials)
    effort = effort_figures("mesh", mesh, compare(trials, [NOTHING] * 8))
    assert (effort.agreed_share, effort.disputed_share, effort.alone_share) == (0.5, 0.25, 0.25)
    assert (effort.wrong_among_agreed_share, effort.wrong_among_disputed_share) == (0.25, 0.5)
    summary = Summary(1, "set", SETUP, 8, 8, 0, {}, {}, {"mesh": mesh}, None, "", {"thorough": effort})
    rows = [" ".join(row.split()) for row in summary_text(summary).splitlines()]
    assert {"Wrong among agreed 1/4 25.0%", "Coordinator calls a task 0.75", "Right +62.5 points"} <= set(rows)


async def test_replays_that_may_overlap_end_in_their_own_order_and_are_not_added_up(tmp_path):
    request, kept, ended = ChatRequest((Message("user", "Hi"),)), Generations(tmp_path), []
    for name, seconds in {"slow": 3600, "fast": 0.01}.items():
        kept.keep(request_key(name, request), 0, Generation(name, Done(), seconds))
    started = time.monotonic()
    replay = Replay(kept, lambda source: source.model, replays=True, may_overlap=True)

    async def ask(name):
        ended.append([event async for event in replay.generate(Source("a", name, "edge"), False, None, request)])

    slow = asyncio.create_task(ask("slow"))
    await ask("fast")
    slow.cancel()
    await asyncio.wait([slow])
    assert [events[0].text for events in ended] == ["fast"] and replay.replayed_seconds == 0.01
    assert replay.seconds <= time.monotonic() - started


def test_names_stay_text_in_the_chart():
    summary = Summary(1, "<set>", SETUP, 1, 1, 0, {}, {}, {"mesh": figures_of([NOTHING])}, None, "")
    assert "edge: </text><script> on a&b?" in ElementTree.fromstring(chart(summary)).itertext()


def test_results_of_a_newer_release_are_left_alone(tmp_path):
    with open_results(tmp_path, "set", SETUP) as results:
        (results.folder / "setup.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer EdgeCoder"), open_results(tmp_path, "set", SETUP):
        pass


def test_a_generation_is_found_only_for_its_model_request_and_repeat(tmp_path):
    request = ChatRequest((Message("user", "Hi"),), 10, 0.0)
    kept, generation, key = Generations(tmp_path), Generation("x", Done(1, 2), 0.5), request_key("m", request)
    kept.keep(key, 0, generation)
    changes = [{"temperature": None}, {"max_tokens": 11}, {"stop": ("\n",)}, {"sampling": {"seed": 0}}]
    others = [request_key("other", request), *(request_key("m", replace(request, **change)) for change in changes)]
    assert kept.find(key, 0) == generation and not kept.find(key, 1) and not any(kept.find(k, 0) for k in others)
    next(tmp_path.iterdir()).write_text('{"format": 1, "te')
    assert kept.find(key, 0) is None
