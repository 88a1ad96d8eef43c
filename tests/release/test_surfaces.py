"""A program written against the release keeps working. When one of these fails, mend the code, not the record."""

import pytest

from tests.release.facts import broken
from tests.release.surfaces import SURFACES, observe


@pytest.mark.parametrize("surface", SURFACES)
def test_all_that_the_release_offered_is_still_offered(surface, tmp_path, git_and_sandbox):
    lost = broken(surface, observe(surface, tmp_path))
    assert not lost, "\n".join(lost)
