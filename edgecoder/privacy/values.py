"""Tells a value that could be a secret from a word, a blank to be filled in, a label or a piece of code."""

import keyword
import re
from functools import lru_cache
from itertools import pairwise

from edgecoder.privacy.names import Strength, has_clue, words_of

# Each letter, and the letters that follow it in the words of the standard library.
_FOLLOWERS = """abcdfgiklmnprstuvwxy baeijlorsuy caehiklorstuyc dadefilorsuvyb eabcdefgiklmnopqrstuvwxy faefilortuy
    gaeghilnorstu haeimortuy iabcdefgklmnoprstvxz jaeosu kaeinswy labdefilopstuvy mabeilmopsuy nacdefgiklmnopstuvy
    oabcdefgijklmnoprstuvwx padehiloprstuy qu rabcdefgiklmnoprstuvwy sacehiklmnopstuwy tacefhilmoprstuwy
    uabcdefgilmnoprst vaeio wadehinors xaceipt yceilmnoprst zaeio"""
_USUAL_PAIRS = {(row[0], letter) for row in _FOLLOWERS.split() for letter in row[1:]}
_HEX = re.compile(r"(?:0x)?(?=.*\d)(?=.*[a-f])[0-9a-f]{8,}+(?:-[0-9a-f]{4,}+)*", re.I)
_BLANK = re.compile(
    r"""[$#]?\{\{?[^{}]{0,200}+\}\}?|\$\([^()]{1,200}+\)|\$[A-Z_]{3,}+|^\$[\w:.]++$|%(?:\(\w++\)|-\d\d?)?[sv]\b|%[A-Z_]{2,}+%
    |^<.*>$|^\[[A-Za-z _-]++\]$|^@\w++@$|^[$#]?\{+|\\\(\w++\)""",
    re.X,
)
_MASKED = re.compile(
    r"""[*xX.•#_ -]+|.{0,12}(?:\*{4,}|[xX]{5,}|\.{3}|…).{0,6}|__(?:SECRET|USER)_\d+__
    |(?i:(?:\w{1,12}[-_=])?(?:your|insert|enter|replace)[-_ ][a-z_ -]+|[a-z_ -]+[-_ ]here|redacted)""",
    re.X,
)
_LOCATION = re.compile(
    r"(?:[a-z][\w+]{1,12}://|~/|\.\.?/|[A-Z]:\\|arn:|os\.environ/|/[a-z.][a-z_.-]{1,20}(?:/|$)).*"
    r"|[\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|py|js|ts|html?|p12|jks|pub|gpg|env|conf|md|com|org|io)"
)
_CODE_WORDS = set(
    """true false none new this self typeof function null nil undefined void str string bytes int bool boolean number
    any object required optional unknown never text char varchar float dict list set yes no off on empty unset hidden
    include omit default auto enabled disabled same-origin bearer basic utf-8 utf8 ascii latin1 latin-1 hex base64
    binary md5 sha1 sha256 sha512 bcrypt strict replace ignore""".split()  # noqa: SIM905
)
# These stand where a secret would, in examples and tests.
_STAND_IN = re.compile(
    r"(?i)pass(?:w(?:or)?d)?|pwd?|secret|token|key|[a-z_-]{0,12}api[-_]?key|value|test|salt|sample|foo|bar|fake|dummy|user(?:name)?"
    r"|(?:test|fake|dummy|mock|example|invalid)[-_][a-z_-]{0,20}(?:key|token)"
)
_SENTENCE_WORDS = set(
    """the a an to of for is are if or and with in be not must should you your this that it when from by as use used
    will can was has no please invalid enter""".split()  # noqa: SIM905
)
_MESSAGE_WORD = re.compile(r"(?i)\b(?:required|invalid|must|should|please|enter|not|cannot|error|failed|used?|if)\b")
_NUMBERS_IN_NAMES = re.compile(r"(?<!\d)(?:\d|16|32|64|128|256|384|512|509)(?!\d)")
_WORD_OF_A_NAME = re.compile(r"Key(?![a-rt-z])|Token|Hash|Type|Error|Auth|Cipher")
_CODE = re.compile(
    r"""[-!~*&@:(\[{<]*+[\w$]++"""
    r"""(?>(?:(?>(?:\??\.|::|->|[(\[{<]++|[)\]}>]++\.?|[,|=+*/]|["']++)+)[\w$]*+)*)[;:?!]?"""
)


