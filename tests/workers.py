"""A pytest plugin that fits the run to its workers: how many there are, and what they start with."""

import gc
import os

import psutil
import pytest

_MOST = 12


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """None for one file, which is over before they would start. Else more than the cores, since tests also wait."""
    files = {argument.partition("::")[0] for argument in config.args}
    if len(files) == 1 and files.pop().endswith(".py"):
        return 0
    cores = len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1
    return min(_MOST, cores + 1)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Each worker is dealt a run of the list. The long tests go near the starts, so that none is left for last."""
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    if workers > 1:
        long = [item for item in items if item.get_closest_marker("long")]
        share = len(items) // workers
        items[:] = [item for item in items if not item.get_closest_marker("long")]
        for worker in range(workers):
            start = worker * (share + 1)
            items[start:start] = long[worker::workers]


def pytest_collection_finish():
    gc.freeze()  # or each collection in a test would walk through all that has been imported
    gc.set_threshold(50_000)
