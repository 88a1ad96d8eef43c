"""Says where a setting's unquoted value ends, and whether it is a secret or a piece of code."""

import re
from functools import cached_property

from edgecoder.privacy import values
from edgecoder.privacy.literals import string_at
from edgecoder.privacy.names import Strength, TellingName, has_clue
from edgecoder.privacy.views import Span

_STARTS_LINE = re.compile(
    r"""(?:^|["'`])[\s*-]*+(?:(?i:export|env|arg|set|readonly|local|declare -x) |Environment=|\$env:)?[\w./:@\[\]-]*$"""
)
_IN_A_LIST = re.compile(r"(?:[;?&]|\w[,=](?! )|=\S++(?<!,) |; |\s-D|\s-[e-]|\s/)[\w. -]*$")
_WORD = re.compile(r"(?:[^\s\\]|\\ |\\(?![nrt\"'\n\\])|\\\\(?![nrt\"'\\])){1,20000}")
_USED_IN_CODE = re.compile(
    r"(?<![\w\"'/:@=.-])([A-Za-z_]\w*+)(?=[(\[)]|\.\w|,[ \n]| ?[:=] | in | is )|(?:import|as|class|def|return) (\w++)"
)
_CLOSERS = {")": "(", "]": "[", "}": "{"}


class UnquotedReader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.skip_to = 0  # the end of a long word, which no later name should read again

    @cached_property
    def _variables(self) -> set[str]:
        return {first or second for first, second in _USED_IN_CODE.findall(self.text)}

    @cached_property
    def _has_sections(self) -> bool:
        return bool(re.search(r"""(?m)^ ?\[[\w "./:-]++\]$""", self.text))

    def secret_at(self, start: int, name: TellingName, sign: str, before: str, quote: str) -> Span | None:
        """An unquoted value is a secret in a configuration file, and an expression in code."""
        text = self.text
        word = _WORD.match(text, start)
        if not word or (name.strength is Strength.KEY and not name.text.isupper() and not values.is_generated(word[0])):
            return None
        if len(word[0]) > 300:
            self.skip_to = word.end() - 300
        starts_line = bool(_STARTS_LINE.search(before)) and not re.search(r"\b(?:self|this|cls)\.\w*$", before)
        in_a_list = sign == "=" and (name.text[0] == "-" or bool(_IN_A_LIST.search(before)))
        value = _trimmed(word[0], quote, before if in_a_list or quote or not starts_line else None)
        end = start + len(value)
        rest = text[end : end + 200].partition("\n")[0]
        ends_line = bool(re.match(r"""\s*(?:$|\\$|\\+[rn])|\s+[#;]|["'`]""", rest))
        is_variable = sign == "=" and name.text.isupper() and rest[:1] not in (",", ")")
        is_shouted = name.text.isupper() and ":" in sign and starts_line and value.islower()
        is_data = is_variable or is_shouted or in_a_list or bool(quote) or (sign == "value" and ends_line)
        if starts_line and not ends_line and not quote and (phrase := self._phrase(start, name, sign)):
            return phrase
        if quote and is_variable and before.endswith(quote) and (whole := string_at(text, name.start - 1)):
            value, end = text[start : whole[1]], whole[1]
        if in_a_list and re.fullmatch(r"\{[^{}]+\}", value) and values.is_no_name(value[1:-1]):  # as ODBC quotes it
            return start + 1, end - 1
        if sign == ":" and quote and not values.is_no_name(value):
            return None
        if values.is_code_word(value) or (name.text.lower().endswith("cookie") and "=" in value.rstrip("=")):
            return None
        if value.lower() in ("bearer", "basic", "token", "bot") and (after := _WORD.match(text, end + 1)):
            value = _trimmed(after[0], quote, before)
            return (after.start(), after.start() + len(value)) if values.is_unmistakable(value) else None
        is_promoted = is_variable and starts_line and name.strength is Strength.TOKEN and len(value) >= 10
        if not values.is_secret(value, Strength.PASSWORD if is_promoted else name.strength, name.text) or (
            name.text.endswith("PWD") and value[0] == "/"
        ):
            return None
        if values.is_expression(value) and not (is_data and _is_only_by_chance_code(value)):
            return None
        if re.fullmatch(r"[-+]?(?:\d{1,3}|0x\w{1,8}|[\d_]*\.\d+)", value):
            return None
        if not re.fullmatch(r"[\w$]+", value):
            is_whole = is_data or (starts_line and ends_line and value[0] not in "([{" and value[-1] not in "([{,")
            return (start, end) if is_whole or values.is_no_name(value) else None
        if value.isdigit() or (len(value) >= 16 and values.is_generated(value)):
            return start, end
        if is_variable or is_shouted:
            return None if values.is_made_of_words(value) and value.isupper() and "_" in value else (start, end)
        if value.lower() == name.text.lower().lstrip("-") or (value in self._variables and not (quote or in_a_list)):
            return None
        if values.is_no_name(value):
            return start, end
        names_code = has_clue(value) or re.search(r"(?i:hash|pw|str$)|_|^[A-Z]+$", value)
        is_indented_code = "=" in sign and before.startswith(("  ", "\t")) and not self._has_sections
        is_setting = in_a_list or sign == "value" or (starts_line and ends_line and not is_indented_code)
        is_in_a_command = sign == "=" and not re.search(r"[(,] ?[\w.]*$|^\s+$", before) and rest[:1] not in (",", ")")
        if is_in_a_command and name.strength is Strength.PASSWORD and not has_clue(value):
            return start, end
        if names_code and not (is_setting and value.isalpha() and value.islower() and "=" not in sign[1:]):
            return None
        return (start, end) if is_setting or (ends_line and sign == ": " and len(value) >= 8) else None

    def _phrase(self, start: int, name: TellingName, sign: str) -> Span | None:
        """A pass phrase is a few words that fill the line, and are no sentence about the password."""
        line = self.text[start : start + 300]
        phrase = re.match(r"[^\W_][\w!'-]*+(?: [\w!'-]++){1,23}(?= *(?:$|\n| #))", line)
        if not phrase or name.strength < Strength.PASSWORD or (sign == "=" and re.match(r"\S*\d\S* ", line)):
            return None
        words = phrase[0].split()
        is_variable = name.text.isupper() and sign == "="
        is_prose = (
            values.is_sentence(" ".join(words[:10]))
            or has_clue(phrase[0])
            or (words[0].istitle() and len(words) < 4)
            or values.is_code_word(words[0])
        )
        if is_variable or (not is_prose and len(words) > 2) or (len(words) >= 12 and "mnemonic" in name.text.lower()):
            return start, start + phrase.end()
        return None