@lru_cache(maxsize=256)
def is_generated(value: str) -> bool:
    """Tell whether its letters and digits follow each other as in random text, and unlike words and names."""
    value = value[:300]
    if _HEX.fullmatch(value):
        return True
    odd = pairs = 0.0
    for at, (first, second) in enumerate(pairwise(value)):
        if not (first.isalnum() and second.isalnum() and first.isascii() and second.isascii()):
            continue
        pairs += 1
        if first.isdigit() or second.isdigit():
            odd += 0.2 if first.isdigit() == second.isdigit() else 1
        elif first.islower() and second.isupper():
            word = value[at + 2 : at + 4]
            odd += 0.2 if word.isalpha() and word.islower() else 1
        else:
            odd += (first.lower(), second.lower()) not in _USUAL_PAIRS
    is_snake_case = "_" in value and (value.islower() or value.isupper()) and not re.search(r"[^\w]|[^_]{16}", value)
    return odd >= 3 and odd >= (0.55 if is_snake_case else 0.3) * pairs


def is_random_with_symbols(value: str) -> bool:
    """As in a WordPress salt. Its spaces and brackets can pass for a label, a template or a pattern by chance."""
    if not 32 <= len(value) <= 128 or len(set(value)) < min(0.6 * len(value), 34):
        return False
    is_written = re.search(r"a-z|A-Z|0-9|abcd|ABCD|0123|\\|[a-z]{9}", value)  # a pattern, an alphabet or words
    return not is_written and len(set(re.findall(r"[^\w\s]", value))) >= 6 and is_generated(value)


def is_template(value: str) -> bool:
    """Tell whether the value is a blank to be filled in, such as ${PASSWORD}, or is masked already."""
    value = value[:300]
    if _MASKED.fullmatch(value) or _STAND_IN.fullmatch(value):
        return True
    rest, blanks = _BLANK.subn(" ", value)
    # Random symbols make what looks like a blank now and then.
    return bool(blanks) and not is_generated(rest if value[0] in "{<" or value[:2] == "${" else value)


def is_code_word(value: str) -> bool:
    return value.lower() in _CODE_WORDS or keyword.iskeyword(value)


def is_camel_case(value: str) -> bool:
    """Names such as `X25519PrivateKey` pass for random, but they hold capitalized words."""
    words = [word.lower() for word in re.findall(r"[A-Z][a-z]{2,}", value[:300])]
    length = sum(len(word) for word in words if re.search("[aeiou]", word) and _USUAL_PAIRS.issuperset(pairwise(word)))
    return length > 0.5 * len(value) or (length > 0.1 * len(value) and bool(_WORD_OF_A_NAME.search(value)))


def is_too_long_for_a_word(value: str) -> bool:
    """Several words run together, as people make passwords, and unlike the names in code."""
    if len(value) >= 12 and value.isalpha() and sum(map(str.isupper, value)) * 3 > len(value) and not value.isupper():
        return not is_camel_case(value)
    if has_clue(value) or (
        len(value) < 16 and re.search(r"(?:tion|ment|ity|ly|ed|ing|[ae]nce|ble|ive|ate|ator|ical|ional|ous)s?$", value)
    ):
        return False
    return bool(re.fullmatch(r"[A-Z]?[a-z]{12,}|[A-Za-z]{3,}(?:-[A-Za-z]{3,}){2,}", value))


def is_sentence(value: str) -> bool:
    words = re.findall(r"[^\W_]+", value.lower())
    return len(words) > 10 or not _SENTENCE_WORDS.isdisjoint(words)


def is_made_of_words(value: str) -> bool:
    """Names hold few numbers, and those are mostly sizes."""
    return not re.search(r"\d", _NUMBERS_IN_NAMES.sub("", value)) and not (
        is_generated(value) or re.search(r"[a-z]\d[a-z]+\d|\d[a-z]{2}", value)
    )


def _is_words_and_a_number(value: str) -> bool:
    """As in `river.otter.moss91` or `riverotter7`. Names in code seldom end so, unless in a size or a 1 or 2."""
    found = re.fullmatch(r"(?:[A-Za-z]{3,}+\.){1,4}[A-Za-z]*+(\d{2,6})!?|[A-Za-z][a-z]{6,}([3-9])", value)
    return bool(found) and not (
        has_clue(value) or re.search(r"^(?:self|this)\.|(?:16|32|64|128|256|384|512|509)$", value)
    )


