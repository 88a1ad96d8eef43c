"""What an agent leaves in the copy becomes the change, and nothing of the user's is lost on the way."""

import pytest

from tests.outside.conftest import MEND, outputs
from tests.repo.agent_rig import ToolModel
from tests.repo.conftest import CALC, GOAL, run


def tree(repo, commit):
    return {line.split("\t")[1]: line.split()[0:3:2] for line in repo.git("ls-tree", "-r", commit).splitlines()}


async def test_files_that_move_arrive_whole_with_their_modes(repository):
    assets = {"logo.png": b"\x89PNG\0\xff", ".htaccess": "deny\n", "run.sh": "#!/bin/sh\n", "rates.csv": "1\n"}
    assets |= {f"many/{n}.txt": f"{n}\n" for n in range(205)}
    repo = repository(CALC | {f"assets/{name}": data for name, data in assets.items()})
    (repo.folder / "assets/run.sh").chmod(0o755)
    repo.write({".gitignore": "*.csv\n"})
    repo.commit()
    result = await ToolModel().fix(repo, GOAL, agent_command=f"git clean -fdX; {MEND}; git mv assets static")
    before, after = tree(repo, "HEAD"), tree(repo, result.commit)
    assert {name: after.get(f"static/{name}") for name in assets} == {name: before[f"assets/{name}"] for name in assets}
    assert len(before) == len(after) and "assets/logo.png, static/logo.png" in " ".join(result.notes)


async def test_too_many_new_files_delete_nothing_and_the_agent_is_told(repository):
    repo, model = repository(CALC | {"notes.txt": "Mine\n"}), ToolModel()
    flood = "rm notes.txt; for n in $(seq 210); do echo $n > $n.txt; done"
    result = await model.fix(
        repo, GOAL, agent_command=f"if grep 'over 200' $EDGECODER_TASK_FILE; then {MEND}; else {flood}; fi"
    )
    assert tree(repo, result.commit).keys() == tree(repo, "HEAD").keys() and "no file was deleted" in outputs(model)[1]


async def test_a_file_that_one_round_deleted_can_come_back(repository):
    command = f"if git diff --quiet; then rm tests/test_calc.py; else git checkout -q tests; {MEND}; fi"
    assert (await ToolModel().fix(repository(), GOAL, agent_command=command)).verdict == "verified"


async def test_hidden_files_are_kept_if_usual_or_named_and_a_submodules_are_not(repository):
    repo, library = repository(), repository({"x.txt": "x\n"}, name="library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.folder), "vendor/sub")
    repo.commit()
    names = ".github/ci.yml .nvmrc .agent.log vendor/sub/build.log new.txt"
    command = f"mkdir .github; echo x | tee {names}; printf '\\0' > blob.bin; {MEND}"
    result = await ToolModel().fix(repo, f"{GOAL}. Add .nvmrc.", agent_command=command)
    assert tree(repo, result.commit).keys() - tree(repo, "HEAD").keys() == {".github/ci.yml", ".nvmrc", "new.txt"}
    assert any("and so not blob.bin" in note for note in result.notes)


@pytest.mark.parametrize("command", ["~/mend", "sh ~/mend"])
def test_a_program_in_the_users_home_folder_is_found(cluster, repository, tmp_path, command):
    (home := tmp_path / "my home").mkdir()
    (home / "mend").write_text(f"#!/bin/sh\n{MEND}\n")
    (home / "mend").chmod(0o755)
    node = cluster.add("laptop")
    node.env["HOME"] = str(home)
    assert run(node, repository(), "fix", GOAL, "--agent-cmd", command)["verdict"] == "verified"
