"""Reads the strings of an expression, in the syntax that most languages share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from edgecoder.privacy.views import Span, line_before

_TOKEN = re.compile(
    r'''(?:[bBrRuUfFLNE@$]{1,2}+\#?)?(?:
        """(?P<a>[^"]{0,20000}+)"""|\'\'\'(?P<b>[^']{0,20000}+)\'\'\'
      | "(?P<c>(?>(?:[^"\\\n]++|\\[\s\S])*))(?:"|$)|'(?P<d>(?>(?:[^'\\\n]++|\\[\s\S]|'')*))(?:'|$)
      | `(?P<e>[^`]{0,4000}+)`|[“‘«「](?P<f>[^\n”’»」]{1,200}+)[”’»」])
    | (?:%[qQ]?|qq?)[({](?P<g>[^\n(){}]{1,500}+)[)}] | \[\[(?P<h>[^\n\[\],"']{6,500}+)\]\]
    | (?P<comment>(?:\#|//)[ ][^\n]{0,200}+)
    | (?P<word>[\w$]{1,200}+) | (?P<sign>\|\||\?\?|\?:|&&|\\\n|[^ \t])''',  # noqa: RUF001
    re.X | re.M,
)
_SPACE = re.compile(r"[ \t]*+")
_FALLBACKS = {"||", "??", "?:", "or", "else", "default", "fallback", "defaultValue", "default_value", "value"}
_FALLBACK_CALL = re.compile(r"(?i)unwrap_or|or_?else|or_?default|if_?(?:empty|blank|null)|default|coalesce|^or$")
_LOOKUP = re.compile(r"(?i)env|^get|fetch|config|setting|propert|^pop$|^str$|^var$|option|lookup|default|^or$")
_WRAPPER = re.compile(
    r"(?i)secret(?:str|bytes|string)?$|^(?:str|string|bytes?|bytearray|some|ok|of|from|new|ptr|b|u|text|nsstring|valueof"
    r"|sensitive|encode|getbytes|\w*64_?decode|decode64|atob|btoa|fromhex|unhexlify|field|ref|usestate|\w*hash\w*|bcrypt"
    r"|md5|sha\d+|crypt|make_password|\w*plaintext|\w*securestring|tochararray|literal|cow|borrowed)$"
)
_GOES_ON = re.compile(r"\s{0,100}+(?:\|\||\?[?:]?|[+.:]|or\b)")
_STATEMENT = re.compile(r"""\s{0,100}+(?:-|[\w"'.]{1,100}+ ?[:=])""")
_CLOSED_STRINGS = re.compile(r"""(?>(?:"[^"]*+"|'[^']*+'|`[^`]*+`|[^"'`]++)*)""")
_MOST_TOKENS = 60


@dataclass(frozen=True)
class StringLiteral:
    span: Span
    is_the_value: bool  # or its default, and not just an argument of something


def string_at(text: str, position: int) -> Span | None:
    token = _TOKEN.match(text, position)
    return token.span(token.lastgroup) if token and token.lastgroup and len(token.lastgroup) == 1 else None


def strings_of_expression(text: str, position: int) -> Iterator[StringLiteral]:
    """Stop where the expression ends, or soon after it begins."""
    calls: list[tuple[str, int]] = []  # what each open bracket follows, and which argument we are at
    last = word = "="
    expects_value = True
    for _ in range(_MOST_TOKENS):
        space = _SPACE.match(text, position)
        if not (token := _TOKEN.match(text, space.end() if space else position)):
            return
        kind, found, position = token.lastgroup or "", token[0], token.end()
        if len(kind) == 1:
            if calls and text.startswith(":", position):  # a key of a dictionary
                found = word = token[kind]
            else:
                yield StringLiteral(token.span(kind), expects_value)
        elif kind == "comment" or found == "\\\n":
            continue
        elif found == "\n":
            is_unfinished = last in ("=", "+", ".", "||", "??", "?:", "?", "&", "_") and not _is_new_setting(
                text, position
            )
            if not (calls or is_unfinished or _GOES_ON.match(text, position)):
                return
            continue
        elif found in "([{":
            callee = word if last != "=" and (last == word or last in ">!") else ""
            calls.append((callee, 0))
            is_wrapped = bool(_WRAPPER.search(callee)) or (found == "(" and not callee)
            is_fallback = bool(_FALLBACK_CALL.search(callee)) and not _LOOKUP.match(callee[:3])
            expects_value = (
                is_wrapped or is_fallback or (found == "{" and last == ")") or (found != "(" and last == "=")
            )
        elif found in ")]}":
            if not calls:
                return
            calls.pop()
        elif found in ",;":
            if not calls:
                return
            callee, argument = calls[-1]
            calls[-1] = (callee, argument + 1)
            expects_value = argument == 0 and bool(_LOOKUP.search(callee))
        elif found in _FALLBACKS:
            expects_value = True
        elif found in ("if", "and", "&&", "in", "for", "%", "not"):
            expects_value = False
        elif found in "=:" and last == word:
            expects_value = word in _FALLBACKS or (expects_value and text.startswith(":", position))
        last = found
        if kind == "word":
            word = found


def _is_new_setting(text: str, position: int) -> bool:
    return bool(_STATEMENT.match(text, position))


def enclosing_quote(text: str, position: int) -> str:
    """Return the quote of the string that the position is in, as far as its own line shows."""
    before = re.sub(r"""\\.|"{3}|'{3}|(?<=\w\w)'(?=\w)""", "", line_before(text, position, 300))
    return _CLOSED_STRINGS.sub("", before, count=1)[:1]
