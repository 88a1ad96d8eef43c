"""Finds secrets that have no name, by their place in a URL, a header, a command, a call or a file of credentials.

Each pattern repeats possessively or within a bound, so a scan is linear.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ahocorasick_rs import AhoCorasick

from edgecoder.privacy import values
from edgecoder.privacy.views import Span, line_end, lowered

MAKES_A_SECRET = r"openssl rand|/dev/u?random|\bwg genkey|\bpwgen|randomBytes\(|secrets\.token_"
_PLAIN = r"""[^\s"'`\\<>]"""
_BARE = r"""(?![-<|&])[^\s"'`\\]{3,500}+"""
_STRING = r"""[bu@]?(?:"([^"\n]{3,500}+)"|'([^'\n]{3,500}+)')"""
_ARGUMENT = rf"(?:{_STRING}|({_BARE}))"
# The rest of a command, on one line or several, or as a list of strings.
_LATER = r"""\b(?:[^\n|;]|(?<=\\)\n){0,300}?[\s"']"""
_THEN = r"""(?:["'], ?|[ =]++(?:\\\n\s*+)?)"""
_ANY_ARGUMENT = r"""\s*+(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[\w.$]{1,60}+)\s*+,\s*+"""
_QUOTE = r"""\\?["']?"""


def _is_filled_in(value: str) -> bool:
    return not values.is_template(value)


def _is_no_word(value: str) -> bool:
    return len(value) >= 8 and _is_filled_in(value) and not values.is_made_of_words(value)


def _is_random(value: str) -> bool:
    return len(value) >= 12 and _is_filled_in(value) and values.is_generated(value)


@dataclass(frozen=True, eq=False)
class _Rule:
    clues: list[str]  # the pattern is tried only near these, which are in lower case and far quicker to look for
    pattern: re.Pattern[str]  # the last group that matches is the secret
    accepts: Callable[[str], bool]


def _rule(clues: str, pattern: str, accepts: Callable[[str], bool] = _is_filled_in) -> _Rule:
    return _Rule(clues.split("|"), re.compile(pattern, re.I | re.A | re.M), accepts)


def _flag(programs: str, flag: str) -> _Rule:
    return _rule(programs, rf"\b(?:{programs})\w{{0,8}}{_LATER}(?-i:{flag}){_ARGUMENT}")


_RULES = [
    # A password may itself hold an @, so the last one ends it.
    _rule("://", r"""://[^\s"'`\\/:]{0,100}+:([^\s"'`\\/]{1,300})@(?=[\w\[$%{/])"""),
    _rule("://", rf"""://[\w.-]{{0,100}}+:(?!\d++[/?#])({_PLAIN}{{1,100}}?)@(?=[\w.-]{{2}})"""),
    _rule("://", r"://([\w-]{16,300}+)(?::[\w-]{0,20}+)?@", _is_random),
    _rule("jdbc:oracle:", rf"jdbc:oracle:\w++:\w++/({_PLAIN}{{1,100}}?)@"),
    _rule(
        "sqlplus|expdp|impdp|rman ", rf"\b(?:sqlplus|expdp|impdp|rman){_LATER}\w++/({_PLAIN}{{3,100}}?)(?:@[\w/]|\s|$)"
    ),
    _rule("@tcp(|@unix(", rf"(?<![\w-])\w++:({_PLAIN}{{1,100}}?)@(?:tcp|unix)\("),
    _rule(
        "authorization",
        rf"""authorization{_QUOTE}\]?[ \t]*+[:=, ]>?\s{{0,40}}+[bf]?{_QUOTE}"""
        r"(?:bearer|basic|token|bot|api-?key|key|ssws|ntlm|negotiate|oauth|splunk"
        r"|[\w-]{2,12}(?= \S{0,40}\d)) ([\w.~+/:|-]{6,}+=*+)(?![(\[])",
        lambda value: (
            values.is_no_name(value) or (_is_filled_in(value) and not re.fullmatch(r"[A-Z]?[a-z]+\.?|[A-Z_]+", value))
        ),
    ),
    _rule("bearer |basic ", r"""\b(?:bearer|basic) (?:["'] ?\+ ?["'])?([\w.~+/|-]{12,}+=*+)""", _is_random),
    _rule(
        "sig=|signature=|key=|code=|appid=|sid=|ticket=",
        r"[?&;](?:sig|[\w-]{0,8}signature|key|code|appid|sid|ticket)=([\w%.~+/=-]{12,}+)",
        _is_no_word,
    ),
    _rule("hooks.slack.com", r"hooks\.slack\.com/\w++/([\w/]{20,}+)"),
    _rule("reset|invit|magic", r"://\S{0,100}?/(?:[\w-]{0,12}reset|invit|magic)[\w-]{0,12}+/([\w-]{20,}+)", _is_random),
    _rule("hook", r"""://[\w./-]{0,100}?hooks?\b[\w./-]{0,100}?/([\w-]{20,}+)(?![\w/-])""", _is_random),
    _rule("api.telegram.org", r"api\.telegram\.org/bot(\d++:[\w-]{30,}+)"),
    _rule("webhook.office.com", r"webhook\.office\.com/webhookb2/([\w@/-]{40,}+)"),
    _rule("infura.io|alchemy|quiknode", r"(?:infura\.io|alchemy(?:api)?\.\w++|quiknode\.pro)/(?:v\d/)?([\w-]{20,}+)"),
    _rule(
        "-u|--auth|--proxy-user|-a |--creds",
        rf"""(?<![\w-])(?:-u|-a|--(?:proxy-)?user|--auth|--creds){_THEN}?"""
        rf"""(?:"[\w.@\\/${{}}-]*+[:%]([^"\n]{{3,200}}+)"|'[\w.@\\/-]*+[:%]([^'\n]{{3,200}}+)'|[\w.@\\/${{}}-]*+[:%](?!\d{{1,5}}(?!\S)|/)({_BARE}))""",
    ),
    _rule("-u ", r"""(?<![\w-])-u ["']?([\w-]{16,}+):""", _is_random),
    _rule("lftp", rf"\blftp{_LATER}-u [\w.@-]++,({_BARE})"),
    _rule(" base64", rf"\b(?:echo -n|printf) {_ARGUMENT} \| base64(?! -+[dD])", values.is_no_name),
    _rule("pragma key|pragma rekey", rf"\bpragma (?:re)?key ?= ?{_STRING}"),
    _flag("mysql|mariadb", "-p"),
    _flag("7z|unrar|rar ", "-p"),
    _flag("sshpass", "-p ?"),
    _flag("login|mongo|cqlsh|rabbitmqadmin|influx|jfrog|neo4j|cypher-shell|couchbase|evil-winrm", f"-p{_THEN}"),
    _flag("useradd|usermod|psexec|keychain|signtool|xfreerdp|rdesktop", "[-/]p[ :]"),
    _rule(
        "assword|assphrase",
        r"""ass(?:word|phrase)[^\n"']{0,40}?["'/]\)?\s[\s{]{0,40}+(?:sleep [\d.]++\s++)?"""
        r"""(?:\w++\.)?send(?:line)?[ (](?:-- )?["']([^"'\\\n]{3,200}+)""",
    ),
    # The output of a command that makes or shows a secret, in a copy of a terminal.
    _rule(
        "openssl rand|random|genkey|pwgen|secrets.token_| output ",
        rf"""(?:{MAKES_A_SECRET}|(?:terraform|tofu) output [^\n]{{0,80}}?(?:pass|secret|token|key))[^\n]{{0,200}}+\n"""
        r"""["']?([^\s"']{12,500}+)["']?$""",
        lambda value: values.is_generated(value) and not re.search(r"""^[A-Za-z_]{3,}(?:=[^=]|\.[a-z_]{3})""", value),
    ),
    _rule('"override_special"', rf'"override_special": ?(?:null|{_STRING}),\s*+"result": ?"([^"\n]{{8,500}}+)"'),
    # Google shows an app password as four groups of four letters. A word before it may look like a fifth.
    _rule(
        "gmail|pass|login|smtp",
        r"(?<![\w'-])(?-i:(?=((?:[a-z]{4} ){3}[a-z]{4})(?![\w'-])))",
        lambda value: values.is_generated(value.replace(" ", "")) and not values.is_sentence(value),
    ),
    _rule(
        "phrase|mnemonic|seed words",
        r"(?:phrase|mnemonic|seed words)(?: is|:| is:)\s++[\"']?((?:[a-z]{3,8}+ ){11,23}[a-z]{3,8}+)(?![\w ])",
        lambda value: not values.is_sentence(" ".join(value.split()[:10])),
    ),
    _flag("nuget push", f"-k{_THEN}"),
    _rule(" -p", rf" -p{_THEN}{_ARGUMENT}", lambda value: "/" not in value and values.is_generated(value)),
    _rule(
        "wpa_passphrase|mosquitto_passwd|mc alias set|isakmp key|-server key|add-mask::|cargo login|wandb login",
        r"(?:wpa_passphrase \S++ |mosquitto_passwd (?:-c )?-b \S++ \S++ |mc alias set (?:\S++ ){3}|isakmp key "
        rf"|(?:tacacs|radius)-server key (?:\d )?|::add-mask::|(?:cargo|wandb) login ){_ARGUMENT}",
    ),
    _rule("auth ", rf"(?:^|> )(?-i:AUTH) (?:\w++ )?{_ARGUMENT}$", values.is_no_name),
    _rule(
        "@",
        r"(?<![\w/.:-])[a-z][\w.-]{1,40}+[:/]([^\s\"'`\\/:@]{6,100}+)@[\w-]++[.:/]",
        lambda value: values.is_no_name(value) and "-" not in value,
    ),
    _rule(
        "auth|login|proxy|smtp|:587|root:|admin:",
        r"(?:(?:auth|login|proxy|:587)\w{0,10}+ ?[=: ] ?[\"']?[\w.@-]++|(?<![\w/.:-])(?:root|admin)):"
        r"([^\s\"'`/:@]{6,100}+)(?![/:@])",
        lambda value: values.is_no_name(value) and not values.is_expression(value),
    ),
    _rule("rtmp|/v1/|/v2/|/v3/", r"(?:rtmps?://\S{1,100}?|://[\w.-]++/v\d)/([A-Za-z\d]{24,}+)(?![\w/.-])", _is_random),
    _flag("sqlcmd|bcp|osql|mosquitto_|security import|zip|unzip|ipmitool|isql", f"-P{_THEN}"),
    _flag("redis-cli|valkey-cli", f"(?:-a|AUTH){_THEN}"),
    _flag("ldap|add-generic-password", f"-w{_THEN}"),
    _flag("ssh-keygen", f"-[NP]{_THEN}"),
    _flag("openssl", f"(?:-[kK]{_THEN}|pass:)"),
    _flag("secret set|secrets set", f"(?:-b|--body){_THEN}"),
    _rule(
        "--secret-string|--value",
        rf"(?:--secret-string|(?:secret|SecureString|password){_LATER}--value){_THEN}{_ARGUMENT}",
        values.is_no_name,
    ),
    _rule("htpasswd", rf"\bhtpasswd (?:-\w++ )*?-\w{{0,4}}b\w*+ (?:[^\s|>]++ ){{1,3}}{_ARGUMENT}(?= *+(?:$|[|>&;)]))"),
    _rule("rabbitmqctl", rf"rabbitmqctl (?:add_user|change_password) \S++ {_ARGUMENT}"),
    _rule("mysqladmin", rf"\bmysqladmin{_LATER}password {_ARGUMENT}"),
    _rule("vault login|unseal", rf"\bvault (?:login|operator unseal) {_ARGUMENT}", _is_no_word),
    _rule("net use", rf"\bnet user? (?:{_PLAIN}++ |\S++ \S++ /user:\S++ )(?!/){_ARGUMENT}", values.is_unmistakable),
    _rule("chpasswd", r"""\becho ["']?[\w.-]++:([^\s"']{3,200}+)["']? ?\| ?(?:sudo )?chpasswd"""),
    _rule(
        "stdin|sudo -s|secret create|secret put|-file=-|--with-token|kinit|passwd",
        rf"""\b(?:echo|printf) (?:-n |["']%s["'] )?{_ARGUMENT} ?\|[^\n|]{{0,200}}?"""
        r"(?:stdin|sudo -S|secret (?:create|put)|-file=-|--with-token|kinit|(?<!ch)passwd)",
    ),
    _rule("securestring", rf"ConvertTo-SecureString (?:-String |-AsPlainText |-Force )*{_STRING}"),
    _rule("-asplaintext", rf"{_STRING} ?\| ?ConvertTo-SecureString"),
    _rule(
        "login ",
        rf"\blogin \w\S{{0,100}}+\s{{1,20}}+password\s++({_PLAIN}{{4,}}+)(?=\s*+$|\s++(?:machine|account)|\W)",
        lambda value: not value.isalpha() or len(value) > 7,
    ),
    _rule(
        "identified ",
        rf"\bidentified (?:with \w++ )?(?:by|as)\s++(?:password )?"
        rf"(?:{_STRING}|(\w*\d\w*+|[\w-]++(?=;| using | default )))",
    ),
    _rule("password for ", rf"\bset password for \S++ ?= ?(?:password\()?{_STRING}"),
    _rule("snmp|community", r"\b(?:snmp-server community|r[ow]community6?) (\S{4,}+)"),
    _rule("acl setuser|user ", r"\b(?:setuser|user) \S++ on [^\n>]{0,80}+>(\S{4,}+)"),
    _rule(": psk ", rf": PSK {_ARGUMENT}"),
    _rule(
        "|".join(f":{port}" for port in "0123456789*"),
        r"(?<![\w.*-])[\w.*-]{1,200}+:(?:\d{4,5}|\*):(?:[a-z_][\w-]*+|\*):(?:[a-z_][\w.@-]*+|\*):([^\s:]\S{2,200}+)$",
        lambda value: _is_filled_in(value) and not re.fullmatch(r"[\da-f]{1,4}(?::[\da-f]{0,4})+\W*", value),
    ),
    _rule(
        "auth|login(|credential|authenticat",
        rf"(?:\bauth ?[=:] ?|(?:basic|digest|ntlm)_?auth\w{{0,12}}|\blogin|credentials?(?:\.\w++)?"
        rf"|authenticat(?:e|ion|or)\w{{0,8}}|\.auth)[(\[]{_ANY_ARGUMENT}{_STRING}\s*+[,)\]]",
        lambda value: _is_filled_in(value) and " " not in value,
    ),
    _rule(
        "connect|pdo(|mysqli|database(|ldap_bind|simple_bind",
        rf"(?:connect(?:ion)?|PDO|mysqli|Database|ldap_bind|simple_bind_s)\((?:{_ANY_ARGUMENT}){{1,2}}{_STRING}",
        values.is_unmistakable,
    ),
    _rule(
        "getconnection(|pdo(|mysqli",
        rf"(?:getConnection|PDO|mysqli(?:_connect)?)\((?:{_ANY_ARGUMENT}){{2}}{_STRING}",
    ),
    _rule(
        "jwt.",
        rf"""\bjwt\.(?:sign|encode|verify|decode)\(\s*+(?:\{{[^{{}}]{{0,200}}+\}}|[^"'\n,]{{1,100}}+),\s*+{_STRING}""",
        lambda value: _is_filled_in(value) and len(value) > 5,
    ),
    _rule(
        "hmac|fernet(|cipher|aes.|keyspec(|cookieparser(|signedstring(|hashpw(|bcrypt.",
        rf"(?:hmac(?:\.new|\d*)|Fernet|cipheriv|AES\.\w++|KeySpec|cookieParser|SignedString|hashpw|bcrypt\.hash\w*+)"
        rf"""\((?:["'](?:sha|md5|aes)[\w-]*+["'], ?|sha\d++\.New, )?(?:\[\]byte\()?{_STRING}""",
        lambda value: (
            len(value) >= 8 and _is_filled_in(value) and " " not in value and value[:4] not in ("aes-", "sha3")
        ),
    ),
    _rule(
        "client(|api(|init(|new(|configure(|\"ac|'ac",
        rf"""(?:(?:Client|Api|\.init|\.configure)\(|(?-i:\.New)\((?:{_ANY_ARGUMENT})?|"""
        rf"""["']AC[0-9a-f]{{32}}["'], ?){_STRING}""",
        lambda value: bool(re.fullmatch(r"[\w-]{20,}", value)) and _is_random(value),
    ),
    _rule(
        "btoa(|b64encode(|buffer.from(|base64",
        r"""(?:btoa\(|b64encode\(b?|Buffer\.from\(|echo -n )["'][\w.@-]++:([^\s"'/]{4,200}+)["']""",
    ),
    _rule(
        "login|log in|cred|account",
        r"\b(?:login|log in|creds|credentials|account)\b[^\n(=]{0,40}?[\w.@-]++ ?[/:] ?"
        r"([^\s\"'`/]{6,100}?)[.,`]?(?:\s|$)",
        lambda value: values.is_no_name(value) and not values.is_expression(value),
    ),
    _rule("\ttrue\t|\tfalse\t", r"\t(?:TRUE|FALSE)\t\d++\t\S++\t(\S{8,}+)", _is_no_word),
    _rule('" ==|\' ==|".equals', rf"{_STRING}(?: ===? |\.equals\()[\w.$]{{0,30}}?(?:password|api_?key|secret)\b"),
    _rule('"kty"', r""""(?:d|p|q|dp|dq|qi|k)": ?"([\w-]{20,}+)\""""),
]
_CLUES = [(clue, rule) for rule in _RULES for clue in rule.clues]
_CLUE_FINDER = AhoCorasick([clue for clue, _ in _CLUES])
_REACH = 400  # how far past its clue a match can begin its last line
_COOKIES = re.compile(r"""(?i)(?:cookie["']?\]?(?::| =|,)?|(?<![\w-])-b)[ \t]++["']?([\w.-]++=[^\n"']{1,8000}+)""")
_COOKIE = re.compile(r"(?:^|; ?)([\w.-]++)=([^\s;\\]{8,}+)")


def _stretches(lower: str) -> Iterator[tuple[_Rule, int, int]]:
    """Yield each rule with the lines around its clues."""
    stretches: dict[_Rule, list[Span]] = {}
    for clue, at, _ in _CLUE_FINDER.find_matches_as_indexes(lower, overlapping=True):
        spans = stretches.setdefault(_CLUES[clue][1], [])
        if not spans or at >= spans[-1][1]:
            spans.append((lower.rfind("\n", 0, at) + 1, line_end(lower, at + _REACH)))
        elif at + _REACH > spans[-1][1] < len(lower):
            spans[-1] = (spans[-1][0], line_end(lower, at + _REACH))
    return ((rule, *span) for rule, spans in stretches.items() for span in spans)


def secret_spans(text: str) -> Iterator[Span]:
    lower = lowered(text)
    for rule, start, end in _stretches(lower):
        for found in rule.pattern.finditer(text, start, end):
            if rule.accepts(found[found.lastindex or 0]):
                yield found.span(found.lastindex or 0)
    if "cookie" in lower or "-b " in lower:
        for header in _COOKIES.finditer(text):
            for cookie in _COOKIE.finditer(header[1]):
                if cookie[1].lower() not in ("path", "domain", "expires", "max-age") and _is_no_word(cookie[2]):
                    yield header.start(1) + cookie.start(2), header.start(1) + cookie.end(2)
