"""Reads the table of outside agents, and fills in a run's values."""

import tomllib
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from edgecoder.core import codec

MODEL = "edgecoder"  # agents are told this name. Whichever they ask for, the job's model answers


@dataclass(frozen=True)
class AgentRecipe:
    """The defaults are those of --agent-cmd."""

    program: str = ""
    tested: str | None = None  # the version that this was checked against
    install: str = ""
    prompt_tokens: int = 0  # its instructions and tools, before any of the task
    calls_tools: bool = True
    reads_stdin: bool = False  # it takes the task there
    reads_agents_md: bool = True
    file_flag: str | None = None  # names a file to edit, for an agent that cannot look for one
    arguments: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, Any] = field(default_factory=dict)  # written as JSON, in its home folder


@dataclass(frozen=True)
class RunValues:
    """Each field is a $name in the table."""

    url: str  # with no /v1
    key: str
    home: str
    notes: str  # the folder of task.md, status.md and context.md
    task_file: str
    window: int
    edit_format: str

    def fill(self, template: Any) -> Any:
        """A text that is one $name and nothing else takes that value's type."""
        reply = min(self.window // 4, 16384)
        values = asdict(self) | {"model": MODEL, "reply_tokens": reply, "input_tokens": self.window - reply}
        values["input_share_of_a_million"] = (self.window - reply) / 2**20

        def filled(part: Any) -> Any:
            if isinstance(part, dict):
                return {filled(key): filled(value) for key, value in part.items()}
            if isinstance(part, list):
                return list(map(filled, part))
            if not isinstance(part, str):
                return part
            return values[part[1:]] if part[:1] == "$" and part[1:] in values else Template(part).substitute(values)

        return filled(template)


@cache
def recipes() -> dict[str, AgentRecipe]:
    tables = tomllib.loads(Path(__file__).with_name("agents.toml").read_text(encoding="utf-8"))
    return {name: codec.load(AgentRecipe, table) for name, table in tables.items()}
