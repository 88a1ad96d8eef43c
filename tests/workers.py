"""A pytest plugin that says how many workers `-n auto` means."""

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
