"""Real aider and real Codex CLI, through a two-node mesh. scripts/real_editors.py runs the other clients too."""

import pytest

from scripts import real_editors
from tests.conftest import lacking, need_lan, need_program
from tests.real_parts import real_part
from tests.rig import clients


@pytest.mark.long
@pytest.mark.parametrize("name", ["aider", "codex"])
def test_a_real_client_edits_a_file(name, tmp_path):
    real_part("aider and Codex")
    need_lan()
    need_program("git")
    try:
        clients.installed(name)
    except clients.InstallError as error:
        lacking(str(error))
    real_editors.edit_a_file(name, tmp_path)
