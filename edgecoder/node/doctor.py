"""Checks of everything that a node needs, each with its remedy."""

import asyncio
import shlex
import socket
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from edgecoder.conversation.channels import problems_with
from edgecoder.core.config import Config, config_path, home, load_config
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Emit
from edgecoder.jobs.audit import check_all
from edgecoder.jobs.ledger import reading
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.mesh.transport.addresses import address_of, cannot_listen
from edgecoder.models.catalog import Catalog, Model
from edgecoder.models.choice import usual_weights
from edgecoder.models.engines.base import ModelAbsent
from edgecoder.models.engines.ollama import ollama_url
from edgecoder.models.memory import ADVISED, AGENT_CONTEXT, this_machine
from edgecoder.node import client, locator
from edgecoder.node.model_check import first_answer, how_to_widen
from edgecoder.node.traces import check_traces, collector_variable
from edgecoder.sandbox.choose import Sandboxes

_MODEL_SECONDS = 120.0


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str | None = None


def _from_error(name: str, status: Literal["warn", "fail"], error: EdgeCoderError) -> Finding:
    """Our errors end with what to do, so the last sentence becomes the remedy."""
    text = str(error)
    detail, _, remedy = text.rpartition("\n") if "\n" in text else text.rpartition(". ")
    return Finding(name, status, (detail.rstrip(".") + ".") if detail else remedy, remedy if detail else None)


async def examine(config_file: Path | None, emit: Emit) -> list[Finding]:
    daemon = locator.find_daemon(home())
    if daemon and config_file is None and Path(daemon.config).exists():
        config_file = Path(daemon.config)
    config = load_config(config_file)
    path = config_path(config_file)
    findings = [Finding("config", "ok", str(path) if path.exists() else f"defaults; there is no {path}")]
    findings += [*await _models(config), *await _sandboxes(config, emit), _ledger(), *_traces()]
    findings += [
        Finding("notify", "warn", problem, "Install it, or change the setting.")
        for problem in problems_with(config.notify)
    ]
    if daemon:
        findings.append(Finding("ports", "ok", f"the daemon is running at {daemon.url}"))
    else:
        findings += [_port("api", config.api.host, config.api.port), _port("mesh", config.mesh.host, config.mesh.port)]
    try:
        # The daemon is asked, since it may have other rights on the network than this terminal.
        findings += _peers(await client.call("status", config_file), config.models == ())
    except EdgeCoderError as error:
        findings.append(_from_error("peers", "fail", error))
    return findings


async def _models(config: Config) -> list[Finding]:
    async with aclosing(Catalog.for_node(config)) as catalog:
        survey = await catalog.survey()
        has_ollama = config.models is None and await catalog.in_ollama() is not None
        engines = sorted({model.info.engine for model in survey.ready})
        findings = [Finding("engine", "ok", ", ".join(engines))] if engines else []
        for model in survey.ready:
            findings += await _model(model, min(config.solve.generation_timeout, _MODEL_SECONDS))
    for error in survey.broken.values():
        findings.append(_from_error("model" if isinstance(error, ModelAbsent) else "engine", "fail", error))
    if config.models == () and not findings:
        return [Finding("model", "ok", "none, as configured; tasks go to peers")]
    if not findings:
        url = ollama_url(own_port=config.api.port)
        engine = f"Ollama at {url}" if has_ollama else f"embedded llama.cpp; no Ollama at {url}"
        remedy = "Run `edgecoder models pull`. The first task or `node start` does so too."
        unfit = ", ".join(model.info.name for model in survey.spare)
        problem = f"No model that can chat is installed, only {unfit}." if unfit else "No model is downloaded yet."
        return [Finding("engine", "ok", engine), Finding("model", "fail", problem, remedy)]
    return [
        *findings,
        *await _memory(survey.ready, {model.info.name.removesuffix(":latest") for model in survey.spare}),
    ]


async def _model(model: Model, seconds: float) -> list[Finding]:
    info = model.info
    detail = f"{info.name}: {info.tier}, window of {info.context} tokens ({info.context_reason})"
    findings = [Finding("model", "ok", f"{detail}\nIt is {model.reason}. Its family is {info.family}.")]
    check = f"Run `edgecoder models check {shlex.quote(info.name)}`."
    try:
        await first_answer(model, seconds)
    except EdgeCoderError as error:
        return [Finding("model", "fail", f"{info.name} fails on a request like those of `solve`: {error}", check)]
    except TimeoutError:
        findings.append(Finding("model", "warn", f"{info.name} did not begin to answer in {seconds:g} s.", check))
    if info.tier == "coordinator" and "tools" in info.abilities and info.context < AGENT_CONTEXT:
        small = f"{info.name} has too small a window for a coding agent, which needs {AGENT_CONTEXT} tokens."
        findings.append(Finding("model", "warn", small, how_to_widen(info)))
    if info.parameters is None and info.tier == "edge" and info.engine == "openai" and "chat" in info.abilities:
        remedy = 'If it has 7B parameters or more, set tier = "coordinator" under its [[models]].'
        findings.append(Finding("model", "warn", f"The size of {info.name} is unknown, so it is edge.", remedy))
    if info.is_base:
        remedy = "Name its instruct version instead."
        findings.append(Finding("model", "warn", f"{info.name} is a base model, which cannot chat.", remedy))
    return findings


