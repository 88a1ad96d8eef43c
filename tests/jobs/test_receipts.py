import json

import pytest

from edgecoder.core.errors import InputError
from edgecoder.jobs.receipts import Forged, read_receipt
from tests.rig.node import FALSE_CLAIMS
from tests.rig.scripted import in_turn
from tests.solver.test_cascade import RIGHT, TEST, wrong


def receipt_from(node, text="Write add(a, b)"):
    id = json.loads(node.cli("solve", text, "--test", TEST, "--json").stdout)["id"]
    return node.cli("jobs", "receipt", id)


def verified(node, text):
    ran = node.cli("verify", "-", "--json", stdin=text)
    return ran.returncode, json.loads(ran.stdout)


def test_another_machine_says_who_signed_and_runs_the_checks(cluster):
    laptop, member, stranger = cluster.add("laptop", in_turn(RIGHT)), cluster.add("member"), cluster.add("stranger")
    cluster.form(member, laptop)
    made = receipt_from(laptop, 'Write add(a, b), é, with password = "Zq8vLm2pXw7r"')
    assert "with 1 secret" in made.stderr
    resaved = "\ufeff" + json.dumps(json.loads(made.stdout), indent=4, sort_keys=True, ensure_ascii=False)
    for node, standing in ((laptop, "self"), (member, "member"), (stranger, "unknown")):
        status, found = verified(node, resaved.replace("\n", "\r\n"))
        assert (status, found["verdict"], found["signer"]["standing"]) == (0, "verified", standing)
    member.call("revoke", text="laptop")
    assert "Signed by laptop" in (text := member.cli("verify", "-", stdin=made.stdout).stdout) and "no longer" in text


def test_a_signed_lie_is_caught_by_the_run(cluster):
    liar, other = cluster.add("liar", wrong()), cluster.add("other")
    liar.patch = FALSE_CLAIMS
    status, found = verified(other, receipt_from(liar).stdout)
    assert (status, found["claimed"]["verdict"], found["verdict"], found["agrees"]) == (1, "verified", "failed", False)


def changes(value):
    """The value with each of its leaves changed in turn."""
    if isinstance(value, dict):
        return [value | {key: new} for key, item in value.items() for new in changes(item)] + [value | {"more": 1}]
    if isinstance(value, list):
        return [value[1:] if value else ["more"]]
    return [value - 1] if isinstance(value, int) else [value + "A", value[1:]]


def test_any_change_is_detected(cluster):
    laptop = cluster.add("laptop", in_turn(RIGHT))
    text = receipt_from(laptop).stdout
    changed = changes(json.loads(text))
    assert read_receipt(text).solved_by.node == "laptop" and len(changed) > 30
    for each in changed:
        with pytest.raises(Forged):
            read_receipt(json.dumps(each))
    ran = laptop.cli("verify", "-", stdin=text.replace("a + b", "a+b"))
    assert ran.returncode == 1 and "has been changed" in ran.stderr
    for bad in ("", "[]", "{}", "[" * 100_000, text[:-9], text.replace("{", '{"code": "evil",', 1), '{"format": 2}'):
        with pytest.raises(InputError, match=r"not a receipt|newer"):
            read_receipt(bad)
