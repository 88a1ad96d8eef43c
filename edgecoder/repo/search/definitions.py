"""Finds where the words of a question are defined. Any word may be a name, even `add` or `test`."""

import re
from collections import Counter

from edgecoder.languages.registry import FUNCTION_KEYWORD, VARIABLE_KEYWORD
from edgecoder.privacy.views import line_end
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_code, is_test

_MOST_WORDS = 40
_MOST_FOR_A_WORD = 12
_LINES_SHOWN = 15
# The words in which a question is put. They count as names only if no other word is one.
_GRAMMAR = re.compile(
    r"wh(?:ere|at|ich|en|o|y)|how|is|are|do|does|the|an?|i|it|in|of|to|for|and|this|defined?|declared|implemented"
    r"|function|method|class|file|variable|constant|find|called|used",
    re.I,
)
_PROSE = re.compile(r"\.(?:md|rst|txt|html?|po|lock)$|-lock\.\w+$|(?:^|/)[A-Z]+$")
# How a name is defined in most languages, with the surest first.
_FORMS = (
    rf"^[^#/*\"']{{0,80}}\b(?:class|interface|type|enum|struct|trait|union|record|module|mod|fun|sub|macro_rules!"
    rf"|{FUNCTION_KEYWORD}\*?) +(?:\([^()]{{0,80}}\) *|self\.)?<name>(?![\w$])"
    rf" *(?:$|[(:{{<=\[;]|extends|impl|struct|inter)",
    rf"^(?:export |pub(?:\(\w+\))? )?(?:(?:{VARIABLE_KEYWORD}|static) +|(?:module\.)?exports\.)?<name>"
    r" *(?::[^=]{1,80})?=(?!=)|^# *define +<name>\b",
    # A method or a function with no keyword, as in Java, C and JavaScript's classes.
    r"^[ \t]*+(?!return|else|new|await|throw|if|while|for)(?>(?:[\w<>\[\],:*&]++ ++){0,6})[*&]?(?:\w++::)?<name>"
    r"(?:\([^;()]{0,300}\)[^;=()]{0,80}\{| *[:=] *(?:async )?(?:function\b|\([^()]{0,200}\) *=>))"
    r"|^[ \t]*+(?!return|else|new|await|throw|assert|yield|raise)(?>(?:\w[\w<>\[\],:]*+ ++){1,6})"
    r"[*&]?<name>\([^;=\"']*$",
    r"^[ \t]*+(?i:create (?:\w+ ){0,3}?(?:table|view|index|function|type) (?:if not exists )?)"
    r"(?:\w++\.)?[\"`]?<name>\b",  # SQL
)


def is_written_as_code(name: str, question: str) -> bool:
    """Tell whether the question must mean the name, and is not using an ordinary word."""
    word = re.escape(name)
    return bool(re.search(r"[_$\d]|.[A-Z]", name) or re.search(rf"[`.]{word}\b|\b{word}[(`]", question)) or (
        name[:1].isupper() and bool(re.search(rf"\w {word}\b", question))
    )


def defining_lines(question: str, index: Index) -> dict[str, tuple[str, int]]:
    """Return one path and line for each name in the question, with those that are written as code first.

    Such a name is found in any kind of file. If nothing looks like its definition, its first use stands in.
    """
    words = list(dict.fromkeys(re.findall(r"[^\W\d][\w$]*", question)))
    as_code = [word for word in words if is_written_as_code(word, question)]
    plain = [word for word in words if word not in as_code]
    names = [*as_code, *(word for word in plain if not _GRAMMAR.fullmatch(word))][:_MOST_WORDS]
    paths = sorted(index.paths, key=lambda path: (not is_code(path), is_test(path)))
    code = list(filter(is_code, paths))
    no_prose = [path for path in paths if not _PROSE.search(path)]  # where a plain word is seldom a name
    among = {name: paths if name in as_code else no_prose for name in names}
    found = {name: spot for name in names if (spot := _defining_line(name, index, among[name]))}
    for owner, name in re.findall(r"([^\W\d][\w$]*)(?:\.|::|#)(?=([^\W\d][\w$]*))", question):
        if name in names and owner in found and (spot := _member_line(name, index, *found[owner])):
            found[name] = spot
    for name in names:
        word = rf"(?<![\w$]){re.escape(name)}(?![\w$])"
        # A field, a constant in a class or a block, or a key in a file of settings.
        setting = rf"""^[ \t]*+(?:[\w<>\[\]]++ ++(?!=)){{0,5}}?(?:self\.|this\.)?["']?{word}["']? *(?::|=(?!=))"""
        for form in (setting, word) if name in as_code else (setting,):
            if name not in found and (spot := _first_match(re.compile(form, re.M), name, index, among[name])):
                found[name] = spot
    if not found:
        found = {word: spot for word in plain[:_MOST_WORDS] if (spot := _defining_line(word, index, code))}
    return {name: found[name] for name in words if name in found and name in as_code} | found


