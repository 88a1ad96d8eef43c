"""Names whatever can write the change for a `fix`."""

from typing import Literal, get_args

OutsideAgentName = Literal["aider", "qwen-code", "gemini", "opencode"]  # each has a table in the agents' catalog
NamedAgent = Literal["auto", "workflow", "builtin", OutsideAgentName]
AgentName = Literal[NamedAgent, "command"]  # the last is whatever --agent-cmd runs

NAMED_AGENTS: tuple[NamedAgent, ...] = get_args(NamedAgent)
OUTSIDE_AGENTS: tuple[AgentName, ...] = (*get_args(OutsideAgentName), "command")
