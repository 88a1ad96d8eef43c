"""Landlock: this process may touch only the listed paths."""

import os
import struct

from edgecoder.sandbox.launcher.kernel import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_FIRST_WITH_SCOPES, _SCOPE_SIGNAL = 6, 2

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << bit for bit in range(6))
_MAKE_DIR, _MAKE_REG, _MAKE_SYM, _REFER, _TRUNCATE = (1 << bit for bit in (7, 8, 12, 13, 14))
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE

_READ = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE = _READ_FILE | _READ_DIR | _WRITE_FILE | _TRUNCATE | _REFER
_WRITE |= _MAKE_DIR | _MAKE_REG | _MAKE_SYM | _REMOVE_DIR | _REMOVE_FILE


def restrict(readable: list[str], writable: list[str], may_run_written: bool) -> bool:
    """Returns whether signals are held within the sandbox too."""
    try:
        version = call("syscall", _CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        raise OSError("this kernel has no Landlock (it needs Linux 5.13, with Landlock enabled)") from None
    handled = (1 << {1: 13, 2: 14}.get(version, 15)) - 1
    is_scoped = version >= _FIRST_WITH_SCOPES
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SIGNAL) if is_scoped else struct.pack("Q", handled)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for paths, rights in ((readable, _READ), (writable, _WRITE | _EXECUTE * may_run_written)):
        for path in paths:
            allowed = rights & handled & (handled if os.path.isdir(path) else _FOR_FILES)
            target = os.open(path, os.O_PATH)
            call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, target), 0)
            os.close(target)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    return is_scoped