def is_expression(value: str) -> bool:
    """Tell whether unquoted text reads as code that is more than a name, such as `self.token` or `read(path)`."""
    if _is_words_and_a_number(value):
        return False
    if re.fullmatch(r"(?:[a-z_][a-z\d_]*\.)+[A-Za-z_]\w*", value) and has_clue(last := value.rpartition(".")[2]):
        return is_camel_case(last) or is_made_of_words(last)
    head = re.match(r"[-!~*&@:(\[{<]*+([A-Za-z_$][\w$]*+)(?:\??\.[A-Za-z_#]|::|->|[(\[<{])", value)
    if head and is_made_of_words(head[1]) and not is_generated(value) and not re.search(r"\w[#^%!@]\w", value):
        return True
    return bool(_CODE.fullmatch(value[:300])) and not re.fullmatch(r"\w+[!?]?", value) and is_made_of_words(value)


def is_unmistakable(value: str) -> bool:
    """Tell whether it could hardly be anything but a password or a token, given that one was mentioned."""
    if len(value) < 6 or re.search(r"\s", value) or is_template(value) or _LOCATION.fullmatch(value):
        return False
    if re.search(
        r"\[\^?[^]]{0,40}(?:a-z|A-Z|0-9)|\\[dswbux]|\(\?[:P=!]|^v?\d+[.-]\d+[.-]\d|^[\w.+-]+@[a-z-]+\.[a-z.]+$", value
    ):
        return False  # a pattern, a version, a date or an address
    if _WORD_OF_A_NAME.search(value) and re.fullmatch(r"[A-Z]\w*[A-Z][a-z]{2,}", value) and is_camel_case(value):
        return False
    if is_generated(value):
        return len(value) >= 8 and bool(
            re.search(r"\d", value) or not (re.search(r"[|\[(;]", value) or is_camel_case(value))
        )
    if not re.search(r"[A-Za-z]{3}|[A-Za-z]\d[a-z]\w*[A-Za-z]{2}", value) or re.match(
        r"(?i)(?:utf|iso|rfc|sha|pkcs|aes|[hre]s|latin|base|u?int)-?\d", value
    ):
        return False
    has_symbol = bool(re.search(r"\w[!@#$%^&*]+(?:\w|$)", value))
    has_digit = bool(re.search(r"\d", value))
    if _is_words_and_a_number(value):
        return True
    return has_digit and (has_symbol or (not is_made_of_words(value) and not re.search(r"[(\[=/]|\.[a-z]{2}", value)))


def is_no_name(value: str) -> bool:
    return is_unmistakable(value) or is_too_long_for_a_word(value)


def is_secret(value: str, strength: Strength, name: str = "") -> bool:
    """Judge a value that is known to be text, and not code. The surer its name, the less it must look the part."""
    if is_random_with_symbols(value):
        return True
    if len(value) < 3 or is_template(value) or (_LOCATION.fullmatch(value) and not _is_blob(value)):
        return False
    if strength is Strength.KEY:
        is_variable = name.isupper() and name.endswith("KEY") and len(value) >= 10 and not re.search(r"[:/{]", value)
        return is_unmistakable(value) and (is_variable or (len(value) >= 16 and is_generated(value)))
    if strength is Strength.TOKEN:
        return is_no_name(value) or (value.isdigit() and len(value) >= (4 if words_of(name)[-1:] == ["pin"] else 12))
    return is_unmistakable(value) or not (value.lower() in _CODE_WORDS or _is_label(value, name))


def _is_blob(value: str) -> bool:
    return bool(re.fullmatch(r"[\w+/=]{20,}", value)) and is_generated(value)


def _is_label(value: str, name: str) -> bool:
    """Tell whether it names or describes a secret, as "Enter your password:" and "DB_PASSWORD" do."""
    if not re.search(r"\w", value) or (len(value) < 4 and not value.isalpha()):
        return True
    if " " in value:
        is_message = value[-1] in ".:?" or has_clue(value) or bool(_MESSAGE_WORD.search(value))
        is_ragged = value != value.strip() or value[-1] == ":" or not value[0].isalnum()
        is_title = has_clue(value) and len(value.split()) < 4 and not re.search(r"\d", value)
        return is_ragged or is_title or (is_message and is_sentence(value)) or len(value.split()) > 24
    if re.search(r"\d", value):
        return False
    if re.fullmatch(r"[A-Z_]+|[a-z_]+\.[a-z]+_[a-z_]+|--?[a-z-]+|[Xx]-[\w-]+|\w+:", value) and (
        has_clue(value) or "_" in value
    ):
        return True
    return len(words := words_of(value)) > 1 and "".join(words) in "".join(words_of(name))
