"""Each module here holds the settings that one editor needs."""

import difflib
import re

from edgecoder.core.errors import InputError
from edgecoder.editors.editor import Editor
from edgecoder.editors.recipes import aider, claude_code, cline, codex, continue_dev, opencode, zed

EDITORS = {
    "continue": continue_dev.EDITOR,
    "cline": cline.EDITOR,
    "zed": zed.EDITOR,
    "aider": aider.EDITOR,
    "codex": codex.EDITOR,
    "claude-code": claude_code.EDITOR,
    "opencode": opencode.EDITOR,
}


def editor_named(written: str) -> tuple[str, Editor]:
    name = re.sub(r"[\s_]+", "-", written.strip().lower())
    if name in EDITORS:
        return name, EDITORS[name]
    near = difflib.get_close_matches(name, EDITORS, n=1)
    guess = f" Did you mean {near[0]!r}?" if near else ""
    if name.replace("-", "") in ("vscode", "visualstudiocode", "jetbrains", "intellij", "pycharm"):
        guess = " Name the extension that you use in it: continue or cline."
    raise InputError(f"Unknown editor {written!r}.{guess} The editors are {', '.join(EDITORS)}.")
