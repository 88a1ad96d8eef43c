"""Finds a secret that stands near the word for it, in prose, in a table, or in a syntax that no other rule knows."""

import re
from collections.abc import Iterator

from edgecoder.privacy import values
from edgecoder.privacy.literals import enclosing_quote
from edgecoder.privacy.names import Strength, TellingNames, has_clue, is_something_else, strength_of
from edgecoder.privacy.runs import matches_in_runs
from edgecoder.privacy.views import Span, line_before

_REACH = 120
_SAYS_WHAT_IT_IS = (" is", " was", ":", " lautet", " é", " è", " là")
_CANDIDATE = re.compile(
    r"""(?<!\w)(?:"([^"\s]{3,500}+)"|'([^'\s]{3,500}+)'|`([^`\s]{3,500}+)`)|([^\s"'`|<>]{6,4000}+)"""
)
_RANDOM_RUN = re.compile(r"(?<![\w+/.%\\-])(?:[a-z\d]{6}\.)?[\w+/-]{16,4000}+={0,2}(?![\w(]|\.\w)", re.A)
_STATED = re.compile(
    r"""(?:[ ]is[ ]generated(?=[ ]for))?"""
    r"""(?:[ ](?:for|of|on|to|at|in|I|we|you|für|vo[mn]|de|d[uoai]|del|para|pour|voor|от|для)"""
    r"""(?:[ ][\w.@'/-]{1,40}+){1,5}?|[ ]\([^()\n]{1,40}+\))?"""
    r"""(?P<verb>[ ](?:is|was|to|as|be|ist|lautet|es|est|é|è|är|er|là|-|—)|'s|:|[ ]?=|[ ]?[是为])"""
    r"""(?:[ ](?:now|still|just|set[ ]to|changed[ ]to|reset[ ]to))?:?\s{1,3}+\**+"""
    r"""(?:["'`“](?P<marked>[^"'`”\n]{3,200}+)["'`”]|(?P<bare>[^\s"'`]{4,200}?)\**+(?=[.,;)]?(?:[\s"']|$)))"""
)
_STATED_PHRASE = re.compile(r" is:? ((?:[a-z]{3,20}+ ){2,9}[a-z]{3,20}+)(?=[.,]?(?:\n|$)|[.,] )")
# Among words of another script, a word in Latin letters stands out.
_IN_ANOTHER_SCRIPT = re.compile(r"(?:[^\x00-\u036f]|[ :=]){1,30}?[\"'`]?([A-Za-z\d][!#-&(-_a-~]{5,200}+)(?<![.,)])")
_IN_GROUPS = re.compile(
    r"""[^\n\d]{0,30}?(?:[:=]| is) ?["']?(\w{4}(?:[ -]\w{4}){3,7}|\d{6,20})(?=["'.,]?(?:\s|$))""", re.A
)
_ENDS_CLAUSE = re.compile(r"""[.,;]?(?:\n|$|["'])|[.,] | (?:and|but|for|if|so)\b""")
_NEXT_WORD = re.compile(
    r"""(?:[`*]{1,2}+(?= +\|))?(?:(?: \\)?\n(?: {0,40}+- )?[ \t]{0,60}+|[ \t]{1,60}+)(?:[057] |(?P<cell>\| ++))?"""
    r"""(?:@?"([^"\n]{3,500}+)"|'([^'\n]{3,500}+)'|`([^`\n]{3,500}+)`|(?P<bare>[^\s"'`]{4,4000}+))"""
)
_DIRECTIVE = re.compile(
    r"(?:^|[\s:(])(?:ENV|ARG|(?i:setenv|setx|set)(?: -\w++)*|#\s?define|def|\w+_param) +[\w./]*$"
    r"|\b(?:login|user|username) (?!API )\S+ (?:privilege \d+ )?$"
)
_PREDICATES = re.compile(
    r"(?=.{0,13}$)\w*(?:ed|ing|ble|ly|ent|ant|ive|ory|ary|al|id|ect|ong|ort|ty|ss|ull|one|ven|own|eak|ay|ys|ion)"
    r"|plain\w*|unique|(?:in)?secure|there|below|above|blank|whatever|never|authentication|options?|arguments?|switch"
)
_ALONE_BELOW = re.compile(r"""[^\n]{0,40}+\n\s{0,40}+(?:```\w*+\s++)?([^\s"'`]{8,4000}+)[ \t]*+(?:\n|$)""")
_NAMED_AFTERWARDS = re.compile(
    r"""(?<![^\s"'`])([^\s"'`]{8,200}+)["'`]?"""
    r"""(?: (?:is|as|for) (?:the|my|our|your|its|an?) (?:\w+ ){0,2}| ?>>? ?[\w~./]*)$"""
)
# A name that says nothing, or none at all, with a value that only a generator of keys makes.
_GENERATED_SETTING = re.compile(r"""(?:(?<=[A-Z]=)|(?<=["'])|(?<= is ))[A-Za-z0-9]{24,64}+(?=["']|\.?(?:\s|$))""")


