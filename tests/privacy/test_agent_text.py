"""Secrets as coding agents' tools show them."""

import json
import random

import pytest

from edgecoder.privacy import mentions, positions, private_keys, scan, shapes, suspects
from edgecoder.privacy.redactor import Redactor
from scripts.measure_redaction import leaks
from tests.privacy.made_up import made_up_secrets
from tests.privacy.shown import SPELLINGS, VIEWS, filled, made_up, private_key


def redacted(text):
    redactor = Redactor()
    (safe,) = redactor.redact([text])
    assert redactor.restore(safe) == text
    return safe


def leaked(secrets, text):
    safe = redacted(text)
    return [secret for secret in secrets if leaks(secret, safe)]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "spelling",
    [
        "SECRET_KEY=«django»",
        "DB_PASSWORD=«symbols»",
        "password: «letters»",
        "password = «words»",
        "DB_PASSWORD_PRODUCTION=«letters»",
        'API_TOKEN = (\n    "«token»"\n)',
        'variable "db_password" {\n  type    = string\n  default = "«words»"\n}',
        'api_key: Optional[str] = "«letters»"',
        'Use the api key "«letters»" for staging.',
    ],
)
def test_the_commonest_spellings_never_leak(spelling, view):
    for seed in range(2):
        text, secrets = filled(spelling, random.Random(seed))
        assert not leaked(secrets, VIEWS[view](text))


@pytest.mark.parametrize(
    "view", [pytest.param(v, marks=[pytest.mark.long] if at % 13 != 1 else []) for at, v in enumerate(VIEWS)]
)
def test_nearly_every_spelling_is_removed(view):
    rng, missed = random.Random(view), []
    for spelling in SPELLINGS:
        text, secrets = filled(spelling, rng)
        if leaked(secrets, VIEWS[view](text)):
            missed.append(text)
    assert len(missed) <= 0.01 * len(SPELLINGS), missed


@pytest.mark.parametrize(
    "spelling",
    [
        "define( 'LOGGED_IN_KEY',    '«salt»' );",
        "NONCE_SALT='«salt»'",
        'server.login("bob@example.com", "«groups»")',
        "log in to gmail with «groups» please",
        'expect(/password:/)\nsend "«letters»\\r"',
        "[smtp.gmail.com]:587 bob@example.com:«groups»",
        "$ openssl rand -hex 32\n«hex»\n$ ",
        "> require('crypto').randomBytes(32).toString('hex')\n'«hex»'",
        "$ terraform output -raw db_password\n«symbols»",
        '"override_special": null,\n  "result": "«symbols»",',
        'expect "*assword*"\nsend "«letters»\\r"',
        'expect "Enter passphrase for key"\nsleep 1\nsend -- "«letters»\\r"',
    ],
)
def test_a_secret_with_spaces_or_with_no_name_beside_it_is_nearly_always_removed(spelling):
    cases = [filled(spelling, random.Random(seed)) for seed in range(20)]
    assert sum(bool(leaked(secrets, text)) for text, secrets in cases) <= 3


def test_looking_for_clues_first_misses_nothing(monkeypatch):
    rng = random.Random(0)
    texts = [filled(spelling, rng)[0] for spelling in SPELLINGS]
    with_clues = [set(positions.secret_spans(text)) for text in texts]
    monkeypatch.setattr(positions, "_stretches", lambda text: [(rule, 0, len(text)) for rule in positions._RULES])
    assert [set(positions.secret_spans(text)) for text in texts] == with_clues


def test_looking_only_in_long_runs_misses_nothing(monkeypatch):
    rng = random.Random(0)
    texts = [filled(spelling, rng)[0] for spelling in SPELLINGS[::4]]
    texts += [text for text, _ in made_up_secrets(0).values()]
    texts += ["é re_k3Xq9Zt7Wm2Vb8Rj", "eyJhbGciOiJ..", "login Tr0ub4d.x", "\n".join(private_key(rng)[5:8])]
    in_runs = list(map(scan.scan, texts))
    for rules in (shapes, mentions, suspects):
        monkeypatch.setattr(rules, "matches_in_runs", lambda pattern, text, *_, **__: pattern.finditer(text))
    for rules in (private_keys, suspects):
        monkeypatch.setattr(rules, "has_run", lambda *_: True)
    assert list(map(scan.scan, texts)) == in_runs


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("part", [slice(None), slice(0, 6), slice(5, 12), slice(-4, None), slice(-3, -1), slice(7, 8)])
def test_any_part_of_a_private_key_is_removed(part, view):
    for seed, (label, width) in enumerate([("RSA ", 64), ("OPENSSH ", 70), ("", 64), ("ENCRYPTED ", 64)]):
        lines = private_key(random.Random(seed), label, width, 1185 + seed * 7)[part]
        assert not leaked([line for line in lines if "-" not in line], VIEWS[view]("\n".join(lines)))


