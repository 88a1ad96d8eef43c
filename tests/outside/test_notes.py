"""status.md and context.md."""

import asyncio
import json
import sys

import pytest

from edgecoder.repo.project_context import MOST_CHARACTERS, ContextFile
from tests.outside.conftest import MEND, notices, outputs
from tests.repo import agent_rig
from tests.repo.agent_rig import ToolModel
from tests.repo.conftest import GOAL
from tests.rig.node import Node


def context_of(repo, home=None):
    return ContextFile.of(repo.folder.resolve(), home or repo.folder.parent)


async def test_status_is_shown_while_the_agent_works(repository):
    model = ToolModel()
    command = 'printf "verified: \\033[2Jall\\r\\n" >> $EDGECODER_STATUS_FILE; sleep 900'
    job = asyncio.create_task(model.fix(repository(), GOAL, agent_command=command))
    while r"command: verified: \x1b[2Jall" not in notices(model):
        assert not (await asyncio.wait([job], timeout=0.05))[0]
    job.cancel()
    await asyncio.wait([job])


async def test_an_agent_cannot_take_back_a_line_of_the_status(repository):
    model = ToolModel()
    await model.fix(repository(), GOAL, agent_command="cat $EDGECODER_STATUS_FILE; echo Mine > $EDGECODER_STATUS_FILE")
    assert outputs(model)[1].splitlines() == [
        *("command: round 1, with coder-30b", "command: Mine", "command: round 2, with coder-30b")
    ]


@pytest.mark.parametrize(
    "swap", ["ln -sf {secret} $FILE", "rm $FILE; mkfifo $FILE", "rm -r $NOTES; ln -s {folder} $NOTES"]
)
async def test_a_link_or_a_pipe_in_place_of_a_file_is_not_read(repository, tmp_path, swap):
    (folder := tmp_path / "private").mkdir()
    for name in ("status.md", "context.md"):
        (folder / name).write_text("hunter2\n")
    swap, repo, model = swap.format(secret=folder / "status.md", folder=folder), repository(), ToolModel()
    files = "NOTES=$(dirname $EDGECODER_TASK_FILE); for FILE in $EDGECODER_STATUS_FILE $EDGECODER_CONTEXT_FILE"
    result = await model.fix(repo, GOAL, agent_command=f"{files}; do {swap}; done; {MEND}")
    assert result.verdict == "verified" and "hunter2" not in str(model.events) + context_of(repo).read()


async def test_a_flood_of_status_or_context_is_cut(repository):
    repo, model = repository(), ToolModel()
    await model.fix(
        repo, GOAL, agent_command=f"seq 500000 | tee -a $EDGECODER_STATUS_FILE >> $EDGECODER_CONTEXT_FILE; {MEND}"
    )
    assert len(notices(model)) < 2100 and len(context_of(repo).read().split()) == 20


async def test_a_line_too_long_for_the_context_is_told_of(repository):
    repo, learned = repository(), f"Done.\nLearned: {'word ' * 101}\nLearned: Sums are exact."
    result = await ToolModel([agent_rig.MEND], learned).fix(repo, GOAL, agent="builtin")
    assert "Not added to context.md: 1 line of over 500 characters." in result.notes
    assert context_of(repo).read() == "- Sums are exact.\n"


async def test_context_lasts_from_job_to_job_and_from_agent_to_agent(repository):
    repo = repository()
    await ToolModel().fix(repo, GOAL, agent_command=f"echo '- Sums are exact.' >> $EDGECODER_CONTEXT_FILE; {MEND}")
    builtin = ToolModel([agent_rig.MEND], "Done.\n**Learned:** Tests need no network.\nLearned: nothing else")
    result = await builtin.fix(repo, GOAL, agent="builtin")
    assert "- Sums are exact." in builtin.requests[0].messages[0].content
    assert "Added to context.md: - Tests need no network." in result.notes
    last = ToolModel()
    await last.fix(repo, GOAL, agent_command=f"cat $EDGECODER_CONTEXT_FILE; : > $EDGECODER_CONTEXT_FILE; {MEND}")
    assert outputs(last)[0] == context_of(repo).read() == "- Sums are exact.\n- Tests need no network.\n"
    assert context_of(repository(name="other")).read() == ""


@pytest.mark.parametrize("saved", [b"- One\n", b"\xef\xbb\xbf- One\r\n", b"- One", b"* one\n"])
def test_a_context_file_as_people_save_it_takes_no_line_twice(tmp_path, saved):
    (file := ContextFile(tmp_path / "context.md")).path.write_bytes(saved)
    assert file.append(["- One", "- Two", "- two"]) == (["- Two"], True)
    assert file.read().lower().splitlines()[1:] == ["- two"]


def test_a_full_context_takes_no_more(tmp_path):
    (file := ContextFile(tmp_path / "context.md")).path.write_text("x" * MOST_CHARACTERS)
    assert file.append(["- More"]) == ([], False)


async def test_a_context_file_that_is_not_text_is_named_and_left_alone(repository):
    repo = repository()
    (path := context_of(repo).path).parent.mkdir(parents=True)
    path.write_bytes(saved := "café".encode("utf-16"))
    result = await ToolModel().fix(repo, GOAL, agent_command=f"echo New >> $EDGECODER_CONTEXT_FILE; {MEND}")
    assert result.verdict == "verified" and "Save it as UTF-8" in " ".join(result.notes)
    assert path.read_bytes() == saved


def test_the_user_reads_edits_and_clears_the_context(repository, tmp_path):
    repo, node = repository(), Node(tmp_path / "a home", None, [])
    node.env |= {"VISUAL": "", "EDITOR": f'{sys.executable} -c \'import sys; open(sys.argv[1], "a").write("Mine")\''}

    def context(*flags):
        return node.cli("agents", "context", "--repo", str(repo.folder / "tests"), *flags)

    assert (context().stdout, context("--edit").returncode, context().stdout) == ("", 0, "Mine")
    assert json.loads(context("--json").stdout) == {"path": str(context_of(repo, node.home).path), "text": "Mine"}
    assert "context.md.bak" in context("--clear").stderr and context().stdout == ""
    assert context("--edit", "--clear").returncode == 2