async def _memory(models: list[Model], spare: set[str]) -> list[Finding]:
    if not models or any(model.info.other_host for model in models):
        return []
    memory = await asyncio.to_thread(this_machine)
    advised = memory.advised_model()
    if advised in spare:
        return [Finding("memory", "ok", str(memory))]
    if advised is None or ADVISED[advised] * 1e9 <= 1.2 * max(usual_weights(model.info) for model in models):
        where = " on the GPU" if memory.gpu else ""
        return [Finding("memory", "ok", f"{memory}, with no room{where} for a much larger model")]
    remedy = f"With Ollama running, `edgecoder models pull {advised}` fetches it."
    return [Finding("memory", "ok", f"{memory}, which could hold {advised} ({ADVISED[advised]:g} GB).", remedy)]


async def _sandboxes(config: Config, emit: Emit) -> list[Finding]:
    sandboxes = Sandboxes(config.sandbox)
    findings = []
    gaps: dict[str, str] = {}
    for name, language in SOLVABLE.items():
        try:
            sandbox = await sandboxes.choose(language.solve.interpreter, None, emit)
        except EdgeCoderError as error:
            finding = _from_error("sandbox", "fail" if language.solve.is_required else "warn", error)
            if finding not in findings:  # languages may share an interpreter
                findings.append(finding)
        else:
            findings.append(Finding("sandbox", "ok", f"{name}: {sandbox.name}, {config.sandbox.gate} gate"))
            gaps |= dict.fromkeys(sandbox.gaps(), sandbox.name)
    remedy = 'If that matters, set backend = "docker" under [sandbox].'
    listed = "; ".join(f"{backend}: {gap}" for gap, backend in gaps.items())
    return findings + ([Finding("sandbox", "warn", f"{listed}.", remedy)] if gaps else [])


def _ledger() -> Finding:
    try:
        with reading(home()) as tx:
            found, dead = check_all(tx), tx.counts().get("dead", 0)
    except EdgeCoderError as error:
        return _from_error("jobs", "fail", error)
    if dead:
        return Finding("jobs", "warn", f"{dead} could not be worked.", "Run `edgecoder jobs list --status dead`.")
    return Finding("jobs", "ok", f"{found['jobs']} in the ledger, whose chain is whole")


def _traces() -> list[Finding]:
    if (variable := collector_variable()) is None:
        return []
    try:
        check_traces(variable)
    except EdgeCoderError as error:
        return [_from_error("traces", "warn", error)]
    return [Finding("traces", "ok", f"they go to the collector that {variable} names")]


def _port(section: str, host: str, port: int) -> Finding:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        return _from_error("ports", "fail", cannot_listen(section, host, port, error))
    return Finding("ports", "ok", f"{section} port {address_of(host, port)} is free; the daemon is not running")


def _peers(node: dict[str, Any], has_no_model: bool) -> list[Finding]:
    online = [peer for peer in node["peers"] if peer["online"] and not peer["problem"]]
    status: Literal["warn", "fail"] = "fail" if has_no_model and not online else "warn"
    findings = [_from_error("peers", status, EdgeCoderError(advice)) for advice in node["advice"]]
    for peer in node["peers"]:
        if peer in online:
            findings.append(
                Finding("peers", "ok", f"{peer['name']}: {peer['tier'] or 'no model'}, at {peer['address']}")
            )
        else:
            findings.append(
                Finding("peers", "warn", f"{peer['name']}: {peer['problem']}", "Run `edgecoder doctor` there.")
            )
        if warnings := peer.get("warnings"):
            detail = f"{peer['name']}: {' '.join(warnings)}"
            findings.append(Finding("peers", "warn", detail, "Upgrade EdgeCoder there, and restart its daemon."))
    willing = [node, *(peer for peer in online if not peer["not_sharing"])]
    if online and all(member["tier"] != "coordinator" for member in willing):
        remedy = "On the strongest machine, run `edgecoder models pull qwen2.5-coder:7b`."
        findings.append(
            Finding("peers", "warn", "No node offers a coordinator model, so nothing can escalate.", remedy)
        )
    return findings
