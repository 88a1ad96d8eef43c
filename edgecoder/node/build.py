"""Builds a node's parts and wires them together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from pathlib import Path

from edgecoder.api.control import Controls
from edgecoder.api.job_endpoint import serve_job
from edgecoder.conversation.model import ConversationModel
from edgecoder.conversation.notifier import Notifier
from edgecoder.conversation.projects import ProjectList
from edgecoder.conversation.service import ConversationService
from edgecoder.core.config import Config, config_path
from edgecoder.core.events import Emit
from edgecoder.core.pacing import cancel_all
from edgecoder.evaluate.runner import EvalRunner
from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.owners import Owners
from edgecoder.jobs.repository import RepositoryJobs
from edgecoder.jobs.runner import JobRunner
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.traffic import TrafficRecorder
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.usage_recorder import UsageRecorder
from edgecoder.mesh.scheduling.dispatcher import Dispatcher
from edgecoder.mesh.service import Mesh
from edgecoder.mesh.worker import Worker
from edgecoder.models.catalog import Catalog
from edgecoder.models.families import Families
from edgecoder.models.local import LocalModels
from edgecoder.node.traced_sandboxes import TracedSandboxes
from edgecoder.node.traces import start_traces
from edgecoder.repo.service import RepoService
from edgecoder.solver.cascade import Solver


@asynccontextmanager
async def open_node(config: Config, config_file: Path, home: Path, emit: Emit, serves: bool) -> AsyncIterator[Controls]:
    start_traces(config.node.name)
    async with AsyncExitStack() as parts:
        owners = parts.enter_context(closing(Owners(home)))
        runs = JobRunner(await parts.enter_async_context(aclosing(Ledger(home))), owners)
        catalog = await parts.enter_async_context(aclosing(Catalog.for_node(config)))
        usage = parts.enter_context(closing(UsageRecorder(runs.ledger, config.node.name)))
        local_models = LocalModels(config, catalog, usage.record)
        sandboxes = await parts.enter_async_context(aclosing(TracedSandboxes(config.sandbox, starts_ahead=True)))
        mesh = Mesh(config, home, Worker(local_models, sandboxes, TrafficRecorder(runs)), emit, serves)
        parts.push_async_callback(mesh.close)
        dispatcher = Dispatcher(local_models, mesh, sandboxes)
        # The default configuration file is recorded as "", so that the home folder can be moved.
        settings = "" if config_file.resolve() == config_path(None).resolve() else str(config_file.resolve())
        repositories = RepositoryJobs(runs.ledger, RepoService(config, dispatcher, home / "work", serve_job))
        jobs = Jobs(runs, Solver(config, sandboxes, dispatcher), repositories, dispatcher.capacity, settings, serves)
        if serves:
            await runs.ledger.read(LedgerTransaction.head)  # a damaged file stops the daemon before it takes work
            await local_models.refresh()  # so that the first heartbeat names our models
        model = ConversationModel(dispatcher, TrafficRecorder(runs), Families(config.families))
        conversation = ConversationService(jobs, model, ProjectList(home))
        evaluator = EvalRunner(config, sandboxes, dispatcher, home)
        controls = Controls(local_models, mesh, dispatcher, jobs, evaluator, conversation)
        await controls.start_mesh()
        notifier = await parts.enter_async_context(aclosing(Notifier(runs.ledger, config)))
        parts.push_async_callback(jobs.drain, 0)
        parts.push_async_callback(conversation.aclose)
        tending = []
        if serves:  # before any job can end, which would then be told of twice
            await notifier.recover()
            await conversation.recover()
            tending.append(asyncio.create_task(notifier.watch_insights()))
        tending.append(asyncio.create_task(jobs.run_queue()))
        parts.push_async_callback(cancel_all, tending)
        yield controls
