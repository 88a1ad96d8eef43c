"""Asks whether the tests may see the ignored files that a project's own file lists."""

import sys

import typer

from edgecoder.cli.common import one_line, print_err
from edgecoder.repo.request import RepoRequest


def ask_to_bring(request: RepoRequest) -> None:
    """With no terminal nobody is asked, and the job says what it runs without."""
    if request.command == "ask" or request.bring or not (sys.stdin.isatty() and sys.stderr.isatty()):
        return
    from edgecoder.repo.project_file import project_file_for

    if (file := project_file_for(request.folder)) is None or file.is_agreed:
        return
    asked = file.to_bring
    print_err(f"{one_line(str(file.path))} asks to copy these into the sandbox, with any ignored files in them:")
    for listed, target in asked.items():
        print_err(one_line(f"- {listed}" if target == str(file.path.parent / listed) else f"- {listed} ({target})"))
    if typer.confirm("Let this project's tests read them, now and in later jobs?", default=False, err=True):
        file.agree(list(asked.values()))