def _member_line(name: str, index: Index, path: str, owner_line: int) -> tuple[str, int] | None:
    """As in Cart.total: the first definition of the name below that of its class."""
    source = index.source(path)
    return _defining_line(name, index, [path], sum(map(len, source.lines[:owner_line])) if source else 0)


def _defining_line(name: str, index: Index, paths: list[str], offset: int = 0) -> tuple[str, int] | None:
    holders = [path for path in paths if name in index.text(path)]
    for form in _FORMS:
        pattern = re.compile(form.replace("<name>", re.escape(name)), re.M)
        if spot := _first_match(pattern, name, index, holders, offset):
            return spot
    return None


def _first_match(
    pattern: re.Pattern[str], name: str, index: Index, paths: list[str], offset: int = 0
) -> tuple[str, int] | None:
    """Only the lines that hold the name are tried, which is far quicker in a large repository."""
    for path in paths:
        text, end = index.text(path), offset
        while (at := text.find(name, end)) >= 0:
            start, end = text.rfind("\n", 0, at) + 1, line_end(text, at)
            if pattern.search(text, start, end):
                return path, text.count("\n", 0, at) + 1
    return None


def definitions_in(question: str, index: Index, paths: list[str]) -> dict[Place, float]:
    """Score the places. A name with many definitions says less about each."""
    words = list(dict.fromkeys(re.findall(r"[^\W\d][\w$]*", question)))[:_MOST_WORDS]
    found = _definitions([word for word in words if not _GRAMMAR.fullmatch(word)], index, paths)
    found = found or _definitions(list(filter(_GRAMMAR.fullmatch, words)), index, paths)
    counts, shown, scores = Counter(word for word, _, _ in found), Counter[str](), {}
    for word, path, line in found:
        shown[word] += 1
        if shown[word] <= _MOST_FOR_A_WORD:
            place = index.place_at(path, line)
            if place is None or line - place.start > _LINES_SHOWN:  # it is nested, or in a file that has no outline
                place = Place(path, word, "statement", line, line + _LINES_SHOWN)
            scores[place] = (0.5 + 1 / counts[word]) * (0.5 if is_test(path) else 1)
    return scores


def _definitions(words: list[str], index: Index, paths: list[str]) -> list[tuple[str, str, int]]:
    """Return each definition's word, path and line, with those in tests last."""
    name = f"({'|'.join(map(re.escape, words))})"
    defines = re.compile(
        rf"\b(?:class|interface|type|enum|{FUNCTION_KEYWORD}\*?) +{name}(?![\w$]) *(?:[(:{{<=\[]|extends)"
        rf"|^(?:export )?(?:{VARIABLE_KEYWORD} +|(?:module\.)?exports\.)?{name} *(?::[^=\n]{{1,80}})?=(?!=)"
        rf"|^[ \t]+(?:static |async |get )*{name}(?:\([^()\n]{{0,200}}\) *\{{|: *(?:async )?(?:{FUNCTION_KEYWORD}|\())",
        re.M | re.I,
    )
    found = []
    for path in sorted(paths, key=is_test) if words else ():
        text, line, at = index.text(path), 1, 0
        for match in defines.finditer(text):
            line, at = line + text.count("\n", at, match.start()), match.start()
            found.append((next(filter(None, match.groups())).lower(), path, line))
    return found
