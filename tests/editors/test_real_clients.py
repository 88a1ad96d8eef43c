"""Real aider and real Codex CLI, through a two-node mesh. scripts/real_editors.py runs the other clients too."""

import pytest

from scripts import real_editors
from tests.conftest import lacking, need_lan, need_program
from tests.real_parts import real_part
from tests.rig import clients


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "check"),
    [("aider", real_editors.edit_a_file), ("codex", real_editors.edit_a_file), ("codex", real_editors.call_our_tools)],
)
def test_a_real_client_works_with_the_node(name, check, tmp_path):
    real_part("aider and Codex")
    need_lan()
    need_program("git")
    try:
        clients.installed(name)
    except clients.InstallError as error:
        lacking(str(error))
    check(name, tmp_path)