def secret_spans(text: str, names: TellingNames) -> Iterator[Span]:
    done = 0
    for (start, end), strength in names:
        name = text[start:end]
        if name.lower() == "key" and (kind := re.search(r"[A-Za-z]+[ .]$", text[max(0, start - 16) : start])):
            strength = strength_of(kind[0] + "key") or strength
        # The verb is far commoner than the noun, and the result of `digest("password")` is no secret.
        is_verb = name in ("pass", "Pass") and re.match(r"\n| (?!is |was )", text[end : end + 5])
        if is_verb or re.match(r"""["']\)+ ?[=!]=""", text[end : end + 8]):
            continue
        if strength is Strength.PASSWORD:
            yield from _stated(text, name, end)
            yield from _next_word(text, name, end)
        if strength > Strength.KEY:
            yield from _standing_out(text, name, end)
            yield from _above_or_below(text, start, end, strength)
        if end > done and (strength > Strength.KEY or name.lower().endswith("key")):
            yield from _along_the_line(text, end, strength, _is_prose(text, start, end))
            done = end + 20 if "\n" not in text[end : end + 20] and strength is Strength.PASSWORD else end
    for found in matches_in_runs(_GENERATED_SETTING, text, "[A-Za-z0-9]", 24):
        is_mixed = all(re.search(kind, found[0]) for kind in (r"[g-z]", r"[G-Z]", r"\d.*\d"))
        if is_mixed and values.is_generated(found[0]) and _is_assigned(text, found.start()):
            yield found.span()


def _is_assigned(text: str, start: int) -> bool:
    before = line_before(text, start, 100)
    return bool(re.search(r"""(?:\w ?= ?|\(| is )["']?$""", before)) and not is_something_else(text, start)


def _is_prose(text: str, start: int, end: int) -> bool:
    return not re.match(r"\w\.|.[(\[]", text[max(0, start - 2) : start]) and text.startswith(tuple(" \t:*"), end)


def _stated(text: str, name: str, end: int) -> Iterator[Span]:
    """As in `the password for staging is ...`."""
    stated = _STATED.match(text, end)
    phrase = _STATED_PHRASE.match(text, end)
    if phrase and not (
        values.is_sentence(phrase[1]) or _PREDICATES.fullmatch(phrase[1].split()[0]) or has_clue(phrase[1])
    ):
        yield phrase.span(1)
    if not stated or (stated.start("verb") == end and stated["verb"].strip() in ":="):
        return
    if value := stated["marked"]:
        is_code = "`" in stated[0] and (values.is_expression(value) or "_" in value or len(value) < 8)
        is_secret = not is_code and enclosing_quote(text, end) != text[stated.start("marked") - 1]
    else:
        value = stated["bare"]
        is_word = value.isalnum() and len(value) >= 7 and not _PREDICATES.fullmatch(value) and name.isalpha()
        is_said = is_word and stated["verb"] in _SAYS_WHAT_IT_IS and _ENDS_CLAUSE.match(text, stated.end())
        is_secret = bool(is_said) or values.is_too_long_for_a_word(value)
        is_joined = stated["verb"] != " as" and re.fullmatch(r"[a-z]+(?:_[a-z]+){2,}|[a-z]+(?:[A-Z][a-z]+){2,}", value)
        is_secret = is_secret or (bool(is_joined) and not has_clue(value))
        is_secret = (is_secret or values.is_unmistakable(value)) and not values.is_expression(value)
    if (is_secret or (stated["marked"] and values.is_unmistakable(value))) and values.is_secret(
        value, Strength.PASSWORD, name
    ):
        yield stated.span("marked" if stated["marked"] else "bare")


def _standing_out(text: str, name: str, end: int) -> Iterator[Span]:
    word = None if name.isascii() else _IN_ANOTHER_SCRIPT.match(text, end)
    if word and values.is_secret(word[1], Strength.PASSWORD) and not values.is_expression(word[1]):
        is_stated = re.search(r"[是为為は:\uff1a]|[는은] ", text[end : word.start(1)])
        if values.is_no_name(word[1]) or (is_stated and not word[1].istitle() and not word[1].isupper()):
            yield word.span(1)
    groups = _IN_GROUPS.match(text, end)
    if groups and (name.lower() == "pin" if groups[1].isdigit() else values.is_generated(groups[1].replace(" ", ""))):
        yield groups.span(1)


