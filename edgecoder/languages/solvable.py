"""The languages of `solve`, and patterns for text that may be in any of them. registry.py has all languages."""

import re
from collections.abc import Callable
from importlib import import_module

from edgecoder.languages.interface import SolveLanguage
from edgecoder.languages.names import NAMES, LanguageName
from edgecoder.sandbox.base import Interpreter

SOLVABLE: dict[LanguageName, SolveLanguage] = {name: import_module(f"{__package__}.{name}").LANGUAGE for name in NAMES}


def interpreter_for(name: LanguageName) -> Interpreter:
    return SOLVABLE[name].solve.interpreter


def in_any_solvable(pattern_of: Callable[[SolveLanguage], str]) -> str:
    return f"(?:{'|'.join(dict.fromkeys(filter(None, map(pattern_of, SOLVABLE.values()))))})"


COMMENT = in_any_solvable(lambda language: re.escape(language.comment))
FUNCTION_KEYWORD = in_any_solvable(lambda language: language.function_keyword)
VARIABLE_KEYWORD = in_any_solvable(lambda language: language.variable_keywords)
FILE_ENDING = in_any_solvable(lambda language: language.family_endings)
