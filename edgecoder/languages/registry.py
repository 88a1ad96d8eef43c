"""Every language that names.py lists, and patterns for text that may be in any of them."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import get_args

from edgecoder.languages.interface import Language
from edgecoder.languages.names import RepoLanguageName

LANGUAGES: dict[RepoLanguageName, Language] = {
    name: import_module(f"{__package__}.{name}").LANGUAGE for name in get_args(RepoLanguageName)
}
_BY_ENDING = {
    ending: replace(language, grammar=language.dialects[ending]) if ending in language.dialects else language
    for language in LANGUAGES.values()
    for ending in language.endings
}


def language_of(path: str) -> Language | None:
    return _BY_ENDING.get(path.rpartition(".")[2].lower())


def in_any_language(pattern_of: Callable[[Language], str]) -> str:
    """Join one pattern from each language into a group that matches any of them."""
    return f"(?:{'|'.join(dict.fromkeys(filter(None, map(pattern_of, LANGUAGES.values()))))})"


COMMENT = in_any_language(lambda language: re.escape(language.comment))
COMMENT_STARTS = tuple(language.comment for language in LANGUAGES.values())
FUNCTION_KEYWORD = in_any_language(lambda language: language.function_keyword)
VARIABLE_KEYWORD = in_any_language(lambda language: language.variable_keywords)
FILE_ENDING = in_any_language(lambda language: language.family_endings)
KNOWN_TITLES = ", ".join(language.title for language in LANGUAGES.values())
