"""Finds secrets by their names, as in `password = "..."`, in code and in configuration files."""

import keyword
import re
from collections import Counter, deque
from collections.abc import Iterator
from typing import Literal

from ahocorasick_rs import AhoCorasick

from edgecoder.privacy.shapes import START, Span, is_template

_SETTING = re.compile(
    rf"""(?:{START}|(?<=[^\w-]-)|(?<=--)|(?<=-D))(?P<name>(?<!\\)[A-Za-z_][\w-]{{1,80}}+)
    (?:
        (?P<closed>\\?["']\]?)?
        (?P<sign>:[ ]?(?:str|bytes|string|String)[ ]?=[ ]?|[ \t]{{0,40}}+(?:===?|=>|:=|[=:])[ \t]{{0,40}}+)
      | (?P<paired>["']?(?:,[ ]?(?=["'])|\)?[ ](?:\|\||\?\?|or)[ ](?=["'])|,?\s{{1,40}}+["']?value["']?[:=][ ]?))
    )""",
    re.X | re.A,
)
_LONGEST_SIGN = 60  # how far a match of _SETTING can reach into the lines after its name
_QUOTED = re.compile(
    r"""[bruf]?(?:\\"([^"\\\n]{1,4000}+)\\"|"((?>(?:[^"\\\n]|\\.){1,4000}))"|'((?>(?:[^'\\\n]|\\.){1,4000}))'"""
    r"""|`([^`\\\n]{1,4000}+)`)"""
)
_BARE = re.compile(r"""(?:[^\s"'`\\,;&(){}\[\]<>]|&(?!\w{1,40}=|&)){1,4000}""")
_LINE_END = re.compile(r"""[ \t]*+(?:$|\r?\n|\\[rn]|#|["'`])""")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_VARIABLE = re.compile(r"""(?<![\w"'])[A-Za-z_]\w*+(?!["'])""")

_PASSWORDS = ("password", "passwd", "passphrase", "pwd", "pass", "psk", "pw")
_TOKENS = {"secret", "token", "credential", "credentials", "auth", "apikey", "authtoken", "authorization", "salt"}
_TOKENS |= {"secretkey", "accesskey", "privatekey", "sessionid", "dockerconfigjson"}
# A name that means a secret holds one of these.
_CLUES = AhoCorasick(sorted({*_PASSWORDS, *_TOKENS, "key"}))
_KEY_KINDS = {"api", "secret", "access", "private", "account", "auth", "client", "encryption", "signing", "master"}
_KEY_KINDS |= {"license", "subscription", "app", "shared", "session", "service", "admin", "preshared", "hmac", "jwt"}
_LOGINS = {"db", "user", "admin", "root", "smtp", "mail", "ftp", "ssh", "sql", "mysql", "redis", "auth", "wifi"}
_IGNORED_SUFFIXES = {"base", "data", "value", "hash", "hex", "b", "prod", "dev", "test", "staging"}
_CODE_WORDS = {*keyword.kwlist, "new", "this", "typeof", "function"}
_CODE_WORDS |= {"true", "false", "null", "nil", "none", "undefined"}
_CODE_WORDS |= {"str", "string", "bytes", "int", "bool", "boolean", "number", "any", "object", "required", "optional"}

Kind = Literal["password", "token", "key"]


def _kind(name: str) -> Kind | None:
    """Say how surely the name means a secret: a `token` may be a lexer's, and a `key` a dictionary's."""
    words = [word.lower() for word in _WORDS.findall(name)]
    while len(words) > 1 and words[-1] in _IGNORED_SUFFIXES:
        words.pop()
    if not words or "public" in words:
        return None
    last = words[-1]
    if last.endswith(_PASSWORDS[:3]) or (
        last in _PASSWORDS and (_LOGINS & set(words) or name.isupper() or name in ("Pwd", "pass", "psk"))
    ):
        return "password"
    if last == "secret" and (len(words) > 1 or name.isupper()):
        return "password"
    if last in _TOKENS or last in _PASSWORDS:
        return "token"
    if last == "key":
        return ("password" if words[-2] in ("api", "secret") else "token") if _KEY_KINDS & set(words[:-1]) else "key"
    return None


