"""Takes its orders from `sandbox.host.launch`, as a dict in the last argument."""

import marshal
import os
import resource
import sys

# bubblewrap's own init is process 1 in the namespace.
_PID_UNDER_BUBBLEWRAP = 2
SECCOMP_DESCRIPTOR = 9


def main() -> None:
    orders = marshal.loads(bytes.fromhex(sys.argv[-1]))
    try:
        os.chdir(orders["folder"])
        if orders["is_project"] and orders["confine"] != "bubblewrap":
            _leave_a_reaper()
        if orders["confine"] == "landlock":
            _confine_here(orders["readable"], orders["writable"], orders["parent"], orders["is_project"])
        elif orders["confine"] == "bubblewrap":
            _offer_filter(orders["is_project"])
        for name, value in orders["rlimits"].items():
            _lower(getattr(resource, name), value)
        os.execve(orders["command"][0], orders["command"], orders["env"])
    except OSError as error:
        sys.exit(str(error))


def _lower(limit: int, value: int) -> None:
    _, hard = resource.getrlimit(limit)
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(limit, (value, value))


def _leave_a_reaper() -> None:
    """With no namespace to end with it, what the program started would outlive it."""
    import signal
    import time

    program = os.getpid()
    if os.fork() == 0:
        while os.getppid() == program:
            time.sleep(0.01)
        os.killpg(0, signal.SIGKILL)


def _confine_here(readable: list[str], writable: list[str], parent: int, is_project: bool) -> None:
    from edgecoder.sandbox.launcher import kernel, landlock, seccomp

    kernel.drop_privileges()
    kernel.die_with_parent(parent)
    holds_signals = landlock.restrict(readable, writable, may_run_written=is_project)
    kernel.install_filter(seccomp.for_project(False, holds_signals) if is_project else seccomp.build(os.getpid()))


def _offer_filter(is_project: bool) -> None:
    from edgecoder.sandbox.launcher import seccomp

    reader, writer = os.pipe()
    os.write(writer, seccomp.for_project(True, True) if is_project else seccomp.build(_PID_UNDER_BUBBLEWRAP))
    os.dup2(reader, SECCOMP_DESCRIPTOR)
