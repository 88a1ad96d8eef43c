"""Asks the model that made a finding for a test of it, and asks again while that test shows nothing."""

import re
from dataclasses import replace

from edgecoder.core.events import Notice
from edgecoder.repo.request import ReviewFinding
from edgecoder.repo.review import prompts
from edgecoder.repo.review.dialogue import ReviewDialogue
from edgecoder.repo.review.proof import FindingTest, place_for
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.workspace import Workspace

_TEST_STEPS = 4
_BLOCK = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1`*[ \t]*$", re.M | re.S)


async def put_to_a_test(
    finding: ReviewFinding, number: int, dialogue: ReviewDialogue, change: Change, workspace: Workspace
) -> ReviewFinding | None:
    """Return the finding with any proof that it gained, or None if it was refuted or withdrawn.

    `number` goes into the test's name, so that the user can keep the tests of several findings.
    """
    if finding.severity == "low" or not (place := place_for(finding, number, change.after, workspace)):
        return finding
    if place.example_path:
        dialogue.has_quoted(place.example_path)
    emit, room = dialogue.job.emit, dialogue.window // 4
    emit(Notice(f"Asking for a test of the finding at {finding.path}:{finding.line}."))
    text, may_withdraw = prompts.test_wanted(finding, place, room), False
    for turn in range(dialogue.limits.test_tries):
        reply = await dialogue.ask(text, _TEST_STEPS, goes_on=turn > 0)
        if not (blocks := _BLOCK.findall(reply)):
            return None if may_withdraw and prompts.WITHDRAWN in reply else finding
        source = max((code for _, code in blocks), key=len)
        evidence = await FindingTest(finding, place.path, source, change, workspace).evidence()
        if evidence.kind == "reversed":
            text, may_withdraw = prompts.TEST_REVERSED, True
        elif evidence.kind == "nothing":
            emit(Notice(f"That test showed nothing: {evidence.detail.partition(chr(10))[0]}"))
            text = prompts.test_of_no_use(evidence.detail, room)
        elif evidence.kind == "refuted":
            return None
        else:
            return replace(finding, proof=evidence.kind, test=source, test_path=place.path, failure=evidence.detail)
    return finding