@pytest.mark.parametrize("form", ['    "{}\\n" +', "    b'{}\\n'", "      {}", " * {}", "echo '{}' >> key.pem"])
@pytest.mark.parametrize("part", [slice(None), slice(5, 12)])
def test_a_private_key_written_into_code_is_removed(form, part):
    lines = private_key(random.Random(0))[part]
    assert not leaked([line for line in lines if "-" not in line], "\n".join(map(form.format, lines)))


def test_a_private_key_on_one_line_is_removed():
    lines = private_key(random.Random(0))
    for glue in (" ", "\\n", "", "|"):
        assert not leaked(lines[1:-1], "A=" + glue.join(lines))


def test_a_key_keeps_its_line_numbers_and_labels():
    first, *body, last = private_key(random.Random(0), size=100)
    shown = VIEWS["cat -n"]
    assert redacted(shown("\n".join([first, *body, last]))) == shown(
        "\n".join([first, "__SECRET_1__", "__SECRET_2__", "__SECRET_3__", last])
    )


@pytest.mark.parametrize("view", VIEWS)
def test_what_is_no_secret_is_left_alone_in_every_view(view):
    body = private_key(random.Random(0))[1:-1]
    texts = [
        "\n".join(["-----BEGIN CERTIFICATE-----", *body, "-----END CERTIFICATE-----"]),
        "\n".join(['ICON = """', *body, '"""']),
        f'"node_modules/js-tokens": {{\n  "integrity": "sha512-{body[0]}{body[1][:22]}=="\n}}',
        "def login(user, password):\n    token = make_token(user)\n    self.password = password\n    return token",
        "class Settings:\n    password: str\n    api_key: SecretStr\n    token_url: str = 'https://a.internal/token'",
        'password = password.encode("utf-8")\nerrors = {"password": "This field is required."}',
        '"""Args:\n    password: The password of the user.\n    api_key: Key for the service.\n"""',
        "env:\n  - name: DB_PASSWORD\n    valueFrom:\n      secretKeyRef:\n        name: db\n        key: password",
        "DB_PASSWORD=\nDB_HOST=localhost\nAPI_KEY=${API_KEY}\nPASSWORD_MIN_LENGTH=12\nPWD=/srv/app",
        "token: ${{ secrets.GITHUB_TOKEN }}\nmax_tokens: 4096\npassword_file: /run/secrets/db",
        'PASSWORD_FIELD = "user_password"\nsecret = os.environ["APP_SECRET"]\nkey = "created_at"',
        "commit 3fa9c21e5b7d4c0a9e8f1b2c3d4e5f60718293a4\n\n    The password is hashed before it is stored.",
        "__all__ = ['AsyncAPIKeys', 'X25519PrivateKey']\nconnect(api_key=_sdk.admin_api_key, kind=DeprecatedSince20)",
        "It needs a one-time password from an authenticator. See npm/cli#9249.",
        'KEY_CHARS = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)"',
        "The login form must show that this page will time out.",
        "$ openssl rand -out seed.bin 32\nsettings.SECRET_KEY_FILE",
        "mkdir -p build/out && docker run -p 8080:80 -u 1000:1000 app",
    ]
    for text in map(VIEWS[view], texts):
        assert redacted(text) == text


def test_only_the_value_is_replaced_however_deep_it_lies():
    def nested(value):
        text = f'password = "{value}"\nport = 1'
        for _ in range(6):
            text = json.dumps({"a": text})
        return text

    assert redacted(nested(made_up("letters", random.Random(0)))) == nested("__SECRET_1__")


def test_a_secret_is_found_where_a_long_text_is_cut_into_windows(monkeypatch):
    monkeypatch.setattr(scan, "_WINDOW", 100)
    monkeypatch.setattr(scan, "_MARGIN", 80)
    text, secrets = filled("password: «letters»\n", random.Random(0))
    for padding in range(70, 110):
        assert redacted("\n" * padding + text) == "\n" * padding + text.replace(secrets[0], "__SECRET_1__")


def test_a_lone_surrogate_comes_back():
    assert "hunter22" not in redacted("password = 'hunter22\udc80' \udc81 \"\\ud800 token\\n\"")