def _is_only_by_chance_code(value: str) -> bool:
    """In an env file `open.sesame` is a password, but `os.environ["A"]` and `settings.PASSWORD` are still code."""
    return not has_clue(value) and not re.search(r"""[(\[]["']|[(\[]$|\(\w*\)$|^\W""", value)


def _trimmed(word: str, quote: str, before: str | None) -> str:
    """Cut off what belongs to the string, list or call around a value. With nothing around it, that is little."""
    if quote:
        word = word.partition(quote)[0]
    if before is None:
        word = re.sub(r"[;&]\w[\w ]{1,30}=.*", "", word) if re.search(r"[;&][A-Za-z][a-z]{2}\w*=", word) else word
        return word[:-1] if word[-1:] in (",", ";") and (len(word) < 30 or word[:-1].isalnum()) else word
    word = re.split(
        r"""[;&,](?=[A-Za-z_][\w.-]{1,40}+=|[A-Za-z][a-z]++$)|&&|["'`](?![\w])|</""" if before else r"$", word
    )[0]
    if re.search(r";[\w ]*$", before) and word[:1] != "{" and not values.is_generated(word.partition(";")[2]):
        word = word.partition(";")[0]
    while word and (word[-1] in ",;." or (word[-1] in _CLOSERS and _CLOSERS[word[-1]] not in word[:300])):
        word = word[:-1]
    return word
