"""Passes each use of this node's models to the ledger, without making a request wait for the disk."""

import asyncio
from datetime import date

from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.usage import THIS_NODE, record_use
from edgecoder.mesh.scheduling.scheduler import HERE
from edgecoder.models.metering import ModelUse

# Uses within this time share one write. It is shorter than `edgecoder usage` takes to start.
_GATHER_SECONDS = 0.1
_LONGEST_NAME = 63  # as in the settings, though a peer can send any


class UsageRecorder:
    def __init__(self, ledger: Ledger, node: str) -> None:
        self._ledger = ledger
        self._node = node
        self._timer: asyncio.TimerHandle | None = None

    def record(self, use: ModelUse) -> None:
        is_ours = use.ticket.requester == HERE
        used = {
            "day": date.today().isoformat(),
            "member_id": THIS_NODE if is_ours else use.ticket.requester,
            "member": _storable(self._node if is_ours else use.ticket.name[:_LONGEST_NAME]),
            "model": _storable(use.model),
            "prompt_tokens": use.prompt_tokens,
            "completion_tokens": use.completion_tokens,
            "seconds": round(use.seconds, 4),
            "is_estimated": use.is_estimated,
        }
        self._ledger.write_later(lambda tx: record_use(tx, used), low_priority=True)
        self._timer = self._timer or asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._hurry)

    def close(self) -> None:
        """The ledger writes what is left as it closes."""
        if self._timer:
            self._timer.cancel()

    def _hurry(self) -> None:
        self._timer = None
        if not self._ledger.problem:  # a full disk is retried at the ledger's own pace
            self._ledger.write_later(lambda tx: None)


def _storable(name: str) -> str:
    """A file's or a host's name may not be UTF-8."""
    return name.encode(errors="replace").decode()
