"""What `import edgecoder` offers."""

import asyncio
import enum
import inspect
import os
import sys
from unittest.mock import patch

import edgecoder
from tests.release import work


def observe(facts, cluster):
    _results_and_errors(facts, cluster)
    # Only now, since a subpackage that the work has loaded would hide an offered name that it shares.
    for name in edgecoder.__all__:
        facts.note("__all__", name)
    for name in ("solve", "asolve", "Task", "Result"):
        _signature(facts, name, getattr(edgecoder, name))
    for name, member in edgecoder.Verdict.__members__.items():
        facts.note(
            f"Verdict.{name}", f"is {member.value}", f"prints as {member}", f"equals text: {member == member.value}"
        )
    facts.note("EdgeCoderError", f"exit_status {edgecoder.EdgeCoderError('text').exit_status}")
    facts.note("EdgeCoderError", *(f"is a {base.__name__}" for base in edgecoder.EdgeCoderError.__mro__))


def _results_and_errors(facts, cluster):
    node, bare = cluster.add("laptop", work.small, work.large), cluster.add("bare")
    with patch.dict(os.environ, EDGECODER_HOME=str(node.home)):
        _results(facts, node)
        _error(facts, "an empty task", "")
        _error(facts, "an unknown language", "Write f()", language="cobol")
        _error(facts, "no model", "Write f()", config=bare.home / "config.toml")


def _signature(facts, name, function):
    parameters = inspect.signature(function).parameters.values()
    facts.note(name, f"is awaited: {inspect.iscoroutinefunction(function)}")
    needed = {each.name for each in parameters if each.default is each.empty and "VAR" not in each.kind.name}
    facts.note(name, *(f"runs with {count} arguments" for count in range(len(needed), len(parameters) + 1)))
    for place, each in enumerate(parameters, 1):
        subject = f"{name}({each.name})"
        facts.note(subject, *[f"is argument {place}"] * (each.kind is not each.KEYWORD_ONLY))
        facts.note(subject, *["is a keyword"] * (each.kind is not each.POSITIONAL_ONLY))
        facts.note(subject, *[f"defaults to {each.default!r}"] * (each.default is not each.empty))


def _results(facts, node):
    task = edgecoder.Task(work.HARD["task"], "py", work.HARD["tests"])
    _attributes(facts, "a Task", task)
    facts.note("a Task", f"has the language {task.language}", f"has the tests {task.tests}")
    hard = {"task": work.HARD["task"], "tests": work.HARD["tests"]}
    options = {"language": "python", "python": sys.executable, "config": node.home / "config.toml", "split": False}
    for name, result in {
        "escalated": asyncio.run(edgecoder.asolve(task, attempts=1)),
        "kept here": edgecoder.solve(**hard, attempts=1, escalate=False, max_tokens=5000, max_seconds=600),
        "out of steps": edgecoder.solve(**hard, max_steps=1),
        "by a named model": edgecoder.solve(**hard, model="large-7b", **options),
    }.items():
        facts.note(f"a Result, {name}", f"is a Result: {isinstance(result, edgecoder.Result)}")
        facts.note(f"a Result, {name}", f"is Verdict.{result.verdict.name}", f"is by {result.solved_by.model}")
        facts.shape(f"a Result, {name}: to_dict()", result.to_dict())
        _attributes(facts, "a Result", result)


def _attributes(facts, subject, value):
    if value is None:
        facts.note(subject)
    elif isinstance(value, enum.Enum | str | int | float):
        facts.note(subject, "number" if type(value) in (int, float) else type(value).__name__)
    elif isinstance(value, list | tuple):
        facts.note(subject, type(value).__name__)
        for item in value:
            _attributes(facts, f"{subject}[]", item)
    elif callable(value):
        facts.note(subject, "method")
    else:
        for name in dir(value):
            if not name.startswith("_"):
                _attributes(facts, f"{subject}.{name}", getattr(value, name))


def _error(facts, cause, *arguments, **options):
    try:
        edgecoder.solve(*arguments, **options)
    except edgecoder.EdgeCoderError as error:
        facts.note(f"EdgeCoderError for {cause}", f"exit_status {error.exit_status}")
