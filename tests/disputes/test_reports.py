"""What the commands, a receipt, an editor and the charts say of the agreement."""

import json
import re
import shlex
import subprocess
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from edgecoder.api.checked_answer import as_markdown
from edgecoder.cli.disputes import dispute_lines, shell_word
from edgecoder.core.task import Agreement, CheckCount, Dispute, Result, Usage, Verdict
from edgecoder.jobs.figures import alerts, figures
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.receipts import Forged, read_receipt
from tests.disputes.conftest import CHECK, DISPUTED, SIGNED, TASK, other_than, result_of
from tests.rig.scripted import fenced, in_turn

ODD = Dispute(
    'f("a  b\x1b[2J\n[9] `x` ![i](y)")',
    ["'<b>`` $(false)'", "raises ValueError\u202e"],
    ['assert f("a  b") == "<b>``"', 'try:\n    f("""\n```\n![i](y)""")\nexcept ValueError:\n    pass'],
)


def commands_in(text):
    return [line.strip() for line in text.splitlines() if line.strip().startswith("edgecoder solve --continue")]


def test_a_script_gets_the_code_and_a_command_for_each_outcome(laptop):
    ran = laptop.cli(*DISPUTED)
    assert ran.returncode == 0 and "pass the checks, but differ on other inputs" in ran.stderr
    commands = commands_in(ran.stderr)
    answers = [laptop.cli(*shlex.split(command)[1:]).stdout for command in commands]
    assert answers == [ran.stdout, other_than(ran.stdout)]
    id = commands[0].split()[3]
    assert commands_in(laptop.cli("jobs", "wait", id).stderr) == commands
    assert commands_in(laptop.cli("jobs", "show", id).stdout)[:2] == commands


def test_one_plain_line_follows_the_verdict(cluster):
    laptop = cluster.add("laptop", in_turn(fenced(SIGNED)), in_turn(fenced("def size(n):\n    return n + 0\n")))
    agreed = laptop.cli(*DISPUTED).stderr.splitlines()[-1]
    assert re.fullmatch(r"\d+ answers from 2 models agree on \d+ inputs beyond the checks\.", agreed)
    alone = laptop.cli("solve", TASK, "--test", CHECK, "--effort", "quick").stderr
    assert alone.endswith("There is no second opinion on this answer.\n")
    assert (
        "second opinion" not in laptop.cli("solve", TASK, "--test", "assert size(1) == 7", "--effort", "quick").stderr
    )


def test_a_batch_names_its_disputed_tasks(laptop):
    ran = laptop.cli("batch", "-", "--effort", "thorough", stdin=json.dumps({"task": TASK, "tests": [CHECK]}))
    id = json.loads(ran.stdout)["id"]
    waited = laptop.cli("jobs", "wait", result_of(laptop, "jobs", "show", id)["parent"])
    for each in (ran, waited):
        assert each.returncode == 0
        assert each.stderr.endswith(f"edgecoder jobs show {id[:12]}\n1 verified (1 disputed)\n")


@given(
    st.lists(st.text(st.sampled_from("'\"\\$`!\n\r\t\x1b\u202e é;(a1") | st.characters(min_codepoint=1, codec="utf-8")))
)
def test_a_shell_reads_a_quoted_check_back_exactly(texts):
    words = " ".join(map(shell_word, ["first", *texts]))
    assert words.isprintable()
    echoed = subprocess.run(["bash", "-c", f"printf '%s\\0' {words}"], capture_output=True, check=True).stdout
    assert echoed.decode().split("\0")[1:-1] == texts


def test_generated_text_cannot_drive_the_terminal_or_add_a_line():
    lines = dispute_lines("0" * 32, ODD)
    assert len(lines) == 5 and all(map(str.isprintable, lines)) and '"a  b' in lines[0]


def test_generated_text_stays_code_in_markdown():
    agreement = Agreement("disputed", 2, 2, 9, [ODD])
    facts = (Verdict.VERIFIED, "python", SIGNED, None, CheckCount(1, 1), None, False, None, [], Usage())
    blocks = MarkdownIt().parse(as_markdown(Result("0" * 32, *facts, agreement=agreement), "laptop"))
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert {ODD.outcomes[0], ODD.checks[0]} <= {token.content for token in inline if token.type == "code_inline"}
    assert [block.content for block in blocks if block.type == "fence"] == [SIGNED, f"{ODD.checks[1]}\n"]


def test_an_editor_is_told_of_the_dispute(cluster):
    models = in_turn(fenced(SIGNED)), in_turn(fenced(other_than(SIGNED)))
    laptop = cluster.add("laptop", *models, solve={"effort": "thorough"}).start()
    reply = json.load(laptop.chat("edgecoder-verified", f"{TASK}\n\n{CHECK}"))
    text, dispute = reply["choices"][0]["message"]["content"], reply["edgecoder"]["agreement"]["disputes"][0]
    assert "pass the checks, but differ on other inputs" in text
    assert all(f"`{part}`" in text for part in (dispute["call"], *dispute["outcomes"], *dispute["checks"]))


def test_a_receipt_signs_the_agreement(laptop):
    result = result_of(laptop, *DISPUTED)
    text = laptop.cli("jobs", "receipt", result["id"]).stdout
    assert json.loads(text)["agreement"] == result["agreement"]
    ran = laptop.cli("verify", "-", stdin=text)
    assert ran.returncode == 0 and "On the signer's word alone: " in ran.stdout
    assert result["agreement"]["disputes"][0]["call"] in ran.stdout
    assert json.loads(laptop.cli("verify", "-", "--json", stdin=text).stdout)["claimed"]["agreement"]["answers"] > 1
    with pytest.raises(Forged):
        read_receipt(text.replace('"disputed"', '"agreed"'))


def test_the_charts_count_a_task_once_and_tell_a_second_opinion_from_a_failure(laptop):
    first = result_of(laptop.start(), *DISPUTED)
    result_of(laptop, "solve", "--continue", first["id"], "--test", first["agreement"]["disputes"][0]["checks"][1])
    with reading(laptop.home) as tx:
        totals = figures(tx, "hour")[0]["totals"]
    assert [totals[name] for name in ("solves", "solved", "escalated", "second_opinions")] == [1, 1, 1, 1]
    counted = re.findall(r"^edgecoder_escalations_total(.*)", laptop.request("/metrics").read().decode(), re.M)
    assert counted == ['{reason="second_opinion"} 1.0']


@pytest.mark.parametrize(("second_opinions", "kinds"), [(0, ["escalation_rising"]), (10, [])])
def test_second_opinions_raise_no_alert(second_opinions, kinds):
    day = {500: Counter(solves=10), 1000: Counter(solves=10, escalated=10, second_opinions=second_opinions)}
    assert [alert["kind"] for alert in alerts(day, 1000)] == kinds
