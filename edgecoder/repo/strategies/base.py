"""A strategy proposes changes to a workspace. The gates judge them, and do not know who wrote them."""

from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from edgecoder.core.agents import OUTSIDE_AGENTS, AgentName
from edgecoder.core.task import Source, Step
from edgecoder.models.offer import Offer
from edgecoder.repo.gates.runner import GateReport
from edgecoder.repo.goal import Goal
from edgecoder.repo.project_context import ProjectContext
from edgecoder.repo.search.locate import Suspect
from edgecoder.repo.status_log import StatusLog
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.editing.omissions import Omission
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.workspace import Workspace


@dataclass(frozen=True)
class FixTask:
    """What a strategy starts from."""

    goal: Goal
    workspace: Workspace
    base: Index  # the workspace's files, with any tests that a model wrote for the goal
    targets: list[TestOutcome]  # the failing tests that must pass
    suspects: list[Suspect]  # where the change is likeliest to belong
    context: ProjectContext
    status: StatusLog
    node: str  # this node's name
    agent: AgentName = "auto"
    agent_model: Offer | None = None
    is_model_capable: bool = False
    may_try_here: bool = False  # this node has a smaller model, and the workflow could meet the goal
    done: Change | None = None  # what the jobs that this one continues have committed
    kept: Index | None = None  # `base` with a failed job's best change in place
    thinking: str | None = None  # the agent's effort. None leaves it to the model

    @property
    def is_for_workflow(self) -> bool:
        return self.agent_model is None and self.agent not in OUTSIDE_AGENTS

    @property
    def likeliest_path(self) -> str:
        return self.suspects[0].place.path if self.suspects else self.workspace.project.path("file")


@dataclass(frozen=True)
class Draft:
    index: Index  # the files with the change made; see `Index.with_overlay`
    code: str  # what the model wrote
    # Old code that the model left out and that `index` keeps, and a way to make the draft without some of it.
    omissions: Sequence[Omission] = ()
    without: "Callable[[Sequence[Omission]], Draft] | None" = None


@dataclass(frozen=True)
class Proposal:
    """One attempt. Its drafts are ways to read one reply, the likeliest first; a reply with no code has none."""

    drafts: list[Draft]
    base: Index  # the files that it was written against
    author: Source
    step: Step
    place: Place  # where the change is, which may be a whole file
    started: float  # by `time.monotonic`
    is_exact: bool = False  # a change to comments or layout alone is meant, and is no duplicate
    summary: str = ""  # what its author says of it
    agent: AgentName = "workflow"
    is_cut_short: bool = False  # its author was stopped before it was done


def proposal_of(
    base: Index, files: Index, author: Source, step: Step, started: float, summary: str, agent: AgentName
) -> Proposal:
    """Propose the files exactly as an agent has left them."""
    change = Change(base, files)
    drafts = [Draft(files, change.diff(as_saved=False))] if change.files else []
    place = Place(change.files[0].path if len(change.files) == 1 else "", "", "file", 1, 0)
    return Proposal(drafts, base, author, step, place, started, is_exact=True, summary=summary, agent=agent)


@dataclass(frozen=True)
class Candidate:
    """A proposal's best draft, with what the gates found."""

    proposal: Proposal
    code: str
    report: GateReport

    @property
    def index(self) -> Index:
        return self.report.change.after

    def is_run_by(self, test: TestOutcome) -> bool:
        return any(test.lines.get(file.path, set()).intersection(file.added) for file in self.report.change.code)


class Strategy(Protocol):
    """Its methods may raise whatever `RepoCascade.ask` raises. The job then ends with its best candidate."""

    def changes(self) -> AsyncGenerator[Proposal, Candidate | None]:
        """Yields proposals until it is done. Each `yield` gets back the judged candidate, or None if nothing ran."""

    async def revise(self, candidate: Candidate, advice: str) -> Proposal:
        """Answers the reviewer's objection to a candidate that has passed the other gates.

        With no advice, the candidate is the agent's revision, which the gates have refused.
        """
