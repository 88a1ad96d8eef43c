"""Finds secrets by their names, as in `password = "..."`, in code and in configuration files."""

import re
import string
from collections.abc import Iterator
from functools import cached_property

from edgecoder.privacy import values
from edgecoder.privacy.literals import enclosing_quote, string_at, strings_of_expression
from edgecoder.privacy.names import Strength, TellingName, TellingNames, has_clue, is_something_else
from edgecoder.privacy.unquoted import UnquotedReader
from edgecoder.privacy.views import Span, line_before

_TYPE = r"""(?:[\w.&*?|<>\[\] ]|'static|(?<=\w), (?=[^\n\]:]{1,80}+\])|\([^()\n]{0,60}+\))"""
_SIGN = re.compile(
    rf"""(?P<closed>["'`]?[\])]?\*{{0,2}}+
        (?:\.(?:value|text|Text|prod\w*|dev\w*|default)|(?:,[ ]\w++){{1,2}}(?=[ ]:?=[ ]))?)
    (?:
        (?P<type>[?!]?[ ]?:[ ]?[A-Za-z&\[]{_TYPE}{{1,60}}?[ ](?==)|:[ ]?(?:str|string|String)|\[\w{{0,20}}\]
           |[ ]++(?:As[ ]|CONSTANT[ ])?(?:\*?[Ss]tring|\[\]byte|(?i:n?varchar2?|text)(?:\(\w+\))?)
           |[ ]\{{[ \w;]{{4,30}}\}})?
        [ \t]{{0,80}}+(?P<sign>[!=]==?|=>|:=|[?+]=|\|\|=|\?\?=|<-|->(?=[ ])|=|:(?!:)|：)\*{{0,2}}(?(type)(?<!:))
    )[ \t]{{0,80}}+""",  # noqa: RUF001
    re.X,
)
_FALLBACK = re.compile(r"""["'`]?[\])]{0,2}+\s{0,40}+(?=\|\||\?\?|\?:|or\b|\.(?:unwrap_or|or|getOr)|\{ ?["'])""")
_NEXT_ARGUMENT = re.compile(
    r"""["'`]?\s{0,2}+(?:,|to\b)\s{0,80}+(?:(?:default\w{0,6}|value|fallback)[=:] ?|<<)?|["'][ ]"""
)
_SETTER = re.compile(
    r"(?i)(?:env|get|set|put|add|default|define|config|header|fetch|prop|option|fill|type|string)\w*\(\s*.?$"
    r"|(?<!\w)\{$|\bset .?$"
)
_CALL = re.compile(r"""(?:["']\)|\]["']\))?(?:\.(?:equals|fill|type|send_?[kK]eys|set\w*|to(?:Be|Equal)))?\(""")
_GETTER = re.compile(r"""\((?:self)?\)[^\n]{0,30}+\n\s{0,40}+return (?=["'])|["']\ssend (?=["'])|:["']\nsend | <<< ?""")
_ELEMENT = re.compile(
    r"(?: [^<>]{0,200}+)?>\s{0,200}+(?:<value>\s*+|<string>)?(?:<!\[CDATA\[(.{1,4000}?)\]\]>|([^<]{1,8000}+)<)"
)
_NAMES_AN_ENTRY = re.compile(
    r"""(?i)(?:(?:name|key|id|variable|output|header|env)["']?[ ]?[:=> ][ ]{0,40}+|type=|resource "\w++" )"""
    r"""["']?[\w./:-]*$"""
)
_DECLARES_A_FLAG = re.compile(r"""(?:argument|option)\((?:["']-\w["'], )?["']$""")
_ENTRY_VALUE = re.compile(
    r"""(?i)(?<![\w-])(?:(?:parameter|default|string|secret)?[_-]?value|(?:env-?)?default|secret[_-](?:string|data))"""
    r"""["']?[ \t]*+(?:=>|[:=]|[ ](?=["']))[ \t]*+|<(?:(?:param-)?value|string)>(?P<content>[^<]{1,4000}+)<"""
    r"""|(?P<next>(?<![\w/-])(?:name|key|variable|valueFrom)\b["']?[ ]*+[:=>"]|^\}|\},|/>|(?<=\S)["'\w]\)\n|\n\n\S)""",
    re.M,
)
_VALUE_ABOVE = re.compile(r'(?i)\s*+"value": ?"([^"]++)",$')
_COMMENT_LINES = re.compile(r"(?:[ \t]*+(?:#|//)[^\n]{0,200}+\n){1,5}")
_OVER_SEVERAL_LINES = re.compile(r'"([^"\n]{3,200}+(?:\n[^"\n=]{1,200}+){1,20})"$', re.M)
_CONSTANT = re.compile(r"""(?m)(?<![\w.])([A-Za-z_]\w{0,60}+) :?= ["']([^"'\s]{6,200}+)["'];?$""")
_VARIABLE = re.compile(r"[A-Za-z_]\w{0,60}+(?=[,;)\n])")
_BLOCK = re.compile(
    r"""(?:[|>][-+\d]{0,2}|<<[-~<]?[ ]?["']?(?P<end>\w+)["']?[^\n]{0,40}|@["']|\\|)[ \t]*+(?:\#[^\n]{0,200})?\n"""
)
_TEMPLATE_DEFAULT = re.compile(r"""["']\$?\{\{[^{}\n]{0,200}?(?:\| ?default[( ]|\|\| )(?=["'])""")
_CHILD = re.compile(r"""["']?([\w.-]++)["']?(?:: ++| = |=(?=[^=\s]))["']?(.*?)["',]{0,3}$""")
_LINE = re.compile(r"([ \t]*+)(- )?([^\n]*+)\n?")
_OPENS_A_CLAUSE = re.compile(r"(?:^\s*(?:el)?if |\bcase |\? |^\s*(?:for|while|with|class) )[^{(,]*$")
_LONG_WORD = re.compile(r"[\w+/=!@#$%^&*-]{16}")
_SHELL_DEFAULT = re.compile(r":[-=]?(?![?+])([^{}\n]{1,500}+)\}")
_NEXT_CELL = re.compile(r":?</t[dh]>\s*+<td>([^<]{1,500}+)<")
_READS = re.compile(r"(?i)_?(?:get|read|ask|prompt|load|find|fetch|is|has|test|require)|\w*(?:error|field)")
_PATH_CHARACTERS = string.ascii_letters + string.digits + "_.:/#-"
_ENTRY_REACH = 500


