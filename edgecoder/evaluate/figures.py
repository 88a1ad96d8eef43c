"""From scored trials to figures. Every way is counted over the same tasks."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from edgecoder.core.task import Tokens, Usage
from edgecoder.evaluate.results import Scored
from edgecoder.evaluate.ways import Way

_Z = statistics.NormalDist().inv_cdf(0.975)


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% score interval."""
    middle = successes + _Z**2 / 2
    reach = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    low, high = ((middle + sign * reach) / (trials + _Z**2) for sign in (-1, 1))
    return low if successes else 0.0, high if successes < trials else 1.0


@dataclass(frozen=True)
class WayFigures:
    tasks: int
    right: int
    interval: tuple[float, float]
    verified: int
    wrong_among_verified: int
    exited_0: int
    wrong_among_exited_0: int
    on_edge: int  # with no call on a coordinator
    local: int  # with no generation by a peer
    tokens: Usage
    mean_seconds: float
    median_seconds: float
    replayed_share_of_time: float
    generations: int
    replayed: int
    cut_off: int
    coordinator_calls: int
    agreed: int
    wrong_among_agreed: int
    disputed: int
    wrong_among_disputed: int
    alone: int


@dataclass(frozen=True)
class Comparison:
    """The mesh, against the coordinator asked once. A ratio with nothing to divide by is None."""

    right_points: float
    only_mesh_right: int
    only_coordinator_right: int
    coordinator_tokens_ratio: float | None
    on_edge_share: float
    time_ratio: float | None
    wrong_among_verified_share: float | None


@dataclass(frozen=True)
class EffortFigures:
    """The mesh at one effort. A figure that needs `coordinator-once`, or has nothing to divide by, is None."""

    way: Way
    right_share: float
    coordinator_calls_per_task: float
    mean_seconds: float
    agreed_share: float
    disputed_share: float
    alone_share: float
    wrong_among_agreed_share: float | None
    wrong_among_disputed_share: float | None
    against_coordinator_once: Comparison | None


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def figures_of(trials: Sequence[Scored]) -> WayFigures:
    answers = [trial.answer for trial in trials]
    right = sum(trial.is_right for trial in trials)
    verified, exited = ([t.is_right for t in trials if t.answer.claim == claim] for claim in ("verified", "exited_0"))
    agreed, disputed = ([t.is_right for t in trials if t.answer.agreement == end] for end in ("agreed", "disputed"))
    seconds = [answer.seconds for answer in answers]
    return WayFigures(
        tasks=len(trials),
        right=right,
        interval=wilson(right, len(trials)),
        verified=len(verified),
        wrong_among_verified=verified.count(False),
        exited_0=len(exited),
        wrong_among_exited_0=exited.count(False),
        on_edge=sum(not answer.used_coordinator for answer in answers),
        local=sum(not answer.used_peer for answer in answers),
        tokens=Usage(
            sum((answer.usage.edge for answer in answers), Tokens()),
            sum((answer.usage.coordinator for answer in answers), Tokens()),
        ),
        mean_seconds=statistics.fmean(seconds),
        median_seconds=statistics.median(seconds),
        replayed_share_of_time=ratio(sum(answer.replayed_seconds for answer in answers), sum(seconds)) or 0.0,
        generations=sum(answer.generations for answer in answers),
        replayed=sum(answer.replayed for answer in answers),
        cut_off=sum(answer.cut_off for answer in answers),
        coordinator_calls=sum(answer.coordinator_calls for answer in answers),
        agreed=len(agreed),
        wrong_among_agreed=agreed.count(False),
        disputed=len(disputed),
        wrong_among_disputed=disputed.count(False),
        alone=len(trials) - len(agreed) - len(disputed),
    )


def effort_figures(way: Way, mesh: WayFigures, comparison: Comparison | None) -> EffortFigures:
    return EffortFigures(
        way=way,
        right_share=mesh.right / mesh.tasks,
        coordinator_calls_per_task=mesh.coordinator_calls / mesh.tasks,
        mean_seconds=mesh.mean_seconds,
        agreed_share=mesh.agreed / mesh.tasks,
        disputed_share=mesh.disputed / mesh.tasks,
        alone_share=mesh.alone / mesh.tasks,
        wrong_among_agreed_share=ratio(mesh.wrong_among_agreed, mesh.agreed),
        wrong_among_disputed_share=ratio(mesh.wrong_among_disputed, mesh.disputed),
        against_coordinator_once=comparison,
    )


def compare(mesh_trials: Sequence[Scored], once_trials: Sequence[Scored], is_timed: bool = True) -> Comparison:
    mesh, once = figures_of(mesh_trials), figures_of(once_trials)
    pairs = [(ours.is_right, theirs.is_right) for ours, theirs in zip(mesh_trials, once_trials, strict=True)]
    return Comparison(
        right_points=100 * (mesh.right - once.right) / mesh.tasks,
        only_mesh_right=pairs.count((True, False)),
        only_coordinator_right=pairs.count((False, True)),
        coordinator_tokens_ratio=ratio(
            mesh.tokens.coordinator.completion_tokens, once.tokens.coordinator.completion_tokens
        ),
        on_edge_share=mesh.on_edge / mesh.tasks,
        time_ratio=ratio(mesh.mean_seconds, once.mean_seconds) if is_timed else None,
        wrong_among_verified_share=ratio(mesh.wrong_among_verified, mesh.verified),
    )
