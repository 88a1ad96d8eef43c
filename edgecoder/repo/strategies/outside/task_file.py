"""Writes task.md. Each round starts a new process, so the file holds all that the agent has to know."""

from edgecoder.repo.excerpts import fenced, shortened
from edgecoder.repo.project_context import HOW_TO_ADD
from edgecoder.repo.strategies.agent import briefing
from edgecoder.repo.strategies.base import FixTask
from edgecoder.repo.strategies.outside.catalog import AgentRecipe
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.project import guidance_for

_PLACES_SHOWN = 3
_RULES = """- This is a private copy of the project, with no network. Nobody can answer a question. Do not commit.
- Text such as __SECRET_1__ stands for a value that you may not see. Copy it as it is.
- When you stop, the whole suite, the linter and the type checker run by themselves, and you hear of any failure."""
_FILES = """- To tell the user what you are doing, append a line to the file that $EDGECODER_STATUS_FILE names.
- To keep a fact about this project for later jobs, append a line to the file that $EDGECODER_CONTEXT_FILE names."""


def task_text(task: FixTask, recipe: AgentRecipe, files: Index, feedback: str, room: int) -> str:
    """`files` are as the last round left them, and `feedback` says what was wrong. `room` is in characters."""
    workspace, places = task.workspace, [each.place for each in task.suspects[:_PLACES_SHOWN]]
    parts = [f"# Task\n\n{task.goal.text}", "## What is expected", briefing.what_is_expected(task)]
    parts += briefing.earlier_work(task, room // 4)
    if folder := workspace.project.folder:
        parts.append(f"The project is in the folder {folder}.")
    if recipe.calls_tools and (command := workspace.runner.toolchain.usual_test_command(task.base)):
        parts.append(f"The tests run with: {command}")
    if not feedback:
        parts += briefing.failures_shown(task.targets, task.base, room // 2)
    if places:
        parts.append(f"These places look likeliest, which is only a guess: {', '.join(p.label for p in places)}")
    if not recipe.reads_agents_md and (guidance := guidance_for(task.base, task.likeliest_path)):
        parts += ["## The project's own guidance", shortened(guidance, room // 2, room // 2)]
    if known := task.context.text.strip():
        parts += ["## What earlier jobs learned about this project", shortened(known, room // 2, room // 2)]
    keeping = _FILES if recipe.calls_tools else HOW_TO_ADD if task.is_model_capable else ""
    parts += ["## Rules", f"{_RULES}\n{keeping}".strip()]
    if feedback:
        parts.append("## The last round")
        if diff := Change(task.base, files).diff(as_saved=False):
            parts.append(f"You made this change:\n{fenced(shortened(diff, room // 2))}")
        parts.append(feedback)
    return "\n\n".join(parts) + "\n"
