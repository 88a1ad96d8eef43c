import asyncio
from contextlib import aclosing

import pytest

from edgecoder.core.pacing import Timeouts


@pytest.mark.parametrize("earlier", [None, 0.01, 3600])
async def test_a_wait_ends_at_its_own_limit_whatever_came_before(earlier):
    async with aclosing(Timeouts()) as timeouts:
        assert await timeouts.within(earlier, asyncio.sleep(0, "done")) == "done"
        with pytest.raises(TimeoutError):
            await timeouts.within(0.03, asyncio.Event().wait())


@pytest.mark.parametrize("later", [None, 3600])
async def test_an_earlier_limit_ends_neither_a_later_wait_nor_the_time_between(later):
    async with aclosing(Timeouts()) as timeouts:
        await timeouts.within(0.05, asyncio.sleep(0))
        assert await timeouts.within(later, asyncio.sleep(0.1, "done")) == "done"
        await timeouts.within(0.05, asyncio.sleep(0))
        assert await asyncio.sleep(0.1, "done") == "done"
