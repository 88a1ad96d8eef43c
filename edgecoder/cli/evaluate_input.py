"""What the files that `eval` reads have in common: they may be gzipped, and one bad line refuses them."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

from edgecoder.cli.common import read_input
from edgecoder.core.errors import InputError
from edgecoder.core.files import read_stream

_MOST_PROBLEMS_SHOWN = 5


def text_of(path: Path, limit: int) -> str:
    if path.suffix.lower() != ".gz":
        return read_input(path, limit)
    try:
        with gzip.open(path) as stream:
            return read_stream(stream, str(path), limit)  # type: ignore[arg-type]
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file.") from None


def refuse_bad_lines(path: Path, bad: Sequence[str]) -> None:
    if bad:
        more = [f"and {len(bad) - _MOST_PROBLEMS_SHOWN} more"] if len(bad) > _MOST_PROBLEMS_SHOWN else []
        raise InputError("\n".join([f"{path} cannot be used.", *bad[:_MOST_PROBLEMS_SHOWN], *more]))
