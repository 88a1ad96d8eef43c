"""Groups the answers that behave alike, and lets the largest group win. This module does no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from edgecoder.core.task import Agreement, Dispute, Source
from edgecoder.solver.behaviour import Behaviour, Facet, equality_for, is_same
from edgecoder.solver.verifier import encodable

_MOST_DISPUTES = 3
_LONGEST_SHOWN = 200


@dataclass(frozen=True)
class PassingAnswer:
    """Code that passed the checks on this node. The same code counts once for each time that a model wrote it."""

    code: str
    source: Source


@dataclass(frozen=True)
class Inputs:
    checked: tuple[str, ...] = ()  # calls that the checks make
    beyond: tuple[str, ...] = ()  # shortest first


@dataclass(frozen=True)
class Vote:
    winner: PassingAnswer | None = None
    agreement: Agreement = field(default_factory=Agreement)
    can_compare: bool = False  # a further answer could be compared with these
    lead: int = 0  # how many more answers the winner's group has than the next


@dataclass(frozen=True)
class _Voter:
    answer: PassingAnswer
    outcomes: Mapping[str, Any]
    facets: Mapping[str, Facet]

    def is_like(self, other: "_Voter") -> bool:
        return all(
            is_same(tree, other.outcomes[call]) for call, tree in self.outcomes.items() if call in other.outcomes
        )


def count_votes(
    answers: Sequence[PassingAnswer], behaviours: Mapping[str, Behaviour] | None = None, inputs: Inputs | None = None
) -> Vote:
    if not answers:
        return Vote()
    inputs = inputs or Inputs()
    voters = _voters(answers, behaviours or {}, inputs)
    if len(voters) < 2:
        # An answer that hangs or is random goes last.
        winner = max([voter.answer for voter in voters] or answers, key=_is_coordinators)
        agreement = Agreement("alone", len(answers), _models(answers))
        return Vote(winner, agreement, can_compare=bool(inputs.beyond) and (len(answers) == 1 or bool(voters)))
    groups: list[list[_Voter]] = []
    for voter in voters:
        if group := next((group for group in groups if all(map(voter.is_like, group))), None):
            group.append(voter)
        else:
            groups.append([voter])
    for group in groups:
        group.sort(key=lambda voter: (len(voter.outcomes), _is_coordinators(voter.answer)), reverse=True)
    groups.sort(key=_strength, reverse=True)
    compared = [voter.answer for voter in voters]
    tried = sum(sum(call in voter.outcomes for voter in voters) > 1 for call in inputs.beyond)
    disputes = _disputes([voter for group in groups for voter in group], inputs)
    return Vote(
        groups[0][0].answer,
        Agreement("disputed" if groups[1:] else "agreed", len(compared), _models(compared), tried, disputes),
        can_compare=True,
        lead=len(groups[0]) - max(map(len, groups[1:]), default=0),
    )


def _is_coordinators(answer: PassingAnswer) -> bool:
    return answer.source.tier == "coordinator"


def _models(answers: Sequence[PassingAnswer]) -> int:
    return len({answer.source.model for answer in answers})


def _strength(group: Sequence[_Voter]) -> tuple[int, int, int]:
    """Between groups of one size, the larger model's word counts for more, and then raising less often."""
    raised = sum(facet.is_raised for facet in group[0].facets.values())
    return len(group), sum(_is_coordinators(voter.answer) for voter in group), -raised


def _voters(answers: Sequence[PassingAnswer], behaviours: Mapping[str, Behaviour], inputs: Inputs) -> list[_Voter]:
    """An answer has a vote only if it gave an outcome for more than half the inputs, and not always an exception."""
    seen = {answer.code: behaviours[answer.code] for answer in answers if behaviours.get(answer.code)}
    outcomes: dict[str, dict[str, Any]] = {code: {} for code in seen}
    facets: dict[str, dict[str, Facet]] = {code: {} for code in seen}
    comparable = 0
    for function in {_function(call) for call in inputs.checked}:
        equality = equality_for(list(seen.values()), [call for call in inputs.checked if _function(call) == function])
        if equality is None:
            continue
        calls = [call for call in inputs.beyond if _function(call) == function]
        comparable += len(calls)
        for code, behaviour in seen.items():
            own = {call: behaviour[call] for call in calls if call in behaviour}
            outcomes[code] |= equality.outcomes(own)
            facets[code] |= equality.facets(own)
    return [
        _Voter(answer, outcomes[answer.code], facets[answer.code])
        for answer in answers
        if 2 * len(outcomes.get(answer.code, ())) > comparable
        and not all(facet.is_raised for facet in facets[answer.code].values())
    ]


def _function(call: str) -> str:
    return call.partition("(")[0]


def _disputes(voters: Sequence[_Voter], inputs: Inputs) -> list[Dispute]:
    """Give the shortest input for each way in which the answers split. `voters` has the winner first."""
    found: dict[tuple[int, ...], Dispute] = {}
    for call in (call for call in inputs.beyond if call in voters[0].outcomes):
        sides: list[_Voter] = []
        split = []
        for voter in (voter for voter in voters if call in voter.outcomes):
            alike = [is_same(side.outcomes[call], voter.outcomes[call]) for side in sides]
            split.append([*alike, True].index(True))
            if not any(alike):
                sides.append(voter)
        if len(sides) > 1:
            facets = [side.facets[call] for side in sides]
            outcomes, checks = [_short(facet.shown) for facet in facets], [encodable(facet.check) for facet in facets]
            has_exception = any(facet.is_raised for facet in facets)
            found.setdefault((has_exception, *split), Dispute(encodable(call), outcomes, checks))
    # Two values show a wrong answer, where an exception may show only an input that the task does not mean.
    return [found[kind] for kind in sorted(list(found)[:_MOST_DISPUTES], key=lambda kind: kind[0])]


def _short(text: str) -> str:
    return encodable(text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 3]}...")
