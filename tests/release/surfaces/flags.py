"""Every command, with its flags and arguments."""

import json

import typer

from edgecoder.cli.main import app

# The release's limits and choices, so that narrowing one shows.
_VALUES = ("0", "1", "50", "1000000", "0.5", "auto", "bubblewrap", "docker", "NATIVE", "standard", "strict", "off")


def observe(facts, cluster):
    _command(facts, "edgecoder", typer.main.get_command(app))


def _command(facts, name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each.param_type_name == "option"]
    facts.note(name)
    if not any(option.required for option in options):
        counts = range(sum(argument.required for argument in arguments), len(arguments) + 1)
        facts.note(name, *(f"runs with {count} arguments" for count in counts))
    for place, argument in enumerate(arguments, 1):
        facts.note(f"{name} ARGUMENT {place}", *_values(command, argument), *_default(argument))
    for option in options:
        takes = ["takes no value"] if option.is_flag else _values(command, option)
        spellings = [f"is also {spelling}" for spelling in option.opts if len(option.opts) > 1]
        for spelling in (*option.opts, *option.secondary_opts):
            facts.note(f"{name} {spelling}", *takes, *_default(option), *spellings, *["repeats"] * option.multiple)
    for word, inner in getattr(command, "commands", {}).items():
        _command(facts, f"{name} {word}", inner)


def _default(parameter):
    return [] if parameter.required else [f"defaults to {json.dumps(parameter.default, default=str)}"]


def _values(command, parameter):
    return [f"takes {value}" for value in _VALUES if _accepts(command, parameter, value)]


def _accepts(command, parameter, value):
    try:
        parameter.process_value(typer.Context(command), [value] if parameter.multiple else value)
    except typer.BadParameter:
        return False
    return True
