"""Finds secrets by their own shape, and user names in home folders.

Each pattern starts at a boundary and repeats possessively or within a bound, so a scan is linear.
Groups are atomic rather than possessive, which Python before 3.11.5 gets wrong.
"""

import re
from collections.abc import Iterator

from edgecoder.privacy import values
from edgecoder.privacy.private_keys import key_spans
from edgecoder.privacy.runs import matches_in_runs
from edgecoder.privacy.views import Span

_SHAPES = r"""
    (?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}
  | (?:gh[pousr]|github_pat|npm|hf|api_org|gsk|r8|do[opr]_v1|shp(?:at|ca|pa|ss)|whsec|lin_(?:api|oauth)|ntn|secret|sbp
     |sb_secret|glsa|sntry[su]|dckr_(?:pat|oat)|figd|nfp|rubygems|lsv2_(?:pt|sk)|pcsk|hrku|bkua|fo1|rnd|tfp|sq[pua]
     |CCIPAT|CCIPRJ|vc[pik]|napi|CLOJARS|pnu|pnb|rdme|sgp|sm_[aps]at|phx|re|sk|jina|wandb_v1|cfut|dnkey|xau|AVNS
     |[a-z]{2,12}_(?:live|test|prod|sandbox|sk|pat|secret|api|key|token))_[\w-]{16,}+={0,2}
  | (?:glc|ops|fm[12][ar]?|sntrys)_[\w+/]{32,}+={0,2}
  | pscale_(?:tkn|pw|oauth)_[\w=.-]{30,}+
  | (?:gl(?:pat|rt|dt|ptt|cbt|oas|soat|ft|ffct|imt|agent)|xox[abcdeoprs]|xoxe\.xox[bp])-[\w.%-]{20,}+
  | (?:sk|xapp|pypi|GOCSPX|xai|pplx|nvapi|tvly|PMAK|NRAK|NRII|NRJS|sq0(?:atp|csp)|key|xkeysib|xsmtpsib|tskey|pul|HRKU
     |pat-(?:na|eu)\d|AGE-SECRET-KEY|FLWSECK(?:_TEST)?|csk|p8e|fio-u|ico|s-s4t2(?:ud|af)|tk-us|API|CFPAT|fc|A3|v1\.0
     |access-(?:sandbox|development|production))-[\w-]{20,}+
  | (?:AIza|ATATT|ATCTT|ATBB|AKCp|EAA[AC-Z]|LTAI|cmVmdGtu|EZ[AT]K|GR1348941|AQVN|y[0-3]_|sha256~
     |A{21}(?=\w{0,200}%))[\w=%-]{20,}+
  | (?:ABSK|bedrock-api-key-|eyJrIjoi|ZXlKaGJHY2lPaU|LS0tLS1CRUdJTi|IQoJb3JpZ2lu|FwoGZXIvYXdz)[\w+/]{40,}+={0,2}
  | (?:ya29|hv[sbr]|dp\.(?:pt|st|ct|sa)|sl|SG|dt0[cs]\d\d|sk|[ps]at)\.[\w.-]{24,}+
  | (?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w.+/=-]{40,}+
  | s\.[A-Za-z0-9]{24}\b
  | (?:dapi|SK)[0-9a-f]{32}(?:-\d)?
  | 4b1d(?=[a-z\d]{0,37}[A-Z])[A-Za-z0-9]{38}\b
  | (?=[A-Z\d-]{0,30}[G-Z])[A-Z\d]{4,6}+(?:-[A-Z\d]{4,6}+){3,7}(?![\w-])
  | 1//0[\w-]{30,}+
  | [0-9a-f]{32}-us\d{1,2}
  | \d{8,10}:AA[\w-]{30,}+
  | \d{15,16}\|[\w-]{27,40}+
  | \w{14}\.atlasv1\.[\w=-]{40,}+
  | \w{6}_[A-Za-z0-9]{29}_mmk
  | pat\w{14}\.[0-9a-f]{64}
  | [\w~.]{3}\dQ~[\w~.-]{31,34}+
  | [MNO][\w-]{23,27}+\.[\w-]{6}\.[\w-]{27,}+
  | eyJ[\w-]{8,4000}+(?:\.[\w-]*+){2}(?:\.[\w-]++){0,2}
  | \$(?:2[abxy]|apr1|[156y]|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]{0,8})\$[\w./$=,+]{20,}+(?<!,)
  | (?:pbkdf2_sha\d{1,3}\$|\{SSHA\}|SCRAM-SHA-256\$)[\w./$=+:]{20,}+
"""
# Most words are shorter than any token, and need not be tried against each.
_TOKEN = re.compile(rf"(?:(?<!\w)|(?<=%3[Dd])|(?<=%20))(?=[\w.$/:~=+{{}}|-]{{13}})(?:{_SHAPES})", re.X | re.A)
_IN_TOKENS = r"[\w.$/:~=+{}|%,-]"
_SHORTEST_JWT, _SHORTEST_OTHER = 13, 19  # a new shape must keep to these, and to the characters above
_PREFIX = re.compile(r"(?:[A-Za-z]{1,12}[_.-]){0,3}")
_HOME = re.compile(
    r"""(?:(?<![\w.])|(?<=/mnt/\w))/(?:var/)?(?:home|Users)/([\w.@-]++)"""
    r"""|\b[A-Za-z]:[\\/]{1,8}[Uu]sers[\\/]{1,8}([\w.-]++(?: [\w.-]++(?=[\\/]))?)"""
)
_SHARED_HOMES = {"shared", "public", "default", "linuxbrew", "index"}


def secret_spans(text: str) -> Iterator[Span]:
    for token in matches_in_runs(_TOKEN, text, _IN_TOKENS, _SHORTEST_JWT if "eyJ" in text else _SHORTEST_OTHER):
        # A long name such as key-value-store-with-expiry has a vendor's prefix only by chance.
        tail = _PREFIX.sub("", token[0], count=1)
        is_one_word = len(tail) >= 20 and tail.isalnum() and not values.is_made_of_words(tail)
        if (
            is_one_word
            or values.is_generated(tail)
            or values.is_generated(tail[-30:])
            or token[0].startswith(("AKIA", "eyJ"))
        ):
            yield token.start(), token.start() + len(token[0].rstrip("."))
    yield from key_spans(text)


def user_spans(text: str) -> Iterator[Span]:
    if not any(clue in text for clue in ("/home/", "sers/", "sers\\")):
        return
    for home in _HOME.finditer(text):
        name = (home[1] or home[2]).rstrip(".")
        if (
            name
            and not name.isdigit()
            and name.lower() not in _SHARED_HOMES
            and not re.match(r"__USER_\d|[xX]+$", name)
        ):
            start = home.start(1 if home[1] else 2)
            yield start, start + len(name)
