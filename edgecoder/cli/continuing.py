"""What the commands with `--continue` share: the earlier job's settings hold, unless a flag replaces them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Follows = Annotated[
    str | None, typer.Option("--continue", metavar="JOB", help="Go on from that job, with its options.")
]
Settings = TypeVar("Settings", bound="DataclassInstance")


def with_given(defaults: Settings, **flags: Any) -> Settings:
    return replace(defaults, **{name: value for name, value in flags.items() if value is not None})


def config_for(given: Path | None, earlier: Path) -> Path | None:
    from edgecoder.core.config import config_path

    has_its_own = earlier != config_path(None) and earlier.is_file()
    return given or (earlier if has_its_own else None)
