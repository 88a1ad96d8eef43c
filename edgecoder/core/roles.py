"""Says which role is at work, and which kinds of ledger entry each role may write.

The role belongs to the running task and not to an event, so it holds whichever `emit` the code has been given. It
passes to the tasks and threads that the code starts. Only this node's own code sets it: no peer or model can name one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, get_args

from edgecoder.core.events import Emit, Event, Reported

Role = Literal["coordinator", "planner", "builder", "reviewer", "evaluator"]
ROLES: tuple[Role, ...] = get_args(Role)

_COORDINATORS = (
    *("submitted", "started", "requeued", "asked", "answered", "cancel_requested", "finished", "revived"),
    *("routed", "sent", "escalated", "kept", "committed", "pushed", "traffic", "used", "pruned"),
    *("paused", "resumed", "said", "told", "notified", "decided"),
)
# The roles that own each kind. The first one writes it when no role has been taken.
OWNERS: dict[str, tuple[Role, ...]] = {
    **dict.fromkeys(_COORDINATORS, ("coordinator",)),
    "notice": ROLES,
    "progress": ROLES,
    "writing": ("builder", "planner", "reviewer"),
    "spent": ("builder", "planner", "reviewer"),
    "stepped": ("builder",),
    "reported": ("builder",),
    "logged": ("evaluator", "builder"),
    "attempted": ("evaluator",),
    "gated": ("evaluator",),
}

_ROLE: ContextVar[Role | None] = ContextVar("role", default=None)


class NotItsKind(Exception):
    """A role tried to write an entry that it does not own. That is a fault in EdgeCoder, and never bad input."""


def writer_of(kind: str, role: Role | None = None) -> Role:
    """Return the role that writes this entry. Raises NotItsKind."""
    owners = OWNERS.get(kind)
    if owners is None:
        raise NotItsKind(f"No role owns entries of the kind {kind!r}.")
    if role is not None and role not in owners:
        raise NotItsKind(f"The {role} may not write an entry of the kind {kind!r}.")
    return role or owners[0]


def is_foreign(kind: str, role: object) -> bool:
    """Tell whether a stored entry names a role that does not own it. A later release may have kinds that we lack."""
    return role is not None and role not in OWNERS.get(kind, ROLES)


def kind_of(event: Event) -> str:
    return "reported" if isinstance(event, Reported) else event.kind


def emitter_of(event: Event) -> Role:
    """Return the role that is emitting this event now. Raises NotItsKind."""
    return writer_of(kind_of(event), _ROLE.get())


@contextmanager
def acting_as(role: Role | None) -> Iterator[None]:
    """Make all that is emitted inside this role's. Do not `yield` inside, or a generator's caller gets the role too."""
    token = _ROLE.set(role)
    try:
        yield
    finally:
        _ROLE.reset(token)


def emit_as(role: Role, emit: Emit) -> Emit:
    """Return an `emit` whose events are this role's. It raises NotItsKind for another role's, and passes none on."""

    def stamped(event: Event) -> None:
        writer_of(kind_of(event), role)
        with acting_as(role):
            emit(event)

    return stamped
