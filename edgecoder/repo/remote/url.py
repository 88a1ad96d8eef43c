"""Tells a repository's URL from a folder's name, and keeps any password in it apart."""

import os
import re
from dataclasses import dataclass, field

from edgecoder.core.errors import InputError

_WEB = ("https", "http")
_SCHEMES = (*_WEB, "ssh", "git+ssh", "ssh+git", "git", "file")
_WITH_SCHEME = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://(?:(?P<user>[^/]*)@)?(?P<host>[^/]*)(?P<path>.*)", re.S)
_LIKE_SCP = re.compile(r"(?:(?P<user>[^/:]*)@)?(?P<host>\[[^/\]]*]|[^/:]+):(?P<path>.*)", re.S)
_HOST = re.compile(r"(?:\w[\w.-]*|\[[\w:.%]+])(?::\d*)?")
_USER = re.compile(r"\w[\w.+@%-]*")
_CREDENTIALS = re.compile(r"(https?://)[^/\s]*@", re.I)
_EXAMPLES = "https://HOST/PATH, ssh://HOST/PATH, USER@HOST:PATH, git://HOST/PATH or file:///PATH"


@dataclass(frozen=True)
class RemoteUrl:
    plain: str  # safe to show and to store
    typed: str = field(repr=False)

    @property
    def settings(self) -> list[tuple[str, str]]:
        """With these, git is given only the plain URL, so no password is in its arguments or in a clone."""
        if self.typed == self.plain:
            return []
        return [(f"url.{self.typed}.{key}", self.plain) for key in ("insteadOf", "pushInsteadOf")]


def without_credentials(text: str) -> str:
    """A user's name goes too, since a token is often written in its place."""
    return _CREDENTIALS.sub(r"\1", text)


def url_in(typed: str) -> RemoteUrl | None:
    """Return None if this names a folder. Raises InputError, which never quotes a URL that may hold a password."""
    found = _WITH_SCHEME.fullmatch(typed) or _LIKE_SCP.fullmatch(typed)
    if found is None or os.path.isdir(os.path.expanduser(typed)):
        return None
    scheme, user, host, path = found.groupdict().get("scheme"), found["user"], found["host"], found["path"]
    if (scheme and scheme not in _SCHEMES) or path.startswith(":"):  # `ext::` and its like run a program
        raise InputError(f"EdgeCoder does not use that kind of URL. Write {_EXAMPLES}.")
    # A password with a slash in it would be read as part of the path.
    if "@" in path and scheme != "file" and (not scheme or user is not None or ":" in host):
        raise InputError("That URL has an @ in its path. Write it as %40, and a / in a password as %2F.")
    if user is not None and scheme not in _WEB and ":" in user:
        raise InputError("Only an https:// or http:// URL can hold a password. Leave it out.")
    is_host_sound = _HOST.fullmatch(host) or (scheme == "file" and not host)
    is_user_sound = user is None or (" " not in user if scheme in _WEB else _USER.fullmatch(user))
    if not (typed.isprintable() and is_host_sound and is_user_sound and path.strip("/")) or path.startswith("-"):
        raise InputError(f"That is neither a folder nor a repository's URL. Write {_EXAMPLES}.")
    return RemoteUrl(without_credentials(typed), typed)
