from dataclasses import replace

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.core import codec
from edgecoder.core.task import Task
from edgecoder.mesh.membership.identity import create_identity
from edgecoder.mesh.membership.roster import Roster
from edgecoder.mesh.transport.envelope import SUBTASK_LABEL, Inbox, open_outcome, request_hash, seal
from edgecoder.mesh.transport.messages import Application, Frame, Heartbeat, Outcome, Subtask
from edgecoder.mesh.transport.wire import Refusal, unpack
from edgecoder.models.pool import Assignment


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    identity = create_identity(tmp_path_factory.mktemp("node"))
    return identity, Roster.found(identity, "sender").members[identity.id]


def subtask_for(inbox, identity):
    return Subtask(1, "mesh", identity.id, "worker", inbox.epoch, b"id", 60, "solve", "m", Assignment(Task("Add"), 3))


def refusal(action, *arguments):
    with pytest.raises(Refusal) as raised:
        action(*arguments)
    return raised.value.reason


def test_a_subtask_is_accepted_once_and_not_after_a_restart(sender):
    identity, member = sender
    inbox = Inbox("mesh", "worker")
    sealed = seal(identity, subtask := subtask_for(inbox, identity))
    assert inbox.open(sealed, member) == subtask
    assert refusal(inbox.open, sealed, member) == "replayed"
    assert refusal(Inbox("mesh", "worker").open, sealed, member) == "stale"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"mesh": "x"}, "forged"),
        ({"recipient": "x"}, "forged"),
        ({"sender": "x"}, "forged"),
        ({"protocol": 9}, "version"),
    ],
)
def test_a_subtask_for_someone_else_is_refused(sender, change, reason):
    identity, member = sender
    inbox = Inbox("mesh", "worker")
    assert refusal(inbox.open, seal(identity, replace(subtask_for(inbox, identity), **change)), member) == reason


def test_any_changed_byte_is_refused(sender):
    identity, member = sender
    inbox = Inbox("mesh", "worker")
    sealed = seal(identity, subtask_for(inbox, identity))
    changed = [sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :] for at in range(len(sealed))]
    assert {refusal(inbox.open, each, member) for each in changed} == {"forged"}


def test_an_outcome_is_bound_to_its_request_and_its_kind(sender):
    identity, member = sender
    sealed = seal(identity, Outcome(request_hash(b"request")))
    assert open_outcome(sealed, member, b"request").error is None
    assert refusal(open_outcome, sealed, member, b"another") == "forged"
    assert refusal(Inbox("mesh", "worker").open, sealed, member) == "forged"


@given(
    st.binary(max_size=300)
    | st.sampled_from([b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff", b"\x81\x90\x01", bytes(4_000_001)])
)
def test_arbitrary_bytes_get_a_refusal(sender, data):
    identity, member = sender
    for sealed in (data, identity.sign(SUBTASK_LABEL, data)):
        assert refusal(Inbox("mesh", "worker").open, sealed, member)
    for shape in (Heartbeat, Application, Outcome):
        assert refusal(unpack, shape, data)
    assert refusal(Roster("mesh").merge, [data])


PLAIN = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats()
    | st.text(max_size=5)
    | st.binary(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@given(st.data(), PLAIN)
def test_a_signed_subtask_with_any_field_spoilt_never_crashes(sender, data, junk):
    identity, member = sender
    inbox = Inbox("mesh", "worker")
    plain = codec.dump(subtask_for(inbox, identity))
    part = data.draw(st.sampled_from([plain, plain["assignment"], plain["assignment"]["task"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = junk
    try:
        assert isinstance(inbox.open(identity.sign(SUBTASK_LABEL, msgpack.packb(plain)), member), Subtask)
    except Refusal as refused:
        assert str(refused)


def test_fields_from_a_newer_node_are_ignored():
    assert unpack(Frame, msgpack.packb({"text": "hi", "colour": "red"})) == Frame(text="hi")
