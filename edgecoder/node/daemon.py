"""Runs the daemon, from start to stop."""

import asyncio
import gc
import os
import signal
import sys
from pathlib import Path

from aiohttp import web

from edgecoder.api.control import Controls
from edgecoder.api.server import build_runner
from edgecoder.core.config import Config
from edgecoder.core.events import Emit, Event, Notice
from edgecoder.jobs.service import DRAIN_SECONDS
from edgecoder.mesh.overview import mesh_advice
from edgecoder.mesh.transport.addresses import cannot_listen, own_url
from edgecoder.models.local import SURVEY_SECONDS
from edgecoder.node import locator, logs
from edgecoder.node.build import open_node

# A request gives up the GIL at each system call, and waits this long to get it back from a thread that computes.
_GIL_SWITCH_SECONDS = 0.0002


async def run_daemon(config: Config, config_file: Path, home: Path, show: Emit) -> None:
    def emit(event: Event) -> None:
        show(event)
        if isinstance(event, Notice):
            logs.LOG.info("%s", event.text)

    with locator.as_only_daemon(home):
        logs.start_logging(home)
        async with open_node(config, config_file, home, emit, serves=True) as controls:
            controls.jobs.runs.ledger.listeners.append(logs.log_entry)
            if damaged := locator.set_aside_damaged_token(home):
                emit(Notice(f"The token was damaged, and is now {damaged}. Give your programs the new one."))
            runner = build_runner(config.api, locator.token(home), controls, home)
            await runner.setup()
            sys.setswitchinterval(_GIL_SWITCH_SECONDS)
            gc.freeze()  # a full collection stops every thread, and need not visit what was imported
            try:
                url = await _listen(runner, config)
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, controls.stopping.set)
                locator.announce(home, locator.DaemonInfo(os.getpid(), url, str(config_file)))
                gossip = controls.mesh.gossip
                emit(Notice(f"{config.node.name} is running at {url}."))
                alone = controls.mesh_problem or mesh_advice(None)[0]
                emit(Notice(f"Peers reach it at {', '.join(gossip.addresses)}." if gossip else alone))
                async with asyncio.TaskGroup() as group:
                    watching = group.create_task(_watch_models(controls, emit))
                    await controls.stopping.wait()
                    watching.cancel()
            finally:
                # Drain before closing the server, so that waiting callers get a reply and no hang-up cancels a job.
                await controls.jobs.drain(DRAIN_SECONDS if controls.stopping.is_set() else 0)
                await runner.cleanup()


async def _listen(runner: web.AppRunner, config: Config) -> str:
    host, port = config.api.host, config.api.port
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        raise cannot_listen("api", host, port, error) from None
    return own_url(*runner.addresses[0][:2])


async def _watch_models(controls: Controls, emit: Emit) -> None:
    """Notice and report an engine that starts, stops or gains a model."""
    local_models = controls.local_models
    shown: list[str] = []
    await local_models.prepare(emit)
    while True:
        models = ", ".join(f"{offer.name} ({offer.tier})" for offer in local_models.offers() if offer.takes_tasks)
        state = [f"Models: {models}." if models else "No model here; tasks go to peers.", *local_models.problems]
        if state != shown:
            shown = state
            emit(Notice("\n".join(state)))
        await asyncio.sleep(SURVEY_SECONDS)
        await local_models.refresh()
