import json
from pathlib import Path

import pytest

from edgecoder.conversation.reader import reading_in
from edgecoder.conversation.rules import Reading, read_by_rule

PROJECTS = {"shop", "billing"}
CLEAR = {
    "job": [
        *("make test_add pass", "Please fix the failing tests.", "add a --json flag", "rename load_rows to read_rows"),
        *("Write is_palindrome(text)", "review my changes", "could you add a multiply function to calc.py?"),
    ],
    "follow_up": ["Also handle empty input", "and add a test for it", "oh, and please update the README"],
    "question": ["Where are dates parsed?", "what does add do?", "How does parse_row handle quotes?"],
    "status": ["status", "/status", "STATUS?", "How\u2019s it going?", "is it done yet", "any progress?", "done yet?"],
    "pause": ["pause", "Pause the job, please", "hold on", "put it on hold for a minute"],
    "resume": ["resume", "continue", "ok carry on", "resume all jobs"],
    "cancel": ["cancel", "stop it!", "cancel job 1a2b3c4d", "abort everything"],
    "project": ["switch to billing", "work on the Billing repo", "use project other", "cd ../lib", "/project shop"],
    "take": ["take it", "apply the change", "take 1a2b3c4d"],
    "talk": ["hi", "Thanks a lot!", "good job", "\N{THUMBS UP SIGN}"],
    "help": ["help", "/help", "What can you do?"],
    "yes": ["yes", "Yes, please", "go ahead"],
    "no": ["no", "No thanks"],
    "pick": ["2", "pick 1"],
}


@pytest.mark.parametrize("kind", CLEAR)
def test_clear_messages_are_read_by_rule(kind):
    readings = {text: read_by_rule(text, PROJECTS) for text in CLEAR[kind]}
    assert {text: reading and reading.kind for text, reading in readings.items()} == dict.fromkeys(readings, kind)


@pytest.mark.parametrize(
    "text",
    [
        *("stop, you are making me blush", "stop logging emails in plain text", "make me a coffee", "fix my life lol"),
        *("I had to cancel my holiday", "write a poem about bugs", "switch to tabs", "also, I am going to lunch"),
        *("continue statements are hard to read", "should we refactor the parser?", "kill", "fix it"),
        "take face",
    ],
)
def test_a_message_that_only_looks_like_an_order_is_left_to_a_model(text):
    assert read_by_rule(text, PROJECTS) is None


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("cancel 1A2B3C4D", "1a2b3c4d"),
        ("take dc84", "dc84"),
        ("pick 2 for 51c6", "2 51c6"),
        ("cancel them", "all"),
        ("cancel the last one", "last"),
        ("cd ~/My Shop", "~/My Shop"),
    ],
)
def test_an_order_names_its_subject(text, subject):
    assert read_by_rule(text, PROJECTS).subject == subject


def test_no_rule_misreads_a_message_that_it_was_tuned_on():
    messages = map(json.loads, Path(__file__).with_name("messages_tuned_on.jsonl").read_text().splitlines())
    read = [(each, read_by_rule(each["text"], {"shop", "billing", "website"})) for each in messages]
    assert [each for each, reading in read if reading and reading.kind != each["kind"]] == []


@pytest.mark.parametrize(("is_capable", "is_sure"), [(False, False), (True, True)])
def test_only_a_capable_models_word_starts_a_job(is_capable, is_sure):
    assert reading_in('{"kind": "job"}', "it breaks", PROJECTS, is_capable) == Reading("job", "", is_sure)
    assert reading_in("I think it is a job", "it breaks", PROJECTS, is_capable) is None
