import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from edgecoder.core.config import home
from edgecoder.jobs import transaction
from edgecoder.jobs.database import FILE, connect
from edgecoder.jobs.transaction import LedgerTransaction
from tests.insights.histories import History
from tests.repo.conftest import repository as repository


@pytest.fixture
def history(tmp_path, monkeypatch):
    """The ledger's clock stands at `history.minute`, and moves on a little at each reading."""
    (tmp_path / "shop/.git").mkdir(parents=True)
    with closing(connect(home() / FILE)) as db:
        db.execute("PRAGMA synchronous = OFF")
        history = History(LedgerTransaction(db), (tmp_path / "shop").resolve())
        history.minute, ticks = int(time.time()) // 60, iter(range(60_000))
        clock = SimpleNamespace(time_ns=lambda: (history.minute * 60_000 + next(ticks)) * 1_000_000)
        monkeypatch.setattr(transaction, "time", clock)
        yield history
