"""Finds secrets by their own shape, or by a fixed syntax around them.

Each pattern starts at a boundary and repeats possessively or within a bound, so a scan is linear.
Groups are atomic rather than possessive, which Python before 3.11.5 gets wrong.
No match holds a quote, a bracket or a lone backslash, so code still parses without it.
"""

import re
from collections.abc import Iterator

# An escape such as \n in a string is a boundary too.
START = r"(?:(?<![\w-])|(?<=\\[nrt]))"

_PREFIXED = r"""
    (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}
  | (?:gh[pousr]|github_pat|npm|hf|api_org|gsk|r8|do[opr]_v1|shp(?:at|ca|pa|ss)|whsec|lin_api|ntn|secret|sbp
     |sb_secret|glsa|glc|sntry[su]|dckr_pat|pscale_(?:tkn|pw|oauth)|figd|nfp|rubygems|lsv2_(?:pt|sk)|pcsk|hrku
     |[sr]k_(?:live|test|prod)|bkua|ops|fo1|fm2|rnd|tfp|sq[pua]|CCIPAT|vcp|napi)_[\w-]{20,}+={0,2}
  | (?:sk|gl(?:pat|rt|dt|ptt|cbt|oas|soat|ft|imt|agent)|xox[abeoprs]|xapp|pypi|GOCSPX|xai|pplx|nvapi|tvly|PMAK
     |NRAK|NRII|sq0(?:atp|csp)|key|xkeysib|tskey|pul|HRKU|pat-(?:na|eu)1|AGE-SECRET-KEY|FLWSECK|csk)-[\w-]{20,}+
  | (?:AIza|ATATT|ATBB|AKCp|EAA[AC-Z]|LTAI|cmVmdGtu)[\w=-]{20,}+
  | (?:ya29|hv[sbr]|dp\.(?:pt|st|ct|sa)|sl|SG|dt0c01|sk)\.[\w.-]{30,}+
  | (?:dapi|SK)[0-9a-f]{32}(?:-\d)?
  | 1//0[\w-]{30,}+
  | [0-9a-f]{32}-us\d{1,2}
  | \d{8,10}:AA[\w-]{30,}+
  | \w{14}\.atlasv1\.[\w=-]{40,}+
  | pat\w{14}\.[0-9a-f]{64}
  | [\w~.]{3}\dQ~[\w~.-]{31,34}+
  | [MNO][\w-]{23,27}+\.[\w-]{6}\.[\w-]{27,}+
  | eyJ[\w-]{8,}+(?:\.[\w-]*+){2}(?:\.[\w-]++){0,2}
  | LS0tLS1CRUdJTi[\w+/]{40,}+={0,2}
  | \$(?:2[aby]|apr1|[156y])\$[\w./$]{20,}+
"""
# Most words are shorter than any token, and need not be tried against each.
_TOKEN = re.compile(rf"{START}(?=[\w.$/:~=+-]{{13}})(?:{_PREFIXED})", re.X | re.A)

_VALUE = r"""[^\s"'`\\<>(){}\[\]]"""
_QUOTE = r"""\\?["']?"""


def _clued(clues: list[str], pattern: str) -> tuple[list[str], re.Pattern[str]]:
    """Every match holds one of the clues, which are in lower case and far quicker to look for."""
    return clues, re.compile(pattern, re.I | re.A)


