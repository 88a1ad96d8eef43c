"""Finds where the words of a question are defined. Any word may be a name, even `add` or `test`."""

import re
from collections import Counter

from edgecoder.languages.registry import FUNCTION_KEYWORD, VARIABLE_KEYWORD
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_test

_MOST_WORDS = 40
_MOST_FOR_A_WORD = 12
_LINES_SHOWN = 15
# The words in which a question is put. They count as names only if no other word is one.
_GRAMMAR = re.compile(
    r"wh(?:ere|at|ich|en|o|y)|how|is|are|do|does|the|an?|i|it|in|of|to|for|and|this|defined?|declared|implemented"
    r"|function|method|class|file|variable|constant|find|called|used",
    re.I,
)


def is_written_as_code(name: str, question: str) -> bool:
    """Tell whether the question must mean the name, and is not using an ordinary word."""
    word = re.escape(name)
    return bool(re.search(r"[_$\d]|.[A-Z]", name) or re.search(rf"[`.]{word}\b|\b{word}[(`]", question)) or (
        name[:1].isupper() and bool(re.search(rf"\w {word}\b", question))
    )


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
