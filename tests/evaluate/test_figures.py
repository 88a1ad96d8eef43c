from dataclasses import replace
from xml.etree import ElementTree

import pytest

from edgecoder.core.chat import ChatRequest, Done, Message
from edgecoder.core.errors import InputError
from edgecoder.core.task import Source, Usage
from edgecoder.evaluate.chart import chart
from edgecoder.evaluate.figures import compare, figures_of, wilson
from edgecoder.evaluate.generations import Generation, Generations, request_key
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
