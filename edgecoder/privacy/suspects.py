"""Finds a word that looks like a secret, whatever syntax or human language is around it.

The less the word looks the part, the more its surroundings must say about secrets or logging in.
"""

import re
from collections.abc import Iterator

from edgecoder.privacy import values
from edgecoder.privacy.names import Strength, TellingNames, is_something_else
from edgecoder.privacy.runs import has_run, matches_in_runs
from edgecoder.privacy.views import Span, line_before

_WORD_WITH_A_DIGIT = re.compile(
    r"(?<![\w$%\\#@&*+^-])(?<!\w\.)(?=[A-Za-z_!@#$%^&*+-]{0,40}+\d)[A-Za-z0-9][\w!@#$%^&*+-]{6,100}+"
    r"(?![\w(\[{]|<\w|\.\w|::)",
    re.A,
)
_RANDOM_WORD = re.compile(r"(?<![\w+/%\\$.-])[\w+/-]{16,200}+={0,2}(?![\w+/(=-]|\.\w)", re.A)
_WORD = re.compile(
    r"""(?<![!#-&*+\-.0-9;=?-Z\\^_a-z~])(?<![\w:/]/)(?<!\w[(\[])[A-Za-z\d][!#-&*+\--9=?-Z^_a-z~]{6,80}+(?![(\[{]|:\S)"""
)
_HEX_VARIABLE = re.compile(r"""(?<![\w-])[A-Z][A-Z\d_]{1,60}+["']? ?[=:] ?["']?([0-9a-f]{32,128}+)(?![\w-])""")
_ABOUT_LOGGING_IN = re.compile(
    r"(?i)log(?:ged|ging)?[ -]?(?:in|on)\b|sign(?:ed|ing)?[ -]?in\b|user|admin|\broot\b|pass|\bpw|cred|auth(?!or)"
    r"|secret|account|connect|ssh|ftp|smtp|sql|sudo|wi-?fi|crypt|unlock|protect|key|token|codes?\b"
    r"|\.env\b|\.pfx|\w@[\w-]+\.[a-z]"
)
_CHOSEN = re.compile(r"[A-Z][a-z]{2,}+(?:[-_]?[A-Za-z][a-z]{2,}+){0,4}[-_]?(\d{1,6}+)(?:[-_]?[A-Za-z]{1,12}+)?")
_NAMES_CODE = re.compile(r"(?i)test|error|exception|http|python|windows|version|issue|bug|response|param|model|unicode")
_DECLARES = re.compile(r"(?:\b(?:class|def|import|new|interface|struct|type|extends|function|func|as)|->|\|) $")
_ANSWERS = re.compile(r"""\s*+(?:\+|=> |Out\[\d++\]: |\d\) |\[1\] |\$\d++ = (?:0x\w++ )?|<[Vv]alue>)?b?["']?""")
_TAKES_A_PASSWORD = re.compile(
    r"""(?i)(?:connect\w*|login|ftp\w*|sequelize|wifi\w*\.begin|(?:create|add)_?\w*user|certificate2|store\.load|crypt)"""
    r"""\([^()]*$|["'](?:root|admin|sa|postgres|[\w.]+@[\w.]+)["']$|addlogin|auth\w* ?= ?[(\[]"""
)
_ANCHOR = re.compile(r"^(?:/[\w-]+|.\d+)#[A-Za-z][a-z]{3}[\w-]*$|^/[A-Za-z-]+#\d+$")
_PROMPT = re.compile(r"\s*+(?:\S{0,60}[$%] |>>> |\((?:Pdb|gdb)\) |In \[\d+\]: |irb\S+ )")
_REACH = 160


def secret_spans(text: str, names: TellingNames) -> Iterator[Span]:
    yield from _passwords(text)
    yield from _random_words(text)
    yield from _near_a_mention(text, names)
    yield from _arguments(text)
    if not has_run(text, "[0-9a-f]", 32):
        return
    for variable in _HEX_VARIABLE.finditer(text):
        if len(set(variable[1])) > 11 and (not is_something_else(text, variable.start(1)) or "APPID" in variable[0]):
            yield variable.span(1)


def _around(text: str, start: int, end: int) -> str:
    """Return the rest of the word's line, and the lines above and below."""
    above = "\n".join(text[max(0, start - _REACH) : start].rsplit("\n", 2)[-2:])
    return above + " " + "\n".join(text[end : end + _REACH].split("\n", 2)[:2])


