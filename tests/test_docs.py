"""The manual names only what the program has, and leaves none of it out."""

import re
from pathlib import Path
from typing import get_args

import pytest
import typer
from pydantic import BaseModel

from edgecoder.cli.main import app
from edgecoder.core.config import Config, Family

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MANUAL = "\n".join(PAGES.values())


def leaves(command, path=()):
    children = getattr(command, "commands", None)
    if not children:
        return {path: {flag for each in command.params for flag in each.opts if flag.startswith("--")}}
    return {key: flags for name, child in children.items() for key, flags in leaves(child, (*path, name)).items()}


def settings():
    for section, field in Config.model_fields.items():
        kinds = [field.annotation, *(inner for outer in get_args(field.annotation) for inner in get_args(outer))]
        model = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        yield from (
            ((section, key, each) for key, each in model.model_fields.items()) if model else [("", section, field)]
        )


COMMANDS = leaves(typer.main.get_command(app))


def test_every_command_line_in_the_manual_is_one_that_the_program_takes():
    lines = re.findall(
        r"(?:^|[`$] ?|scripts/)edgecoder ([a-z](?:(?!\S+\$ )[^`\n#\\])*)(?![^`\n]*\\0)",
        MANUAL.replace("\\\n", ""),
        re.M,
    )
    assert len(lines) > 20
    for line in lines:
        words = tuple(line.split())
        flags = COMMANDS.get(words[:1], COMMANDS.get(words[:2]))
        assert flags is not None, line
        assert set(re.findall(r"--[a-z-]+", line)) <= flags | {"--help"}, line


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_command_and_flag_is_in_the_manual(path):
    assert re.search(rf"(?:`|edgecoder ){' '.join(path)}\b", MANUAL)
    assert [flag for flag in COMMANDS[path] if not re.search(rf"{flag}(?![\w-])", MANUAL)] == []


def test_the_table_of_settings_has_every_key_and_its_default():
    listed, section = {}, ""
    table = PAGES[ROOT / "docs/configuration.md"].split("|---|---|---|---|\n")[1].partition("\n\n")[0]
    for row in table.split("\n"):
        heading, keys, defaults = (cell.strip() for cell in row.split("|")[1:4])
        section, names = heading.strip("`[]") or section, re.findall(r"`(\w+)`", keys)
        listed |= {(section, name): value for name, value in zip(names, [*defaults.split(", "), *names], strict=False)}
    assert set(listed) == {(section, key) for section, key, _ in settings()}
    for section, key, field in settings():
        if isinstance(field.default, int | float | str):
            said = f"{field.default:g}" if type(field.default) is float else str(field.default).lower()
            assert listed[section, key] == said


def test_every_key_of_a_family_is_explained():
    assert [key for key in Family.model_fields if f"\n| `{key}` |" not in PAGES[ROOT / "docs/models.md"]] == []


def test_every_setting_that_a_page_mentions_exists():
    mentioned = set(re.findall(r"`\[(\w+)] (\w+)", MANUAL))
    assert mentioned
    assert mentioned <= {(section, key) for section, key, _ in settings()}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_and_scripts_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings], anchor
    assert all((ROOT / f"scripts/{name}.py").exists() for name in re.findall(r"-m scripts\.(\w+)", PAGES[page]))
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[ROOT / "README.md"]