_IN_CONTEXT = [
    # A password may itself hold an @, so the last one ends it.
    _clued(["://"], r"""://[^\s"'`\\/:@]{0,100}+:([^\s"'`\\/]{1,300})@(?=[\w\[$%{])"""),
    _clued(["://"], rf"""://[\w.-]{{1,100}}+:(?!\d+/)({_VALUE}{{1,100}}?)@(?=[\w.-]{{3}})"""),
    _clued(["://"], r"://([\w-]{20,300}+)@"),
    _clued(["jdbc:oracle:"], rf"jdbc:oracle:\w++:\w++/({_VALUE}{{1,100}}?)@"),
    _clued(["@tcp(", "@unix("], rf"{START}\w++:({_VALUE}{{1,100}}?)@(?:tcp|unix)\("),
    _clued(
        ["authorization"],
        rf"authorization{_QUOTE}\]?[ \t]*+[:=,][ \t]*+[bf]?{_QUOTE}[a-z][\w-]{{2,12}}+ ([\w.~+/:-]{{6,}}+=*+)(?![(\[])",
    ),
    _clued(["bearer "], r"\bbearer ((?=[a-z._~+/-]{0,40}+\d)[\w.~+/-]{16,}+=*+)"),
    _clued(["cookie"], rf"""cookie{_QUOTE}:[ \t]*+{_QUOTE}[\w.-]++=({_VALUE}{{8,}}+(?: [\w.-]++={_VALUE}++)*)"""),
    _clued(
        ["sig=", "signature=", "key=", "code=", "appid="],
        r"[?&](?:sig|signature|x-amz-signature|x-goog-signature|key|code|appid)=((?=[a-z]{0,40}+\d)[\w%.~+/=-]{16,}+)",
    ),
    _clued(["hooks.slack.com"], r"hooks\.slack\.com/\w++/([\w/]{20,}+)"),
    _clued(["/api/webhooks/"], r"discord(?:app)?\.com/api/webhooks/\d++/([\w-]{20,}+)"),
    _clued(["api.telegram.org"], r"api\.telegram\.org/bot(\d++:[\w-]{30,}+)"),
    _clued(["webhook.office.com"], r"webhook\.office\.com/webhookb2/([\w@/-]{40,}+)"),
    _clued(["-u ", "-u=", "--user"], rf"""(?<![\w-])(?:-u|--user)[ =]{_QUOTE}[\w.@-]++:(?!\d++\b)({_VALUE}{{3,}}+)"""),
    _clued(
        ["--pass", "--token", "--api-key", "-secret"],
        rf"--(?:password|passwd|token|api-key|secret|client-secret) {_QUOTE}"
        rf"(?!-|(?-i:[A-Z_]++\b)|options?\b|argument|switch)({_VALUE}{{6,}}+)",
    ),
    _clued(["mysql", "mariadb"], rf"""\b(?:mysql|mysqldump|mariadb)\b[^\n]{{0,100}}? -p{_QUOTE}({_VALUE}{{3,}}+)"""),
    _clued(["sshpass", "docker login"], rf"""\b(?:sshpass|docker login[^\n]{{0,80}}?) -p ?{_QUOTE}({_VALUE}{{3,}}+)"""),
    _clued(
        ["login ", "requirepass", "masterauth"],
        rf"\b(?:login \S{{1,100}}+\s{{1,20}}+password|requirepass|masterauth) ({_VALUE}{{4,}}+)",
    ),
    _clued(
        ["identified by '", "password '"], r"""\b(?:identified by|(?:with|encrypted) password) '([^\s'"\\]{3,200}+)'"""
    ),
    _clued(
        [f":{port}" for port in "0123456789*"],
        rf"""(?m)^[\w.*-]++:(?:\d{{2,5}}|\*):[\w*-]++:[\w*-]++:({_VALUE}{{3,}}+)$""",
    ),
    _clued(
        ["auth=", "auth =", "auth(", ".login("],
        r"""(?:auth ?= ?|BasicAuth|\.login)\(["'][^"'\n]{1,100}+["'], ?["']([^"'\\\n]{3,200}+)["']\)""",
    ),
    _clued(["jwt."], r"""\bjwt\.(?:sign|encode|verify|decode)\([^"'\n]{1,100}?, ?["']([^"'\\\s]{8,200}+)["']"""),
    _clued(["fernet(", '"ac', "'ac"], r"""(?:\bFernet\(b?|["']AC[0-9a-f]{32}["'], ?)["']([\w=-]{32,44}+)["']"""),
    _clued(["env ", "setx "], rf"(?m)^(?:ENV|setenv|setx) \w{{0,60}}?(?:PASSWORD|SECRET|TOKEN|KEY) ({_VALUE}{{6,}}+)$"),
    _clued(
        ["password is ", "passphrase is ", "token is ", "api key is "],
        r"""\b(?:password|passphrase|token|api key) is ["'`]?"""
        r"""((?=[a-z]{0,40}+[\d!#$%@])[^\s"'`\\(){}\[\],]{6,}(?<!\.))""",
    ),
    _clued(
        ["password>", "secret>", "token>", "key>"],
        r"""<(?:\w{0,30}?(?:password|secret|token|api_?key))>([^<>\s"'\\{}$]{4,500}+)</""",
    ),
]
_TEMPLATE = re.compile(r"\$\{|\$[A-Z_]+$|\{\{|\{\w*\}|^\{|%\(?\w*\)?s$|^<.*>$|^[*xX.•]+$|^__(?:SECRET|USER)_\d+__$")

_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d++")
_LAYOUT = r"(?:\s|\\{1,2}[rn])"
_KEY_LINES = re.compile(
    rf"""(?>(?:{_LAYOUT}|[bu]?["'`]|[,#>*\\]|\+\s|//\s|[A-Z][\w-]{{3,12}}+: [^\n\\"']{{1,80}}+){{0,200}})"""
    rf"""([A-Za-z0-9+/=]{{16,}}+(?:(?>{_LAYOUT}+)[A-Za-z0-9+/=]{{16,}}+)*"""
    rf"""|[A-Za-z0-9+/=]++(?=(?>(?:{_LAYOUT}|["'`,+b]){{0,80}})(?:-----END|=\w{{4}})))"""
)
_HOME = re.compile(
    r"""(?:(?<![\w.])|(?<=\\[nt])|(?<=/mnt/\w))/(?:var/)?(?:home|Users)/([\w.@-]++)"""
    r"""|\b[A-Za-z]:[\\/]{1,4}[Uu]sers[\\/]{1,4}([\w.-]++(?: [\w.-]++(?=[\\/]))?)"""
)
_SHARED_HOMES = {"shared", "public", "default", "linuxbrew", "index"}

Span = tuple[int, int]


def is_template(value: str) -> bool:
    """Tell whether the value is a blank to be filled in, such as ${PASSWORD}, or is masked already."""
    return bool(_TEMPLATE.search(value[:300]))


def secret_spans(text: str) -> Iterator[Span]:
    for token in _TOKEN.finditer(text):
        # A long name such as key-value-store-with-expiry has no digit and one letter case.
        tail = token[0][-20:]
        if re.search(r"\d", token[0][4:]) or not (tail.islower() or (tail.isupper() and "_" in tail)):
            yield token.start(), token.start() + len(token[0].rstrip("."))
    lowered = text.lower()
    for clues, pattern in _IN_CONTEXT:
        if any(clue in lowered for clue in clues):
            yield from (found.span(1) for found in pattern.finditer(text) if not is_template(found[1]))
    position = 0
    while header := _KEY_HEADER.search(text, position):
        position = header.end()
        while lines := _KEY_LINES.match(text, position):
            yield lines.span(1)
            position = lines.end()


def user_spans(text: str) -> Iterator[Span]:
    if not any(clue in text for clue in ("/home/", "sers/", "sers\\")):
        return
    for home in _HOME.finditer(text):
        name = (home[1] or home[2]).rstrip(".")
        if name and not name.isdigit() and name.lower() not in _SHARED_HOMES and not is_template(name):
            start = home.start(1 if home[1] else 2)
            yield start, start + len(name)
