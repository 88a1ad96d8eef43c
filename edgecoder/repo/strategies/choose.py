"""Which strategy a `fix` job uses, by what the mesh has and what the goal needs."""

from dataclasses import dataclass

from edgecoder.core.agents import OUTSIDE_AGENTS, AgentName
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Stepped
from edgecoder.models.capable import is_capable
from edgecoder.models.families import Families
from edgecoder.models.offer import Offer
from edgecoder.models.pool import ModelRequirements
from edgecoder.repo.goal import Goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.request import Intent
from edgecoder.repo.strategies.agent.strategy import Agent
from edgecoder.repo.strategies.base import FixTask, Strategy
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.fallback import Fallback
from edgecoder.repo.strategies.outside.catalog import recipes
from edgecoder.repo.strategies.outside.installed import InstalledAgent, find_agent
from edgecoder.repo.strategies.outside.process import AgentProcess
from edgecoder.repo.strategies.outside.strategy import OutsideAgent
from edgecoder.repo.strategies.relay import Relay
from edgecoder.repo.strategies.workflow.strategy import Workflow
from edgecoder.sandbox.project import open_agent_sandbox

_ROOM_TO_WORK = 1500  # tokens, for the least that a task and a reply take


@dataclass(frozen=True)
class MeshModels:
    for_agent: Offer | None  # the best that can call tools
    is_capable: bool  # whether that one does better in a tool loop than in the workflow
    has_small_one_here: bool
    offers: list[Offer]
    problems: list[str]  # with this node's models


async def survey(job: RepoJob) -> MeshModels:
    options, families = job.order.options, Families(job.config.families)
    problems = await job.cascade.prepare()
    need = ModelRequirements("solve", "anywhere" if options.escalate else "here", model=options.model)
    offers = await job.cascade.pool.offers(need)
    offers.sort(key=lambda offer: (not is_capable(offer, families), offer.tier != "coordinator"))
    best = next((offer for offer in offers if "tools" in offer.abilities), None)
    here = [] if options.model else await job.cascade.pool.offers(ModelRequirements("solve", "here", tier="edge"))
    has_small_one = any(offer != best for offer in here)
    return MeshModels(best, bool(best and is_capable(best, families)), has_small_one, offers, problems)


def agents_for(job: RepoJob, intent: Intent) -> tuple[AgentName, ...]:
    """The user's settings choose, unless the request does."""
    chosen, asked = job.config.agents, job.order.request.agents
    by_kind = {"fix": chosen.bug, "feature": chosen.feature, "refactor": chosen.refactor, "tests": chosen.tests}
    return tuple(dict.fromkeys(by_kind.get(intent, chosen.docs))) if asked == ("auto",) else asked


async def require_agents(job: RepoJob, agents: tuple[AgentName, ...]) -> None:
    """Raises MissingError unless each outside agent is installed, and the sandbox can hold it."""
    if outside := [agent for agent in agents if agent in OUTSIDE_AGENTS]:
        for agent in outside:
            _installed(job, agent)
        await open_agent_sandbox(job.config.sandbox.backend)


def _installed(job: RepoJob, agent: AgentName) -> InstalledAgent:
    command = job.order.request.agent_command or job.config.agents.command
    return find_agent(agent, command, job.agents.search_path, job.config)


def agent_model(agent: AgentName, models: MeshModels, goal: Goal, can_splice: bool) -> Offer | None:
    """Return the agent's model. Raises MissingError if the user named an agent that no model can serve."""
    if agent == "command":  # it may need no tools, or no model at all
        return models.for_agent if models.is_capable else next(iter(models.offers), None)
    if agent == "builtin":
        return _able_model("The agent", models, calls_tools=True)
    if recipe := recipes().get(agent):
        return _able_model(agent, models, recipe.calls_tools, recipe.prompt_tokens + _ROOM_TO_WORK)
    # The workflow rewrites functions. A small model's agent is a poor one, but it is all there is for other goals.
    is_for_workflow = can_splice and goal.intent not in ("tests", "docs") and not goal.edits_tests
    return None if agent == "workflow" or (is_for_workflow and not models.is_capable) else models.for_agent


def _able_model(who: str, models: MeshModels, calls_tools: bool, window: int = 0) -> Offer:
    if not models.offers:
        raise MissingError(f"No model could take the job. {' '.join(models.problems) or 'Run `edgecoder doctor`.'}")
    if not (able := [offer for offer in models.offers if "tools" in offer.abilities or not calls_tools]):
        names = ", ".join(dict.fromkeys(offer.name for offer in models.offers))
        raise MissingError(f"{who} needs a model that calls tools, and {names} cannot. Try --agent workflow.")
    if fitting := next((offer for offer in able if offer.context >= window), None):
        return fitting
    raise MissingError(
        f"{who} needs a window of at least {window:,} tokens, and {able[0].name} has {able[0].context:,}. "
        "Raise that model's `context` on its node, or leave out --agent."
    )


def choose_strategy(job: RepoJob, task: FixTask, candidates: Candidates) -> Strategy:
    mode, model = job.order.request.mode, task.agent_model
    if task.agent in OUTSIDE_AGENTS:
        assert job.agents.serve_models
        settings = job.config.agents
        process = AgentProcess(_installed(job, task.agent), task, job.agents.serve_models, settings.idle_seconds)
        return OutsideAgent(process, job.cascade, candidates, settings.rounds)
    if model is None:
        return Workflow(task, job.cascade, candidates, mode)
    agent = Agent(task, job.cascade, candidates, model, job.order.past)
    strategy: Strategy = agent
    if task.agent == "auto" and task.targets and task.suspects and not task.goal.edits_tests:
        strategy = Fallback(agent, Workflow(task, job.cascade, candidates, mode), job.cascade)
    has_begun = any(isinstance(event, Stepped) for event in job.order.past)
    tries_first = task.agent == "auto" and mode == "mechanic" and task.may_try_here and not has_begun
    return Relay(task, job.cascade, candidates, strategy) if tries_first else strategy
