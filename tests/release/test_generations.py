"""Stored generations still serve the same request, however the solver's prompts come to change."""

import json

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.evaluate.generations import Generations, request_key
from tests.release.sample_home import SAMPLE


def test_a_request_has_the_key_that_the_release_gave_it():
    messages = (Message("system", "Be brief."), Message("user", "Write add"), Message("assistant", "def"))
    request = ChatRequest(messages, max_tokens=64, temperature=0.0, stop=("\n",), sampling={"cache_prompt": False})
    released = "d21b9139e107fcefa62b06ee1922e7368da0836c530d76d2862013152ae78dac"
    assert request_key(["laptop", "small", []], request) == released


def test_each_generation_that_the_release_stored_is_read_whole():
    paths = list((SAMPLE / "home" / "generations").iterdir())
    assert paths
    for path in paths:
        key, repeat = path.stem.split("-")
        stored, found = json.loads(path.read_text()), Generations(path.parent).find(key, int(repeat))
        assert (found.text, found.seconds) == (stored["text"], stored["seconds"])
        assert vars(found.done).items() >= stored["done"].items()