def _looks_random(value: str, shortest: int) -> bool:
    if len(value) < shortest or re.search(r"\s", value) or value.startswith(("http://", "https://", "~/", "./")):
        return False
    if re.search(r"[a-z\d](?:Key|Token|Secret)s?$|\[[^]]{0,40}\w-\w", value):  # a type's name, or a pattern
        return False
    changes = len(re.findall(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)", value))
    flips = len(re.findall(r"[a-z][A-Z]", value))
    return changes >= (3 if shortest > 8 else 1) or (len(value) >= 16 and (flips * 7 >= len(value) or value.isdigit()))


def _is_secret_value(value: str, kind: Kind) -> bool:
    if is_template(value):
        return False
    if kind != "password":
        return _looks_random(value, 8 if kind == "token" else 20)
    is_label = " " in value and re.search(r"(?i)\b(?:pass\w*|secret|key)\b|[:?]\s*$|^\W|\W$", value)
    return len(value) >= 4 and not is_label and not re.fullmatch(r"[A-Z_]*(?:PASSWORD|SECRET|KEY)|(?i:required)", value)


def _lines_with_clues(text: str) -> deque[Span]:
    lines: deque[Span] = deque()
    lowered = text.encode("ascii", "replace").lower().decode()  # which, unlike str.lower, keeps the length
    for _, start, _ in _CLUES.find_matches_as_indexes(lowered):
        if not lines or start > lines[-1][1]:
            end = text.find("\n", start)
            lines.append((text.rfind("\n", 0, start) + 1, len(text) if end < 0 else end))
    return lines


def _next_setting(text: str, position: int, lines: deque[Span]) -> re.Match[str] | None:
    """Find the next setting that begins in one of the lines, and drop the lines before it."""
    while lines:
        start, end = lines[0]
        setting = _SETTING.search(text, max(position, start), end + _LONGEST_SIGN)
        if setting and setting.start() < end:
            return setting
        lines.popleft()
    return None


def secret_spans(text: str) -> Iterator[Span]:
    maybe_variables: list[Span] = []
    position, lines = 0, _lines_with_clues(text)
    while setting := _next_setting(text, position, lines):
        position = setting.end()
        kind = _kind(setting["name"])
        if kind is None:
            continue
        if quoted := _QUOTED.match(text, position):
            group = quoted.lastindex or 0
            # `"password", "email"` is a list; and in `"password=" + x + "&"` the quote closes a string.
            is_list = (setting["paired"] or "").rstrip().endswith(",") and not _is_a_default(text, setting)
            is_gap = re.match(r"\s*[+,)%]\s|\.\w+\(", quoted[group]) or _closes_string(text, setting)
            if not is_gap and _is_secret_value(quoted[group], "key" if is_list else kind):
                yield quoted.span(group)
                position = quoted.end()
        elif bare := _BARE.match(text, position):
            verdict = _judge_bare(text, setting, bare, kind)
            if verdict == "secret":
                yield bare.span()
            elif verdict == "unless_variable":
                maybe_variables.append(bare.span())
            position = bare.end() if verdict or len(bare[0]) > 200 else position
    if maybe_variables:
        elsewhere = Counter(_VARIABLE.findall(text))
        elsewhere.subtract(text[start:end] for start, end in maybe_variables)
        yield from (span for span in maybe_variables if elsewhere[text[slice(*span)]] <= 0)


def _is_a_default(text: str, setting: re.Match[str]) -> bool:
    """Tell whether the value is a default, as in `os.getenv("DB_PASSWORD", "...")`."""
    before = text[max(0, setting.start() - 12) : setting.start()]
    return bool(re.search(r"(?i)(?:env|get|default|define|config|header)\( ?.$", before))


def _closes_string(text: str, setting: re.Match[str]) -> bool:
    """Tell whether the quote after the name ends a string that holds the name, as in `input("Password: ")`."""
    quote = text[setting.end()]
    line = text[max(0, setting.start() - 200) : setting.end()].rpartition("\n")[2].replace(quote * 3, "")
    return (
        quote in "\"'" and len(re.findall(rf"(?<![\\\w]){quote}|(?<!\\){quote}(?!\w)|\b[bruf]{quote}", line)) % 2 == 1
    )


def _judge_bare(
    text: str, setting: re.Match[str], bare: re.Match[str], kind: Kind
) -> Literal["secret", "unless_variable", None]:
    """An unquoted value is a secret in a config file, and an expression in code."""
    value, sign = bare[0], setting["sign"] or ":"
    before = text[max(0, setting.start() - 100) : setting.start()].rpartition("\n")[2]
    is_expression = text[bare.end() : bare.end() + 1] in ("(", "[", "{") or re.fullmatch(
        r"[-!~*]*[A-Za-z_$][\w$]{0,30}(?:\??\.[A-Za-z_$][\w$]{0,30})+:?|[-+]?(?:\d{1,3}|0x\w+)|[$/]\w[\w/.-]{0,18}",
        value,
    )
    is_argument = setting["paired"] and "value" not in setting["paired"]
    if is_expression or is_argument or "==" in sign or "=>" in sign or value.lower().rstrip(":.") in _CODE_WORDS:
        return None
    if not _is_secret_value(value, kind) or (setting["name"] == "PWD" and value.startswith("/")):
        return None
    ends_line = bool(_LINE_END.match(text, bare.end()))
    starts_line = bool(
        setting["paired"] or re.search(r"""(?:^|\\n|["'`])[\s#>-]*(?:export |ENV |set )?(?:[\w-]+\.)*$""", before)
    )
    in_a_string = sign == "=" and bool(re.search(r"(?:[;?&:]|--|-D|-e |=\S+(?<!,) |; )[\w.]*$", before))
    if _looks_random(value, 16):
        return "secret"
    if not (in_a_string or (starts_line and ends_line) or (re.search(r"\d", value) and len(value) >= 6)):
        return None
    if not re.fullmatch(r"[A-Za-z_]\w*", value):
        return "secret" if ends_line or sign == "=" or not re.search(r"[-+*/%=|]", value) else None
    names_code = re.search(r"(?i)pass|pw|secret|token|key|hash|_|^(?-i:[A-Z]+|[A-Za-z][a-z]+(?:[A-Z][a-z]+)+)$", value)
    is_env_line = setting["name"].isupper() and sign == "=" and not value.isupper()
    if (names_code and not re.search(r"\d\d|\d\D", value) and not is_env_line) or before.endswith(("self.", "this.")):
        return None
    return "secret" if is_env_line else "unless_variable"
