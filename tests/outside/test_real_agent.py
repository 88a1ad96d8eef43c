import re
from pathlib import Path
from typing import get_args

import pytest

from edgecoder.core.agents import OutsideAgentName
from edgecoder.repo.strategies.outside.catalog import recipes
from scripts.real_agents import mend_a_bug, scripted_peer
from tests.real_parts import real_part
from tests.rig import clients

ROOT = Path(__file__).parents[2]


@pytest.mark.long
def test_real_aider_mends_a_bug_through_a_peer(lan_cluster):
    real_part("real agents")
    assert mend_a_bug("aider", lan_cluster, scripted_peer(lan_cluster, "aider")).startswith("verified")


@pytest.mark.parametrize("name", get_args(OutsideAgentName))
def test_the_table_the_image_the_manual_and_the_rig_name_one_version(name):
    package, tested = clients.package_of(name), recipes()[name].tested
    assert package.endswith(tested) and package in (ROOT / "docker/agents.Dockerfile").read_text()
    row = re.search(rf"^\| `{name}` \|.*", (ROOT / "docs/outside-agents.md").read_text(), re.M)[0]
    assert tested in row and f"{recipes()[name].prompt_tokens + 1500:,}" in row
