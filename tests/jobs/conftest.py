from contextlib import closing

import pytest

from edgecoder.jobs.database import FILE, connect
from edgecoder.jobs.transaction import LedgerTransaction
from tests.rig.scripted import in_turn
from tests.solver.test_cascade import RIGHT


@pytest.fixture
def tx(tmp_path):
    with closing(connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA synchronous = OFF")
        yield LedgerTransaction(db)


@pytest.fixture
def laptop(cluster):
    return cluster.add("laptop", in_turn(RIGHT))
