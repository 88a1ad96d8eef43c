"""The `agents` commands."""

from edgecoder.cli.common import group

app = group("Outside coding agents, and what agents have learned about a project.")