def _passwords(text: str) -> Iterator[Span]:
    """People make passwords of words, digits and symbols, as rules for passwords ask them to."""
    for found in matches_in_runs(_WORD_WITH_A_DIGIT, text, r"[\w!@#$%^&*+-]", 7, holding="[0-9]"):
        word, (start, end) = found[0].rstrip("*"), found.span()
        if not re.search(r"[A-Za-z].*[A-Za-z].*[A-Za-z]", word) or re.search(r"&&|^return!|%0?\d[dx]", word):
            continue
        is_variable = re.search(r"[A-Z]{2}=[\"']?$", text[max(0, start - 4) : start]) and len(word) >= 20
        is_sure = _is_strong(word) or (is_variable and _alternates(word) and not is_something_else(text, start))
        if (
            not (is_sure or _is_chosen(word))
            or values.is_template(word)
            or _ANCHOR.search(text[max(0, start - 1) : end])
        ):
            continue
        if is_sure or (_ABOUT_LOGGING_IN.search(_around(text, start, end)) and not _is_code(text, start, end)):
            yield start, start + len(word)


def _is_strong(word: str) -> bool:
    has_each_kind = all(re.search(kind, word) for kind in ("[A-Z]", "[a-z].*[a-z].*[a-z]", r"!|[@#$&%^]\w|\d[@#$%&*]$"))
    is_reference = re.search(r"@v?\d+$|@[0-9a-f]{40}|[a-z]#[a-z]\w*$|#L\d|%[0-9A-F]{2}|%[sd]|\$[a-z\d]+$|&#", word)
    return len(word) >= 9 and has_each_kind and not (is_reference and not values.is_generated(word))


def _is_chosen(word: str) -> bool:
    if _NAMES_CODE.search(word):
        return False
    if chosen := _CHOSEN.fullmatch(word):
        return len(word) >= 9 and len(chosen[1]) > 1 and not values.is_made_of_words(word)
    has_symbol = re.search(r"[a-z\d][!#$&]|[a-z]@\d{3}|[a-z]@[a-z]+\d", word)
    swaps_letters = len(re.findall(r"[A-Za-z][0134578][a-z]", word)) > 1 and re.search(r"[g-z]", word)
    swaps_letters = swaps_letters or re.fullmatch(
        r"[A-Z][a-z]*[0134][a-z][\w-]*\d{2,4}|\w+(?i:passw0rd|s3cr[3e]t)\w*", word
    )
    is_random = word.isalnum() and len(word) >= 8 and _is_random(word)
    return bool(has_symbol or swaps_letters or is_random or _alternates(word)) and values.is_unmistakable(word)


def _alternates(word: str) -> bool:
    """Letters and digits take turns, and it is no digest, which would be in hex."""
    return len(re.findall(r"[A-Za-z]\d", word)) > max(2, len(word) // 8) and bool(
        re.search(r"[g-wG-W].*[g-wG-W]", word)
    )


def _is_code(text: str, start: int, end: int) -> bool:
    is_named = _DECLARES.search(line_before(text, start, 12)) or re.match(r" ?=|:\s|[\"']:|/", text[end : end + 2])
    before = line_before(text, start)
    is_passed = before.endswith("=") and text.startswith((",\n", ")"), end)
    if _is_beside_base64(text, start, end):
        return True
    return bool(is_named) or is_passed or before.startswith(("from ", "import ")) or is_something_else(text, start)


