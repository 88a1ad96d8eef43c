"""The `projects` commands."""

from edgecoder.cli.common import group

app = group("The repositories that the dashboard may start jobs on.")
