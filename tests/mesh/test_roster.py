from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.mesh.membership.identity import create_identity
from edgecoder.mesh.membership.roster import Roster
from edgecoder.mesh.transport.wire import Refusal


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return [create_identity(tmp_path_factory.mktemp("node")) for _ in range(6)]


def chain(keys):
    """The first founds the mesh, and each admits the next."""
    roster = Roster.found(keys[0], "0")
    for number, (by, newcomer) in enumerate(pairwise(keys), 1):
        roster = roster.admit(by, newcomer.certificate, str(number))
    return roster


def names(roster):
    return "".join(sorted(member.name for member in roster.members.values()))


NODE = st.integers(0, 5)
# Anyone signs anything, member or not: (is it a revocation, by whom, of whom, who stays).
ACTS = st.lists(st.tuples(st.booleans(), NODE, NODE, st.sets(NODE)), max_size=14)


def records_of(acts, keys):
    roster = Roster.found(keys[0], "0")
    for revokes, by, of, keep in acts:
        if revokes:
            roster = roster.revoke(keys[by], keys[of].id, [keys[kept].id for kept in keep])
        else:
            roster = roster.admit(keys[by], keys[of].certificate, str(of))
    return roster.mesh, sorted(roster.records)


@given(ACTS, st.randoms(use_true_random=False))
def test_any_order_gives_the_same_members(keys, acts, random):
    mesh, records = records_of(acts, keys)
    whole, arriving = Roster(mesh).merge(records), Roster(mesh)
    for signed in random.sample(records * 2, 2 * len(records)):
        arriving = arriving.merge([signed])
    assert (arriving.members, arriving.digest) == (whole.members, whole.digest)


@given(ACTS, st.randoms(use_true_random=False))
def test_a_revoked_key_never_returns(keys, acts, random):
    mesh, records = records_of(acts, keys)
    roster, ever_revoked = Roster(mesh), set()
    for signed in random.sample(records, len(records)):
        roster = roster.merge([signed])
        ever_revoked |= roster.revoked.keys()
        assert not ever_revoked & roster.members.keys()


def test_a_revocation_names_who_stays(keys):
    roster = chain(keys[:4])
    assert names(roster.revoke(keys[0], keys[1].id, [keys[2].id])) == "023"
    assert names(roster.revoke(keys[0], keys[1].id, [])) == "0"
    assert names(roster.revoke(keys[3], keys[0].id, [keys[1].id])) == "123"


def test_a_revoked_key_cannot_admit_and_a_stranger_can_do_nothing(keys):
    roster = chain(keys[:2]).revoke(keys[0], keys[1].id, [])
    puppet = roster.admit(keys[1], keys[2].certificate, "2").revoke(keys[1], keys[1].id, [keys[2].id])
    stranger = puppet.admit(keys[5], keys[5].certificate, "5").revoke(keys[5], keys[0].id, [])
    assert names(stranger) == "0"
    assert roster.admissions_of_members(stranger.records) == []


def test_a_stranger_can_show_admissions_but_not_revocations(keys):
    known, later = chain(keys[:2]), chain(keys[:4]).revoke(keys[1], keys[0].id, [keys[1].id])
    assert names(known.merge(known.admissions_of_members(later.records))) == "0123"


def test_forged_and_foreign_records_are_refused(keys):
    roster = Roster.found(keys[0], "0")
    (signed,) = roster.admit(keys[0], keys[1].certificate, "alice").records - roster.records
    for records in ([signed.replace(b"alice", b"carol")], Roster.found(keys[1], "1").records):
        with pytest.raises(Refusal):
            roster.merge(records)
