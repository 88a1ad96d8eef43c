import asyncio
import os
from unittest.mock import patch

import pytest

from tests.conftest import NOTHING_LISTENS, need_program, need_sandbox


@pytest.fixture(scope="session")
def git_and_sandbox():
    need_program("git")
    with patch.dict(os.environ, DOCKER_HOST=f"tcp://{NOTHING_LISTENS}"):
        asyncio.run(need_sandbox())


@pytest.fixture
def effort():
    return None
