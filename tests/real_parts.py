"""A pytest plugin for `--all`. Without it, a test of a real part is left out, and the summary says so.

PYTEST_DONT_REWRITE, since conftest.py imports it first.
"""

import os
from collections import Counter

import pytest

_LEFT_OUT = "left out"
_REASON = "only --all tests with "


def runs_all():
    return bool(os.environ.get("EDGECODER_TEST_ALL"))


def real_part(name):
    """Call it before anything is downloaded, installed or started."""
    if not runs_all():
        pytest.skip(_REASON + name)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="test with the real parts too, and fail if one is missing")


def pytest_configure(config):
    if config.getoption("--all"):
        os.environ["EDGECODER_TEST_ALL"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("long"):
        real_part("long runs")


def _part_of(report):
    if report.skipped and isinstance(report.longrepr, tuple):
        return report.longrepr[2].partition(_REASON)[2]
    return ""


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report):
    return (_LEFT_OUT, "-", "LEFT OUT") if _part_of(report) else None


def pytest_terminal_summary(terminalreporter):
    if parts := Counter(map(_part_of, terminalreporter.stats.get(_LEFT_OUT, []))):
        listed = ", ".join(f"{name} ({count})" for name, count in sorted(parts.items()))
        terminalreporter.write_line(f"Left out, the tests with: {listed}. `scripts/test --all` runs them.")
