"""The review gate: a model reads the diff with no knowledge of how it was written. Mostly it only warns."""

from dataclasses import dataclass
from typing import Annotated, Literal

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.roles import acting_as
from edgecoder.core.task import Gate
from edgecoder.models.structured import ReplySchema, constrained, json_in
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.excerpts import fenced, goal_shown, shortened, system_message
from edgecoder.repo.workspace.change import Change

# Each question, and the objection that a "no" makes. All are put so that "yes" is the good answer.
_QUESTIONS = {
    "does_what_is_asked": ("Does the change do what the goal asks?", "it does not do what is asked"),
    "is_general": ("Does it work in general, rather than only for the tests' values?", "it only suits the tests"),
    "is_safe": ("Does all behaviour that the goal is not about stay as it was?", "it may break something else"),
}


class ReviewerReply(ReplySchema):
    does_what_is_asked: Literal["yes", "no"]
    is_general: Literal["yes", "no"]
    is_safe: Literal["yes", "no"]
    fix_plan: Annotated[str, constrained(maxLength=300)]


_SCHEMA = ReviewerReply.model_json_schema()


@dataclass(frozen=True)
class Opinion:
    gate: Gate
    advice: str = ""  # for the strategy, if it objects


async def opinion_on(
    change: Change, goal: str, cascade: RepoCascade, may_fail: bool = False, tested: str = ""
) -> Opinion:
    """With `may_fail`, a large model that has seen the whole diff can fail a change that does not meet the goal.

    `tested` says what the tests showed. Without it, a goal such as "make the tests pass" looks unmet.
    """
    snapshot = change.after.snapshot
    # A change can take a file out of git, and ignore it.
    private = snapshot.frozen | await snapshot.git.ignored(file.path for file in change.files)
    files = [file for file in change.files if file.path not in private]
    if not any(file.added or file.removed for file in files):
        return Opinion(Gate("review", "skipped", "the change has no text that a model may see"))
    diff = "".join(file.diff(as_saved=False) for file in files)
    shown = ""

    def prompt(room: int) -> ChatRequest:
        nonlocal shown
        shown = shortened(diff, 600 + 2 * room, max(300, room // 8))
        questions = "\n".join(f"{name}: {question}" for name, (question, _) in _QUESTIONS.items())
        text = (
            f"{goal_shown(goal, room)}\n\n{fenced(shown)}\n\n{tested}Answer yes or no, in JSON:\n{questions}\n"
            "fix_plan: if any answer is no, one sentence on what to change. Otherwise leave it empty."
        )
        system = system_message("You are a careful code reviewer.", change.after, change.files[0].path, room)
        whole = tuple(side.text for file in files[:50] for side in (file.old, file.new))
        return ChatRequest((system, Message("user", text)), 160, 0.0, schema=_SCHEMA, context=whole)

    with acting_as("reviewer"):
        reply = await cascade.ask(prompt)
    said, model = json_in(reply.text), reply.source.model
    answers = {name: str(said.get(name)).strip().lower() for name in _QUESTIONS}
    if not set(answers.values()) <= {"yes", "no", "true", "false"}:
        return Opinion(Gate("review", "skipped", f"{model} gave no usable answer"))
    objections = ", and ".join(_QUESTIONS[name][1] for name, answer in answers.items() if answer in ("no", "false"))
    part = " (it saw only part of the diff)" if shown != diff else ""
    if not objections:
        return Opinion(Gate("review", "passed", f"{model} has no objection{part}"))
    plan = " ".join(str(said.get("fix_plan") or "").split())[:300]
    detail = f"{model} thinks that {objections}{part}. {plan}".strip()
    is_unmet = answers["does_what_is_asked"] in ("no", "false") and reply.source.tier == "coordinator" and not part
    gate = Gate("review", "failed" if may_fail and is_unmet else "warning", detail)
    return Opinion(gate, f"A reviewer thinks that {objections}. {plan}")
