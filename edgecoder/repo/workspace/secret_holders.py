"""Finds the files that hold a secret. Its value may stand elsewhere too, without the name that gives it away."""

import re

from edgecoder.languages.registry import language_of
from edgecoder.privacy.scan import scan
from edgecoder.repo.workspace.index import Index

_MOST_READ = 2_000_000  # characters
_LONGEST = 100_000
_SETTINGS = re.compile(r"conf|setting|secret|credential|key|token|auth|env|\.(?:pem|ini|toml|ya?ml|tf\w*)$", re.I)


def secret_holders(index: Index) -> tuple[str, ...]:
    """Return their texts. In a large repository only the likeliest files are read."""
    sizes, room, found = index.snapshot.sizes, _MOST_READ, []
    paths = (path for path in index.paths if sizes.get(path, 0) <= _LONGEST)
    for path in sorted(paths, key=lambda path: (not _SETTINGS.search(path), not language_of(path), sizes.get(path, 0))):
        text = index.text(path)
        if (room := room - len(text)) < 0:
            break
        if any(each.kind == "SECRET" for each in scan(text)):
            found.append(text)
    return tuple(found)
