"""`ask`: an answer from the repository's files, with citations that are checked to exist."""

import asyncio
from contextlib import suppress

from edgecoder.core.errors import EdgeCoderError
from edgecoder.models.offer import Offer
from edgecoder.repo.ask.answering import Answering
from edgecoder.repo.ask.citations import read_answer
from edgecoder.repo.ask.excerpts import Leads, leads_for
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.goal import read_goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.left_out import LeftOutFiles
from edgecoder.repo.read_only_loop import workspace_for_reading
from edgecoder.repo.request import Answer
from edgecoder.repo.strategies.choose import survey
from edgecoder.repo.workspace.workspace import Workspace

_LEAST_WINDOW = 8192


async def ask(job: RepoJob, question: str, workspace: Workspace | None = None) -> Answer:
    """A job that has opened a workspace gives it, since it can open only one."""
    index, chain = job.index, job.order.request.chain
    job.suggest_by_meaning()
    answering = Answering(job, question, await _leads(job, question))
    is_finished = False
    with suppress(BudgetEnded):
        async with job.session.running():
            await _answer(job, answering, workspace)
            is_finished = True
    if not (is_finished or answering.text):
        raise EdgeCoderError("The budget ran out before there was an answer. Raise it under [jobs].")
    notes = job.record.notes
    if answering.wrong:
        notes.append(f"The model also cited {', '.join(answering.wrong[:5])}, which does not exist.")
    notes += await asyncio.to_thread(lambda: LeftOutFiles(index).that_matter(read_goal(question, index), []))
    if not (answering.leads or answering.source):
        notes.append("Nothing in the repository matches those words. Name a function or a file.")
    elif not answering.citations:
        notes.append("The model cited no line that exists, so nothing supports this answer.")
    said = (answering.text, answering.citations, answering.source)
    return Answer(job.order.id, *said, job.session.usage, notes, follows=chain.follows if chain else None)


async def _leads(job: RepoJob, question: str) -> Leads:
    index, chain = job.index, job.order.request.chain
    links = chain.links[::-1] if chain else ()
    # A further question, such as "Why?", may name nothing itself.
    topic = "\n".join([question, *(link.goal for link in links)])
    nearness = await job.nearness_to(topic)

    def find() -> Leads:
        citations = read_answer(links[0].summary, index)[1] if links else []
        cited = [place for each in citations if (place := index.place_at(each.path, each.line))]
        return leads_for(topic, index, nearness, cited)

    return await asyncio.to_thread(find)


async def _answer(job: RepoJob, answering: Answering, workspace: Workspace | None) -> None:
    model = await _reader(job)
    if model and (workspace := workspace or await workspace_for_reading(job)):
        try:
            await answering.with_tools(model, workspace)
        except EdgeCoderError as error:
            if not (answering.text or answering.leads):
                raise
            job.record.note(f"{model.name} could not go on searching. {error}")
    elif model:
        job.record.note("There is no sandbox to search in, so the model saw only excerpts. Run `edgecoder doctor`.")
    if answering.leads and not answering.text:
        await answering.from_excerpts()


async def _reader(job: RepoJob) -> Offer | None:
    """Any coordinator that calls tools may look things up. It starts from the same excerpts, so it can only gain."""
    offers = (await survey(job)).offers
    able = (each for each in offers if each.tier == "coordinator" and "tools" in each.abilities)
    return next((each for each in able if each.context >= _LEAST_WINDOW), None)