def _next_word(text: str, name: str, end: int) -> Iterator[Span]:
    """Only space parts the name from the value, as in a directive, after a flag or in a table's row."""
    if not (after := _NEXT_WORD.match(text, end)):
        return
    group, before = after.lastindex or 0, line_before(text, end - len(name))
    value, start = after[group], after.start(group)
    if after["cell"] and not re.search(r"(?:^|\|) *[`*]*[\w ]*$", before):
        return
    if "\n" in text[end:start] and name[0] != "-" and not re.search(r"(?i)\b(?:with|encrypted) $", before):
        return
    if after["bare"]:
        value = value.removesuffix(";")
        rest = text[start + len(value) : start + len(value) + 40]
        fills_line = re.fullmatch(r"\s*[a-z.]*", before) and re.match(r";?[ \t]*(?:\n|$)", rest) and not name.istitle()
        is_flag = name[0] == "-" and not re.fullmatch(r"[A-Z_]+\W*", value)
        is_placed = (
            fills_line or is_flag or _DIRECTIVE.search(before) or (after["cell"] and re.match(r" *(?:\||\n|$)", rest))
        )
        is_word = re.fullmatch(r"[A-Za-z]+[.,:)]|[A-Za-z]{1,5}", value) or _PREDICATES.fullmatch(value)
        if values.is_too_long_for_a_word(value[:-1]) and value[-1] in ".,":
            value, is_word = value[:-1], None
        if is_word or value[0] in "-=:(<[{|" or values.is_expression(value):
            return
        if not (is_placed or (name.isalpha() and values.is_too_long_for_a_word(value))):
            return
    elif enclosing_quote(text, end) == text[start - 1] or (
        text[start - 1] == "`" and not values.is_unmistakable(value)
    ):
        return
    if values.is_secret(value, Strength.PASSWORD, name):
        yield start, start + len(value)


def _above_or_below(text: str, start: int, end: int, strength: Strength) -> Iterator[Span]:
    """The value comes before its name, or has the next line to itself, as a command's output does."""
    before = line_before(text, start)
    named = _NAMED_AFTERWARDS.search(before[-120:]) if before.endswith((" ", "/", ".")) else None
    if named and values.is_no_name(named[1]) and not values.is_expression(named[1]):
        offset = start - len(before[-120:])
        yield offset + named.start(1), offset + named.end(1)
    if (below := _ALONE_BELOW.match(text, end)) and not re.search(r"[(\[,;]|=[^=]|\w\.\w|:$", below[1][:300]):
        is_output = (
            strength is Strength.PASSWORD
            and (before.lstrip().startswith("$ ") or not before.strip())
            and text[end] == "\n"
        )
        is_output |= strength is Strength.PASSWORD and text[end : below.start(1)].rstrip().endswith(":")
        if values.is_unmistakable(below[1]) or (is_output and values.is_too_long_for_a_word(below[1])):
            yield below.span(1)


def _along_the_line(text: str, start: int, strength: Strength, is_prose: bool) -> Iterator[Span]:
    """Look along the name's line, and on the next if this one is unfinished."""
    line, _, below = text[start : start + _REACH].partition("\n")
    stop = start + len(line)
    if below and line.rstrip().endswith((":", " is", "=", "(", "[", "{")):
        stop += 1 + len(below) - len(below.lstrip()) + len(below.lstrip().partition("\n")[0])
    if not re.search(r"\d|[A-Za-z]{8}", text[start:stop]):
        return
    for run in _RANDOM_RUN.finditer(text, start, stop + 20):
        if run.start() < stop and (whole := _RANDOM_RUN.match(text, run.start())):
            is_near = strength > Strength.KEY or (is_prose and run.start() - start < 40)
            if is_near and values.is_generated(whole[0]) and not is_something_else(text, whole.start()):
                yield whole.span()
    if strength is Strength.KEY or not is_prose:
        return
    for candidate in _CANDIDATE.finditer(text, start, min(stop, start + 60) + 200):
        if candidate.start() >= min(stop, start + 60):
            break
        group = candidate.lastindex or 0
        value = candidate[group].rstrip(".,;:)*") if group == 4 else candidate[group]
        is_code = group == 4 and re.search(r"[(\[{=:]|\w\.\w|^\W|/[\w-]+#\d+\b", value)
        if (
            is_code
            or re.search(r"[=(]|, ", text[start : candidate.start()])
            or is_something_else(text, candidate.start())
        ):
            continue
        is_odd = strength is Strength.PASSWORD or (len(value) >= 12 and values.is_generated(value))
        if is_odd and len(value) >= 8 and values.is_unmistakable(value):
            yield candidate.start(group), candidate.start(group) + len(value)
