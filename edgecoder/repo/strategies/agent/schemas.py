"""The agent's six tools, as a model is told of them, and the reading of its calls."""

import math
import re
from typing import Any

from pydantic import AliasChoices, Field, ValidationError

from edgecoder.core.chat import Tool, ToolCall, new_call_id
from edgecoder.core.errors import InputError
from edgecoder.models.structured import ReplySchema
from edgecoder.privacy.views import encodable

LEFT_OUT = "[left out to save room]"


def _named(*names: str, **more: Any) -> Any:
    """The first name is ours. Models that were trained on other agents slip into the rest."""
    return Field(validation_alias=AliasChoices(*names), **more)


class ReadFile(ReplySchema):
    path: str = _named("path", "file_path", "filename")
    start: int = _named("start", "start_line", "offset", default=1, description="The first line")
    end: int = _named("end", "end_line", default=0, description="The last line")


class Search(ReplySchema):
    pattern: str = _named("pattern", "query", min_length=1)
    path: str = Field(default=".", description="A file, a folder or a glob")


class FindFiles(ReplySchema):
    pattern: str = _named("pattern", "glob")


class EditFile(ReplySchema):
    path: str = _named("path", "file_path", "filename")
    old: str = _named("old", "old_string", "old_str", "old_text")
    new: str = _named("new", "new_string", "new_str", "new_text")


class WriteFile(ReplySchema):
    path: str = _named("path", "file_path", "filename")
    content: str = _named("content", "contents", "file_text")


class RunCommand(ReplySchema):
    command: str = _named("command", "cmd", min_length=1)


_TEXTS = ("old", "new", "content", "file_text")
Action = ReadFile | Search | FindFiles | EditFile | WriteFile | RunCommand
_TOOLS: dict[str, tuple[type[Action], str]] = {
    "read_file": (ReadFile, "Read a file, or some of its lines."),
    "search": (Search, "Find the lines that match a regular expression."),
    "find_files": (FindFiles, "List the files that match a glob, such as *.py or src/**/test_*."),
    "edit_file": (EditFile, "Replace `old`, which must occur once in the file, with `new`."),
    "write_file": (WriteFile, "Create a file, or replace all of one."),
    "run": (
        RunCommand,
        "Run a shell command in the project's folder. There is no network and no git. "
        "New files that are hidden, ignored or outside the project do not outlast it.",
    ),
}


def _parameters(action: type[Action]) -> dict[str, Any]:
    schema = action.model_json_schema()
    fields = {
        name: {key: field[key] for key in ("type", "description") if key in field}
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": fields, "required": schema["required"]}


TOOLS = tuple(Tool(name, text, _parameters(action)) for name, (action, text) in _TOOLS.items())
READING_TOOLS = tuple(tool for tool in TOOLS if _TOOLS[tool.name][0] in (ReadFile, Search, FindFiles))


def storable(call: ToolCall, taken_ids: set[str]) -> ToolCall:
    """Return the call in a form that the ledger can hold and an engine takes back. No tool has a nested argument."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | dict):
            return type(value)()
        is_odd_number = isinstance(value, int | float) and (abs(value) > 2**53 or math.isnan(value))
        return encodable(str(value)) if isinstance(value, str) or is_odd_number else value

    arguments = {encodable(name): plain(value) for name, value in call.arguments.items()}
    call_id = call.id if call.id and call.id.isprintable() and call.id not in taken_ids else new_call_id()
    taken_ids.add(call_id)
    return ToolCall(encodable(call.name), arguments, call_id)


def no_tool(name: str, tools: tuple[Tool, ...] = TOOLS) -> str:
    return f"There is no tool called {name[:80]}. The tools are {', '.join(tool.name for tool in tools)}."


def invented_tool(reply: str, tools: tuple[Tool, ...] = TOOLS) -> str | None:
    """Return what to tell a model whose text calls a tool that does not exist. Such text is not read as a call."""
    names = re.findall(r'"name":\s*"([\w.-]{1,80})",\s*"(?:arguments|parameters)"', reply)
    return next((no_tool(name, tools) for name in names if all(tool.name != name for tool in tools)), None)


def action_of(call: ToolCall) -> Action:
    """Raises InputError, with a message for the model."""
    if call.name not in _TOOLS:
        raise InputError(no_tool(call.name))
    if LEFT_OUT in call.arguments.values():
        raise InputError(f"{LEFT_OUT} only stands for the text of an earlier call. Write the text out in full.")
    action = _TOOLS[call.name][0]
    try:
        return action.model_validate({name: value for name, value in call.arguments.items() if value is not None})
    except ValidationError as error:
        problems = "; ".join(f"`{each['loc'][0]}`: {each['msg'].lower()}" for each in error.errors())
        raise InputError(f"{problems}. {call.name} takes {', '.join(action.model_fields)}.") from None


def headline(call: ToolCall) -> str:
    """Describe a call in one short line. Lines are not joined, since the redactor would not know a key so changed."""
    values = (value for name, value in call.arguments.items() if not name.startswith(_TEXTS))
    shown = (first + (" ..." if more else "") for first, more, _ in (str(v).strip().partition("\n") for v in values))
    line = " ".join(" ".join([call.name, *shown]).split())
    return line if len(line) <= 160 else line[:157].rpartition(" ")[0] + " ..."
