"""Says how surely a name, such as `DB_PASSWORD_PRODUCTION` or `tokenType`, means that its value is a secret."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from ahocorasick_rs import AhoCorasick, MatchKind

from edgecoder.privacy.views import Span, line_before, lowered


class Strength(IntEnum):
    KEY = 1  # a dictionary has keys too, so the value must be long and random
    TOKEN = 2  # a lexer has tokens too, so the value must not be a word
    PASSWORD = 3  # any value will do


@dataclass(frozen=True)
class TellingName:
    text: str
    start: int
    end: int
    strength: Strength


TellingNames = list[tuple[Span, Strength]]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PASSWORDS = _set(
    """password passwd passphrase passcode pswd pword passwrd pasword passwod passord mnemonic requirepass masterauth
    storepass keypass rootpw bindpw sshpass senha passe mdp clave parola heslo haslo sifre sandi"""
)
# Other languages inflect these words, or join them to others.
_FOREIGN_PASSWORDS = """passwort kennwort wachtwoord contraseña contrasena motdepasse hasło hasła şifre lösenord
    adgangskode salasana jelszó khẩu парол κωδικ المرور סיסמ पासवर्ड รหัสผ่าน 密码 密碼 口令 パスワード 暗証番号 비밀번호
    비번 암호""".split()  # noqa: SIM905
_FOREIGN_TOKENS = """zugangsdaten schlüssel identifiants jeton credenciales credenciais chave токен ключ секрет 密钥
    秘钥 金鑰 令牌 トークン apiキー シークレット 토큰""".split()  # noqa: SIM905
_NO_PASSWORDS = _set(
    "bypass compass surpass lowpass highpass bandpass allpass subpass multipass askpass getpass nopass"
)
_SHORT_FORMS = _set("pass pwd pw psk")
_TOKENS = _set(
    """token secret credential cred auth authorization bearer salt pepper pat jwt hmac otp totp cookie sessionid sessid
    dockerconfigjson dockercfg apikey pin oauth"""
)
_KEY_KINDS = _set(
    """api secret access private priv account auth client encryption encrypt enc signing sign master license licence
    subscription app application shared session service admin preshared hmac jwt aes crypto cipher ssh deploy consumer
    webhook write recovery unseal storage role product activation security"""
)
_SURE_KEY_KINDS = _set("api secret master encryption signing preshared jwt hmac aes cipher license licence access auth")
_TOKEN_KINDS = _set("api access auth refresh bearer bot oauth secret private personal admin deploy vault registry")
_NOT_LOGINS = _set("first second last next one two single multi low high band render compiler num max min by will")
# After the telling word, these say that the value is about the secret.
_ABOUT = _set(
    """id ids name names type types kind url uri endpoint host path file filename dir field fields label title text
    message msg error err prompt hint help description placeholder length len size count min max limit regex re pattern
    format policy rule rules class cls mode method algorithm algo scheme header param var env ref arn prefix suffix
    expiry expires expiration ttl timeout age required enabled input form view page template reset change changed
    confirmation strength validator validators hasher hashers encoder manager mgr provider backend store callback
    command cmd helper location source version usage index char chars mask user username email style color selector
    route link button attribute column option flag list map state status mismatch invalid incorrect missing too not
    authentication encryption protected visible toggle engine handler strategy domain region scope scopes dict
    obj info schema table"""
)
_STEMS = """pass pasw pswd pw psk senha mdp clave parola heslo haslo sifre sandi mnemonic token secret cred auth bearer
    salt pepper _pat jwt hmac otp cookie sess dockerc pin key seed"""
_CLUES = AhoCorasick([*_STEMS.split(), *_FOREIGN_PASSWORDS, *_FOREIGN_TOKENS], MatchKind.LeftmostLongest)
_ABOUT_SOMETHING_ELSE = re.compile(
    r"(?i)(?:(?<![a-z])(?:ids?|uuid|guid|sha\d*|md5|etag|rev|kid)|(?-i:I[dD])|commit|digest|hash|checksum|integrity"
    r"|fingerprint|revision|version|public\W?\w*|name|model|nonce|boundary|ssh-\w+|(?<![a-z])(?:ref|sum|tag|cursor))"
    r"\W{0,8}$|://\S*$"
)
_IS_SOMETHING_ELSE = re.compile(r"sha\d|/")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{36,}+")
_WORDS = re.compile(r"[A-Z]+(?![a-zñ])|[A-Z]?[a-zñ]+|[^\W\d_A-Za-z]+")
# Chinese, Japanese and Korean put no space between a name and what follows it, so a name ends where they begin.
_NAME = re.compile(r"(?>(?:[^\W\u2e80-\ud7ff]|-){0,100})")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def has_clue(text: str) -> bool:
    return bool(
        re.search(r"(?i)pass(?:w|ph|c|\b)|pwd|secret|token|(?:(?<![a-z])|api)key(?!board|stone)|(?-i:Key)", text)
    )


def is_something_else(text: str, start: int) -> bool:
    """Tell whether the value here has a name of its own, which makes it an id, a digest or part of an address."""
    return bool(_ABOUT_SOMETHING_ELSE.search(line_before(text, start, 100))) or bool(
        _IS_SOMETHING_ELSE.match(text, start)
    )


def telling_names(text: str) -> Iterator[tuple[Span, Strength]]:
    """Yield each word or name in the text that may mean a secret."""
    end = 0
    for _, clue, clue_end in _CLUES.find_matches_as_indexes(lowered(text)):
        if clue >= end:
            start = clue - _name_length(text[max(end, clue - 100) : clue][::-1], 0)
            end = clue_end + _name_length(text, clue_end)
            if (strength := strength_of(text[start:end])) and not _is_in_base64(text, clue):
                yield (start, end), strength


def _is_in_base64(text: str, position: int) -> bool:
    """Enough random letters spell `pw` or `Pin` now and then."""
    for run in _BASE64.finditer(text, max(0, position - 40), position + 40):
        if run.start() <= position < run.end():
            return sum(map(str.isupper, run[0])) * 4 > len(run[0]) and any(map(str.isdigit, run[0]))
    return False


def _name_length(text: str, start: int) -> int:
    name = _NAME.match(text, start)
    return len(name[0]) if name else 0


@lru_cache(maxsize=4096)
def strength_of(name: str) -> Strength | None:
    words = words_of(name)
    if "public" in words or "pub" in words:
        return None
    if any(word in lowered(name) for word in _FOREIGN_PASSWORDS):
        return Strength.PASSWORD if _ABOUT.isdisjoint(words) else Strength.KEY
    if any(word in lowered(name) for word in _FOREIGN_TOKENS):
        return Strength.TOKEN
    found = []
    for at in range(len(words)):
        if strength := _word_strength(words, at, name):
            if _ABOUT.isdisjoint(words[at + 1 :]) or words[at:] in (["secret", "id"], ["session", "id"]):
                found.append(strength)
            elif strength > Strength.KEY:
                found.append(Strength.KEY)
    return max(found, default=None)


def _word_strength(words: list[str], at: int, name: str) -> Strength | None:
    word, before, is_last = words[at], words[at - 1] if at else "", at == len(words) - 1
    single = word.removesuffix("s")
    if word in _PASSWORDS or any(word.endswith(each) or word.startswith(each) for each in ("password", "passwd")):
        return Strength.TOKEN if word.endswith(("words", "less")) else Strength.PASSWORD
    is_joined = name.isupper() and word.endswith(("pass", "pwd")) and word not in _NO_PASSWORDS
    if (
        word in _SHORT_FORMS
        or is_joined
        or re.fullmatch(r"(?:db|pg|admin|user|root|smtp|ftp|my|sql|mail)(?:pass|pwd?)", word)
    ):
        if before in _NOT_LOGINS:
            return None
        return Strength.PASSWORD if is_last or (before and name.isupper()) else Strength.TOKEN
    if word.endswith("secret") or (word, words[at + 1 : at + 2]) == ("seed", ["phrase"]):
        return Strength.PASSWORD
    if words[at:] == ["key", "material"]:
        return Strength.PASSWORD
    if single.endswith("key"):
        kind = single.removesuffix("key") or before
        if kind in _SURE_KEY_KINDS and word == single:
            return Strength.PASSWORD
        if kind in _KEY_KINDS or not _KEY_KINDS.isdisjoint(words[:at]):
            return Strength.TOKEN
        return Strength.KEY if single == "key" else None
    if word.endswith("token") and (word.removesuffix("token") or before) in _TOKEN_KINDS:
        return Strength.PASSWORD
    if word == "pin":
        return Strength.TOKEN if is_last else None
    if word in _TOKENS or single in _TOKENS or word.endswith(("token", "sessionid", "sessid")):
        return Strength.TOKEN if is_last or word in ("token", "salt") or name.isupper() else Strength.KEY
    if word == "session" or (word == "seed" and before):
        return Strength.KEY
    return None
