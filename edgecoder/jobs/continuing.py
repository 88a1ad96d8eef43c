"""Makes the request for a `fix` or an `ask` that goes on from an earlier one."""

from dataclasses import dataclass, replace

from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.events import Kept
from edgecoder.core.task import Options
from edgecoder.jobs import views
from edgecoder.jobs.audit import checked_history
from edgecoder.jobs.job import ENDED, Job
from edgecoder.jobs.resuming import since_last_retry
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.repo.request import Answer, Chain, ChainLink, Command, RepoRequest, RepoResult, Unfinished


@dataclass(frozen=True)
class Sequel:
    request: RepoRequest
    options: Options
    settings: str  # the configuration file that the earlier job was asked under


def sequel_to(tx: LedgerTransaction, typed: str, words: str, command: Command = "fix") -> Sequel:
    """The new request holds all that it needs of the earlier jobs, since the ledger forgets them in time."""
    job = tx.find(typed)
    result = _result_of(tx, job, command)
    history = checked_history(tx, job)
    asked = history[0].data
    request = codec.load(RepoRequest, asked["request"])
    answers = [entry.data["text"] for entry in history if entry.kind == "answered"]
    goal = "\n".join([request.text.strip(), *answers[-1:]])
    chain = replace(request.chain, follows=job.id) if request.chain else Chain(job.id)
    is_unfinished = result.verdict in ("failed", "unchecked")
    if not (words.strip() or (is_unfinished and command == "fix")):
        raise InputError(f'Say what comes next, as in: edgecoder {command} --continue {job.id[:12]} "also ..."')
    if isinstance(result, Answer):
        chain = replace(chain, links=(*chain.links, ChainLink(goal, result.answer, None, None, is_question=True)))
        request = replace(request, text=words, chain=chain)
    elif not is_unfinished:
        links = (*chain.links, ChainLink(goal, result.summary, result.branch, result.commit))
        chain = replace(chain, links=links, base=result.base or chain.base, unfinished=None)
        request = replace(request, text=words, files=(), chain=chain)
    else:
        if kept := [entry for entry in since_last_retry(history) if entry.kind == "kept"]:
            findings = tuple(f"{gate.name}: {gate.detail}" for gate in result.gates if gate.status == "failed")
            edits = codec.load(Kept, kept[-1].data).edits
            chain = replace(chain, unfinished=Unfinished(edits, findings, result.summary))
        request = replace(request, text=f"{goal}\n{words}".strip(), chain=chain)
    if command == "ask":
        request = replace(request, text=words)
    return Sequel(replace(request, command=command), codec.load(Options, asked["options"]), asked["settings"])


def _result_of(tx: LedgerTransaction, job: Job, command: Command) -> RepoResult | Answer:
    short, plain = job.id[:12], views.full(tx, job)["result"]
    if job.kind not in ("fix", command) or (plain and plain["intent"] == "review"):
        raise InputError(f"Job {short} is not one that `{command}` can continue. `edgecoder jobs list` shows others.")
    if job.status == "waiting_human":
        raise InputError(f'Job {short} has asked a question. Reply with: edgecoder jobs answer {short} "..."')
    if job.status not in ENDED:
        raise InputError(f"Job {short} has not ended. Wait for it with: edgecoder jobs wait {short}")
    if plain is None:
        raise InputError(f"Job {short} ended with no result. Run it again with: edgecoder jobs retry {short}")
    if plain["intent"] == "question":
        return codec.load(Answer, plain)
    if "follows" not in plain and not plain["commit"]:
        raise InputError(f"Job {short} has no branch, and the release that ran it kept no change. Run a new `fix`.")
    return codec.load(RepoResult, plain)