def secret_spans(text: str, names: TellingNames) -> Iterator[Span]:
    reader, done = _SettingsReader(text), 0
    for (start, end), strength in names:
        if start >= max(done, reader.unquoted.skip_to):
            for span in reader.secrets_of(TellingName(text[start:end], start, end, strength)):
                yield span
                if 0 <= span[0] - end < 4:
                    done = span[1]


class _SettingsReader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.unquoted = UnquotedReader(text)

    @cached_property
    def _constants(self) -> dict[str, Span]:
        return {found[1]: found.span(2) for found in _CONSTANT.finditer(self.text)}

    def secrets_of(self, name: TellingName) -> Iterator[Span]:
        text, end = self.text, name.end
        if (
            name.strength is Strength.KEY
            and not name.text.isupper()
            and not _LONG_WORD.search(text, end, end + _ENTRY_REACH)
        ):
            return
        before = line_before(text, name.start)
        lead = before.rstrip(_PATH_CHARACTERS)  # what precedes a name such as `spring.datasource.password`
        if lead.endswith("${") and text.startswith(":", end):
            if default := _SHELL_DEFAULT.match(text, end):
                yield from self._if_secret(default.span(1), name)
            return
        if lead.endswith("<") and (element := _ELEMENT.match(text, end)):
            yield from self._if_secret(element.span(element.lastindex or 0), name)
        if before.endswith(">") and (cell := _NEXT_CELL.match(text, end)):
            yield from self._if_secret(cell.span(1), name, is_sure=False)
        if _NAMES_AN_ENTRY.search(before[-60:]) or (name.text.startswith("--") and _DECLARES_A_FLAG.search(before)):
            yield from self._entry(name, before)
        if getter := _GETTER.match(text, end):
            yield from self._strings(getter.end(), name, is_sure=False)
        elif sign := _SIGN.match(text, end):
            yield from self._assigned(name, sign, before)
        elif fallback := _FALLBACK.match(text, end):
            yield from self._strings(fallback.end(), name)
        elif text.startswith("]\n", end) and lead.strip() == "[":  # a section of an INI file
            yield from self._children(end + 2, -1, name)
        elif call := _CALL.match(text, end):
            is_setter = name.strength > Strength.KEY or name.text.lower().startswith(("set", "with"))
            if is_setter and not before.endswith(("def ", "function ")):
                yield from self._strings(call.end() - 1, name, is_sure=not _READS.match(name.text))
        elif lead.endswith(tuple("\"'`{")) or before.endswith(":"):
            argument = _NEXT_ARGUMENT.match(text, end)
            if argument and string_at(text, argument.end()):
                call_text = text[max(0, name.start - 100) : name.start].rstrip(_PATH_CHARACTERS)
                is_sure = bool(_SETTER.search(call_text)) or name.text.startswith("--")
                yield from self._strings(argument.end(), name, is_sure)

    def _if_secret(self, span: Span, name: TellingName, is_sure: bool = True) -> Iterator[Span]:
        """Each line of a value is a span of its own, so that no placeholder hides a gutter."""
        start, end = span
        lines = [line.span() for line in re.compile(r"\S(?:[^\n]*[^\s\\])?").finditer(self.text, start, end)]
        if len(lines) == 1 and "\n" not in self.text[start:end] and self.text[start - 1] != ">":
            lines = [span]
        is_sure = is_sure and len(lines) == 1
        strength = name.strength if is_sure else min(name.strength, Strength.TOKEN)
        for start, end in lines:
            if scheme := re.compile(r"(?i)(?:bearer|basic|token|bot) ").match(self.text, start, end):
                start, strength = scheme.end(), min(strength, Strength.TOKEN)
            if values.is_secret(self.text[start:end], strength, name.text):
                yield start, end

    def _strings(self, position: int, name: TellingName, is_sure: bool = True) -> Iterator[Span]:
        follows_secret = False
        for literal in strings_of_expression(self.text, position):
            start, end = literal.span
            value = self.text[start:end]
            if follows_secret and re.fullmatch(r"""["'][\s+.&\\]*[bru]?["']""", self.text[position:start]):
                spans = [literal.span] if re.fullmatch(r"[^\s{}]{2,}", value) else []
            elif re.match(r"\s*[+,)%;.]\s|\.\w+\(", value):
                spans = []  # what lies between two strings
            elif literal.is_the_value or not (_is_a_name(value) or is_something_else(self.text, start)):
                is_plain = start - position < 4 or (literal.is_the_value and not value.isupper())
                spans = list(self._if_secret(literal.span, name, is_sure and is_plain))
            else:
                spans = []
            yield from spans
            if follows_secret := bool(spans):
                position = end

    def _entry(self, name: TellingName, before: str) -> Iterator[Span]:
        """The name is itself a value, as in `name: DB_PASSWORD`, and the secret is in a field nearby."""
        fields = _ENTRY_VALUE.finditer(self.text, name.end + 1, name.end + _ENTRY_REACH)
        is_block = self.text.startswith('" {', name.end)  # of Terraform, in which a name begins no other entry
        field = next((each for each in fields if not (is_block and each["next"] and each[0] != "}")), None)
        above = line_before(self.text, max(0, name.start - len(before) - 1))
        if element := re.compile(r"""["'][^<>]{0,100}+(?<!/)>([^<\n]{1,4000}+)</""").match(self.text, name.end):
            yield from self._if_secret(element.span(1), name)
        elif earlier := re.match(r"\s*- value: ", above) if not before.lstrip().startswith("-") else None:
            yield from self._value(name.start - len(before) - 1 - len(above) + earlier.end(), name, "value", "")
        elif (earlier := _VALUE_ABOVE.match(above)) and not (field and not field["next"]):
            start = name.start - len(before) - 1 - len(above)
            yield from self._if_secret((start + earlier.start(1), start + earlier.end(1)), name)
        elif field and field["content"]:
            yield from self._if_secret(field.span("content"), name)
        elif field and not field["next"] and self.text.count("\n", name.end, field.start()) < 16:
            yield from self._value(field.end(), name, "value", line_before(self.text, field.start()))
        elif earlier := re.search(r"""(?i)\bvalue["']?(?:=|: ?)["']([^"']++)["'][^<>{}]*$""", before):
            start = name.start - len(before)
            yield from self._if_secret((start + earlier.start(1), start + earlier.end(1)), name)

    def _assigned(self, name: TellingName, sign: re.Match[str], before: str) -> Iterator[Span]:
        text, position = self.text, sign.end()
        quote = "" if sign["closed"][:1] in ("'", '"', "`") else enclosing_quote(text, name.start)
        if quote and text.startswith(quote, position) and not re.match(r"\w", text[position + 1 : position + 2]):
            return  # the string that holds the name ends here, as in `input("Password: ")`
        ends_clause = sign["sign"] == ":" and _OPENS_A_CLAUSE.search(before)
        if ends_clause and (text.startswith("\n", position) or not values.is_sentence(before.replace("if ", "", 1))):
            return
        if name.text.isupper() and re.match(r"=[=>]\S{8}", text[name.end : name.end + 10]) and not before.strip():
            yield from self._value(name.end + 1, name, "=", before)  # the rest of the sign begins the value
            return
        if re.fullmatch(r"\s*(?:\w+, ?)+", before) and sign["sign"] in ("=", ":="):
            skipped = re.compile(rf"""(?:(?:"[^"\n]*+"|'[^'\n]*+'|[\w.]++), ?){{{before.count(",")}}}""").match(
                text, position
            )
            position = skipped.end() if skipped and sign[0][0] == " " else position
        if sign["sign"][:2] in ("==", "!="):
            if string_at(text, position) and ")" not in sign["closed"]:
                yield from self._strings(position, name)
            return
        variable = _VARIABLE.match(text, position)
        if variable and name.strength is Strength.PASSWORD and variable[0] in self._constants:
            yield from self._if_secret(self._constants[variable[0]], name)
        is_code = bool(sign["type"]) or (sign["sign"] in ("=>", "<-", "+=") and not re.search(r"\[$", before))
        if is_code:
            yield from self._strings(position, name)
        else:
            yield from self._value(position, name, sign[0][len(sign["closed"]) :], before, quote)

    def _value(self, position: int, name: TellingName, sign: str, before: str, quote: str = "") -> Iterator[Span]:
        if tag := re.compile(r"(?:!!?[a-z]+|&[a-z][\w-]*) +(?=\S)").match(self.text, position):  # of YAML
            position = tag.end()
        if block := _BLOCK.match(self.text, position):
            yield from self._block(block, name, sign, before)
        elif sign == "=" and not before.strip() and (lines := _OVER_SEVERAL_LINES.match(self.text, position)):
            for line in re.compile(r"[^\n]+").finditer(self.text, *lines.span(1)):  # as an env file allows
                yield from self._if_secret(line.span(), name)
        elif string_at(self.text, position):
            yield from self._strings(position, name)
            if default := _TEMPLATE_DEFAULT.match(self.text, position):
                yield from self._strings(default.end(), name)
        elif self.text.startswith("$(cat <<", position) and (block := _BLOCK.match(self.text, position + 6)):
            yield from self._block(block, name, sign, before)
        elif not self.text.startswith(('["', "['", '("', "('"), position) and (
            span := self.unquoted.secret_at(position, name, sign, before, quote)
        ):
            yield span
        elif not quote:
            yield from self._strings(position, name)

    def _block(self, block: re.Match[str], name: TellingName, sign: str, before: str) -> Iterator[Span]:
        """The value is on the lines below."""
        text, position = self.text, block.end()
        is_text = block[0][0] in "|><@"
        indent = len(before) - len(before.lstrip(" \t-"))
        if not is_text and (comments := _COMMENT_LINES.match(text, position)):
            position = comments.end()
        if not is_text and (sign.strip() != ":" or string_at(text, position + _indent_at(text, position))):
            yield from self._strings(position - 1, name)
        position += text.startswith("\n", position)
        if _CHILD.match(text[position : position + 300].lstrip(" \t-").partition("\n")[0]):
            yield from self._children(position, -1 if block["end"] else indent, name)
            return
        for number in range(200 if is_text else 20):
            line = _LINE.match(text, position)
            if not line or not line[3] or line[3].strip() in (block["end"], '"@', "'@") or len(line[3]) > 20000:
                return
            content, position = line[3].rstrip(), line.end()
            is_inside = len(line[1]) > indent or bool(line[2]) or block[0][0] in "<@"
            span = (line.start(3), line.start(3) + len(content))
            if is_text and is_inside:
                yield from self._if_secret(span, name, is_sure=number == 0)
            elif (number == 0 or line[2]) and not string_at(text, span[0]):
                is_alone = is_inside or block[0][0] == "\\" or not text[position : position + 40].strip()
                if content.endswith(":") or not (is_alone or values.is_unmistakable(content)):
                    return
                if found := self.unquoted.secret_at(span[0], name, ": ", "" if is_inside else "(", ""):
                    yield found
            elif line[2] and (item := string_at(text, span[0])):
                yield from self._if_secret(item, name, is_sure=False)
            else:
                return

    def _children(self, position: int, indent: int, name: TellingName) -> Iterator[Span]:
        """The name heads other settings, as `secrets:` does. Those with telling names of their own come up later."""
        for _ in range(20):
            line = _LINE.match(self.text, position, position + 5000)
            if not line or not line[3] or len(line[1]) <= indent or line[3][0] == "[":
                return
            position, child = line.end(), _CHILD.match(self.text, *line.span(3))
            if child and not values.is_expression(child[2]):
                if child[1].lower() in ("value", "default"):
                    yield from self._if_secret(child.span(2), name)
                elif not re.search(r"(?i)id|name|user|host|type|from|ref|provider|mode|method", child[1]):
                    holds_many = name.text.lower().endswith(("secrets", "passwords", "tokens"))
                    if _is_a_token(child[2]) or holds_many:
                        yield from self._if_secret(child.span(2), name, is_sure=False)


def _indent_at(text: str, position: int) -> int:
    line = text[position : position + 200]
    return len(line) - len(line.lstrip(" \t"))


def _is_a_token(value: str) -> bool:
    return len(value) >= 12 and values.is_generated(value) and not values.is_expression(value)


def _is_a_name(value: str) -> bool:
    """Tell whether an argument names something, or is a pattern or a message."""
    is_named = has_clue(value) and re.fullmatch(r"[A-Z\d_]+|[a-z\d_./-]+", value)
    return bool(is_named) or not re.fullmatch(r"[\w+/=.~:!@#$%^&*? -]+", value)
