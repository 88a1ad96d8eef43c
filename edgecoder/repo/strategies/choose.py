"""Which strategy a `fix` job uses, by what the mesh has and what the goal needs."""

from dataclasses import dataclass

from edgecoder.core.errors import MissingError
from edgecoder.core.events import Stepped
from edgecoder.models.capable import is_capable
from edgecoder.models.families import Families
from edgecoder.models.offer import Offer
from edgecoder.models.pool import ModelRequirements
from edgecoder.repo.goal import Goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.strategies.agent.strategy import Agent
from edgecoder.repo.strategies.base import FixTask, Strategy
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.fallback import Fallback
from edgecoder.repo.strategies.relay import Relay
from edgecoder.repo.strategies.workflow.strategy import Workflow


@dataclass(frozen=True)
class MeshModels:
    for_agent: Offer | None  # the best that can call tools
    is_capable: bool  # whether that one does better in a tool loop than in the workflow
    has_small_one_here: bool


async def survey(job: RepoJob) -> MeshModels:
    """Raises MissingError if the user asked for the agent, and no model can be it."""
    options, families = job.order.options, Families(job.config.families)
    problems = await job.cascade.prepare()
    need = ModelRequirements("solve", "anywhere" if options.escalate else "here", model=options.model)
    offers = await job.cascade.pool.offers(need)
    able = [offer for offer in offers if "tools" in offer.abilities]
    best = max(able, key=lambda offer: (is_capable(offer, families), offer.tier == "coordinator"), default=None)
    if best is None and job.order.request.agent == "builtin":
        if not offers:
            raise MissingError(f"No model could take the job. {' '.join(problems) or 'Run `edgecoder doctor`.'}")
        names = ", ".join(dict.fromkeys(offer.name for offer in offers))
        raise MissingError(f"The agent needs a model that calls tools, and {names} cannot. Try --agent workflow.")
    here = [] if options.model else await job.cascade.pool.offers(ModelRequirements("solve", "here", tier="edge"))
    return MeshModels(best, bool(best and is_capable(best, families)), any(offer != best for offer in here))


def agent_model(job: RepoJob, models: MeshModels, goal: Goal, can_splice: bool) -> Offer | None:
    """Return the model for the agent, or None if the job is the workflow's alone."""
    asked = job.order.request.agent
    # The workflow rewrites functions. A small model's agent is a poor one, but it is all there is for other goals.
    is_for_workflow = can_splice and goal.intent not in ("tests", "docs") and not goal.edits_tests
    if asked == "workflow" or (asked == "auto" and is_for_workflow and not models.is_capable):
        return None
    return models.for_agent


def choose_strategy(job: RepoJob, task: FixTask, candidates: Candidates) -> Strategy:
    request = job.order.request
    if task.agent_model is None:
        return Workflow(task, job.cascade, candidates, request.mode)
    agent = Agent(task, job.cascade, candidates, task.agent_model, job.order.past)
    strategy: Strategy = agent
    if request.agent == "auto" and task.targets and task.suspects and not task.goal.edits_tests:
        strategy = Fallback(agent, Workflow(task, job.cascade, candidates, request.mode), job.cascade)
    has_begun = any(isinstance(event, Stepped) for event in job.order.past)
    tries_first = request.agent == "auto" and request.mode == "mechanic" and task.may_try_here and not has_begun
    return Relay(task, job.cascade, candidates, strategy) if tries_first else strategy