def _is_random(word: str) -> bool:
    """Names mix cases and digits too, but most of their letters make words."""
    if not (re.search("[a-z].*[A-Z]", word) and re.search("[g-z]", word) and re.search("[G-Z]", word)):
        return False
    if not values.is_generated(word) or values.is_camel_case(word):
        return False
    in_words = sum(len(run) for run in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{5,}", word) if not values.is_generated(run))
    return in_words < 0.7 * len(word)


def _random_words(text: str) -> Iterator[Span]:
    """Ids and digests look random too, but they say what they are. Other base64 fills many lines."""
    for found in matches_in_runs(_RANDOM_WORD, text, r"[\w+/=-]", 16, holding="[G-Z]"):
        word, (start, end) = found[0], found.span()
        if (
            len(word) > 100
            or word.islower()
            or re.search(r"^[A-Za-z][a-z]{1,11}[_-]|^/|(?i:ghijklmnop)", word)
            or not _is_random(word)
        ):
            continue
        if sum(map(word.count, "_-/")) > 1 + len(word) // 12 or len(set(word)) < min(len(word) * 0.6, 28):
            continue
        if not re.search(r"\d", word) and (
            len(word) < 20 or "_" in word or len(re.findall(r"[A-Z][a-z]{3}", word)) > len(word) // 12
        ):
            continue
        if not (is_something_else(text, start) or _is_beside_base64(text, start, end)):
            yield start, end


def _is_beside_base64(text: str, start: int, end: int) -> bool:
    if not re.fullmatch(r"[\w+/=-]+", text[start:end]):
        return False
    neighbours = text[max(0, start - 160) : start] + "\n" + text[end : end + 160]
    return bool(re.search(r"(?<![A-Za-z\d+/])(?=\w{0,20}[G-Z+/])[A-Za-z\d+/]{60}|-{3}BEGIN|;base64,", neighbours))


def _near_a_mention(text: str, names: TellingNames) -> Iterator[Span]:
    """Soon after a password is mentioned, any word that is neither a word nor a name may be it."""
    done = 0
    for (start, end), strength in names:
        if strength is Strength.KEY or end <= done:
            continue
        done = end + _REACH // 4 if "\n" not in text[end : end + _REACH // 4] and strength is Strength.PASSWORD else end
        is_asked = bool(_PROMPT.match(line_before(text, start)))
        for found in _WORD.finditer(text, end, end + _REACH + 100):
            word, between = found[0].rstrip(".*?"), text[end : found.start()]
            if len(between) > _REACH or between.count("\n") > 2:
                break
            after = text[found.end() : found.end() + 20].partition("\n")[0]
            if "\n" in between:
                is_it = _is_an_answer(between, after) and (
                    _is_odd(word, strength) or (is_asked and values.is_secret(word, strength) and not word.istitle())
                )
            else:
                is_it = strength is Strength.PASSWORD and _is_said(between, word, after) and _is_odd(word, strength)
            if is_it and not is_something_else(text, found.start()):
                yield found.start(), found.start() + len(word)


def _is_odd(word: str, strength: Strength) -> bool:
    if values.is_expression(word) or re.search(r"=[^=]|\.[a-z]{2,4}$|^[a-z.-]+/|\d\.\d", word):
        return False
    if strength is Strength.TOKEN:
        return len(word) >= 16 and values.is_unmistakable(word) and values.is_generated(word)
    return values.is_unmistakable(word) or _is_run_together(word)


def _is_an_answer(between: str, after: str) -> bool:
    """The word has the next line to itself, as a command's output does."""
    line, *skipped, before = between.split("\n")
    is_alone = _ANSWERS.fullmatch(before) and re.fullmatch(r"""["']?(?:</\w+>)?%?\s*""", after)
    is_next = all(not each.strip() or each.lstrip().startswith("@@") for each in skipped)
    return bool(is_alone) and is_next and not line.rstrip().endswith((",", ";", ".", "(", "{"))


def _is_said(between: str, word: str, after: str) -> bool:
    is_code = re.search(r"[\w)][(\[]|\S=|[;{}]|\. [A-Z]|\w\.\w+[,)]", between) or re.match(r"""["']?:| ?=""", after)
    is_listed = re.fullmatch(r"""["']?(?:, ["']?[\w-]*["']?)+""", between) and after.strip("\"'").startswith(",")
    ends_clause = not re.match(r" [a-z]{4}", after) or not values.is_made_of_words(word)
    return ends_clause and not is_code and not is_listed


def _arguments(text: str) -> Iterator[Span]:
    """A call that logs in takes the password after the account's name."""
    for argument in re.finditer(r""",(?<=["'\w],) ?b?(["'])([^\s"'/{}]{8,80}+)\1(?=[,).\]])""", text):
        if _is_odd(argument[2], Strength.PASSWORD) and _TAKES_A_PASSWORD.search(
            line_before(text, argument.start(), 100)
        ):
            yield argument.span(2)


def _is_run_together(word: str) -> bool:
    is_name = re.fullmatch(r"(?:[A-Z]{0,5}[a-z]{2,})+[A-Z]{0,4}", word) and not word[1:].islower()
    return values.is_too_long_for_a_word(word) and not (is_name and not values.is_generated(word))
