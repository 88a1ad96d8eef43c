"""From scored trials to figures. Every way is counted over the same tasks."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from edgecoder.core.task import Tokens, Usage
from edgecoder.evaluate.results import Scored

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


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def figures_of(trials: Sequence[Scored]) -> WayFigures:
    answers = [trial.answer for trial in trials]
    right = sum(trial.is_right for trial in trials)
    verified, exited = ([t.is_right for t in trials if t.answer.claim == claim] for claim in ("verified", "exited_0"))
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
    )


def compare(mesh_trials: Sequence[Scored], once_trials: Sequence[Scored]) -> Comparison:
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
        time_ratio=ratio(mesh.mean_seconds, once.mean_seconds),
        wrong_among_verified_share=ratio(mesh.wrong_among_verified, mesh.verified),
    )
