import asyncio
from contextlib import aclosing
from dataclasses import asdict
from typing import Annotated, Any

import typer

from edgecoder.cli.common import AsJson, ConfigFile, group, print_err, print_json, print_out, print_result, table

app = group("This node's models.")


@app.command("list")
def list_models(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List the models that this node would use. `mesh peers` shows the others'."""
    from edgecoder.core.config import load_config
    from edgecoder.models.catalog import Catalog, Survey

    async def look() -> Survey:
        settings = load_config(config)
        async with aclosing(Catalog.for_node(settings)) as catalog:
            return await catalog.survey()

    survey = asyncio.run(look())
    models = [model.info for model in [*survey.ready, *survey.spare]]
    for problem in survey.broken.values():
        print_err(str(problem))
    if as_json:
        print_json(list(map(asdict, models)))
    elif models:
        sizes = [f"{model.parameters / 1e9:.1f}B" if model.parameters else "?" for model in models]
        tiers = [model.info.tier for model in survey.ready] + ["by name"] * len(survey.spare)
        rows = [
            [model.name, model.engine, tier, size, str(model.context), ", ".join(model.abilities)]
            for model, tier, size in zip(models, tiers, sizes, strict=True)
        ]
        print_out(table([["NAME", "ENGINE", "TIER", "SIZE", "WINDOW", "ABILITIES"], *rows]))
    elif not survey.broken:
        print_err("This node has no model. `edgecoder models pull` fetches the default one.")


@app.command()
def pull(
    name: Annotated[str | None, typer.Argument(help="An Ollama name, or hf:OWNER/REPO:QUANT.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Download a model. With no name, the configured ones, or else the default."""
    from edgecoder.cli.display import Display
    from edgecoder.core.config import load_config
    from edgecoder.models.catalog import Catalog
    from edgecoder.models.engines.base import ModelInfo

    async def fetch(display: Display) -> list[ModelInfo]:
        settings = load_config(config)
        async with aclosing(Catalog.for_node(settings)) as catalog:
            if name is None:
                return await catalog.fetch_wanted(display)
            pulled, survey = await catalog.fetch(name, display), await catalog.survey()
            is_used = {pulled.name, f"{pulled.name}:latest"} & {model.info.name for model in survey.ready}
            if not is_used and "chat" in pulled.abilities:
                display.line(f"For tasks to use {name}, list it under [[models]] in config.toml, or pass --model.")
            return [pulled]

    with Display() as display:
        models = asyncio.run(fetch(display))
    text = "\n".join(f"{model.name} is ready ({model.tier})." for model in models)
    print_result(as_json, list(map(asdict, models)), text or "No model is configured.")


@app.command()
def check(
    name: Annotated[str | None, typer.Argument(help="Default: each model that this node uses for tasks.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Try a model, and say what works."""
    from edgecoder.cli.display import Display
    from edgecoder.core.config import load_config
    from edgecoder.core.errors import MissingError
    from edgecoder.models.catalog import Catalog, Survey
    from edgecoder.node.model_check import ModelCheck

    def show(line: str) -> None:
        if not as_json:
            print_out(line)

    async def try_each(display: Display) -> list[dict[str, Any]]:
        settings, reports = load_config(config), []
        async with aclosing(Catalog.for_node(settings)) as catalog:
            survey = Survey([await catalog.named(name, display)], {}) if name else await catalog.survey()
            if not survey.ready and not survey.broken:
                raise MissingError("This node has no model. Run `edgecoder models pull`, or check on the peer.")
            for model in survey.ready:
                show(f"{model.info.name} ({model.info.engine}, family {model.info.family})")
                checks = []
                async for found in ModelCheck(model, settings.solve.generation_timeout).results():
                    show(f"  {found.status:<6} {found.name:<19} {found.detail}")
                    checks.append(asdict(found))
                is_sound = all(each["status"] != "fail" for each in checks)
                reports.append({**asdict(model.info), "ok": is_sound, "checks": checks})
            if survey.broken:
                raise next(iter(survey.broken.values()))
        return reports

    with Display() as display:
        reports = asyncio.run(try_each(display))
    if as_json:
        print_json(reports)
    raise typer.Exit(0 if all(report["ok"] for report in reports) else 1)
