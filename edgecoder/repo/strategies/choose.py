"""Which strategy a `fix` job uses."""

from edgecoder.repo.job import RepoJob
from edgecoder.repo.strategies.base import FixTask, Strategy
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.workflow.strategy import Workflow


def choose_strategy(job: RepoJob, task: FixTask, candidates: Candidates) -> Strategy:
    return Workflow(task, job.cascade, candidates, job.order.request.mode)
