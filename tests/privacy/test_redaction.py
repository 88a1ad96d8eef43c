import ast
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.privacy.redactor import Redactor
from tests.privacy.made_up import made_up_secrets


def redacted(text):
    return Redactor().redact([text])[0]


def leaks(secret, text):
    return any(secret[at : at + 8] in text for at in range(len(secret) - 7))


def parses(text):
    with suppress(SyntaxError):
        return bool(ast.parse(text))
    return False


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(10))
def test_made_up_secrets_are_removed_reversibly(seed):
    kinds, missed = made_up_secrets(seed), []
    for name, (text, secret) in kinds.items():
        redactor = Redactor()
        (safe,) = redactor.redact([text])
        assert redactor.restore(safe) == text
        assert parses(safe) or not parses(text), name
        if leaks(secret, safe):
            missed.append(name)
    assert len(kinds) >= 60 and len(missed) <= 0.01 * len(kinds), missed


@pytest.mark.parametrize(
    "code",
    [
        "def f(api_key=None, password='', token: str = None, secret=DEFAULT_SECRET): ...",
        "connect(token=token, password=password2, api_key=self.api_key)",
        "password = input('Password: ') or getpass('Your password: ')",
        "self.password = hashed\ntoken = tokens[i]\nsecret = 42\nkey = 'name'",
        "class User:\n    password: str\n    api_key: SecretStr\n    token: Optional[str]",
        "def f(candidate):\n    password = candidate\n",
        "if token == 'NUMBER' or token == '(': pass",
        "fields = ['username', 'password', 'email']",
        "url = f'postgres://{user}:{password}@{host}/db' + '?password=' + quoted + '&a=1'",
        "headers = {'Authorization': f'Bearer {token}'}",
        "password: ${DB_PASSWORD}\nAPI_KEY=$API_KEY",
        "if pem.startswith('-----BEGIN RSA PRIVATE KEY-----'): return pem",
        "digest = 'd41d8cd98f00b204e9800998ecf8427e'; name = 'key-value-store-with-expiry'",
        "const { password, token } = req.body; login({ password: password, token: null });",
        "first_pass = 'done'; max_pass = 1000; app.get('/home/index'); fetch('/Users/42')",
        "see https://example.org/home/page and http://localhost:8080/a@b",
    ],
)
def test_ordinary_code_is_untouched(code):
    assert redacted(code) == code


def test_user_names_leave_home_paths():
    text = r"/home/alice/app.py, /Users/bob and 'C:\\Users\\Carol Ann\\x', /home/alice"
    assert (
        redacted(text) == r"/home/__USER_1__/app.py, /Users/__USER_2__ and 'C:\\Users\\__USER_3__\\x', /home/__USER_1__"
    )


def test_a_secret_has_one_placeholder_wherever_it_recurs():
    texts = ["assert parse(url) == 'tr0ub4dor'", "url = 'db://me:tr0ub4dor@host'", "error: tr0ub4dor is wrong"]
    assert all("__SECRET_1__" in text and "tr0ub" not in text for text in Redactor().redact(texts))


def test_a_weak_password_does_not_rewrite_code():
    assert redacted("password = 'import'\nimport os") == "password = '__SECRET_1__'\nimport os"


def test_a_placeholder_that_is_already_there_is_left_alone():
    redactor, text = Redactor(), "__SECRET_1__ = 1; password = 'hunter22'"
    assert redactor.restore(redactor.redact([text])[0]) == text


@given(st.lists(st.integers(0, 60), max_size=20).map(sorted))
def test_a_stream_is_restored_wherever_it_is_cut(cuts):
    redactor, text = Redactor(), "a_b password='hunter22' _/home/alice __init__ 'hunter22'_"
    (safe,) = redactor.redact([text])
    restore = redactor.stream_restorer()
    chunks = [safe[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert "".join(restore(chunk, False) for chunk in chunks) + restore("", True) == text


PIECES = [
    "password",
    "=",
    ": ",
    '"',
    "'",
    "\\",
    "\n",
    "://",
    "@",
    "hunter22",
    "__SECRET_1__",
    "_",
    "/home/",
    "é",
    "token",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_comes_back_whole(text):
    redactor = Redactor()
    assert redactor.restore(redactor.redact([text])[0]) == text


def test_humaneval_is_unchanged(task_sets):
    for task in [*task_sets["python"], *task_sets["javascript"]]:
        texts = [task["prompt"], task["canonical_solution"], task["test"]]
        assert Redactor().redact(texts) == texts, task["task_id"]


@pytest.mark.parametrize(
    ("asked", "written"),
    [
        ("AWS_SESSION_TOKEN=" + "Fw0GZXIvYXdz" * 50, "aws configure set x __SECRET_1__"),
        ("-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 20, 'echo "__SECRET_1__" | base64'),
        ('password = "hunter2xyz"', "7z x -p__SECRET_1__ a.7z"),
        ('password = "swordfish"', "It is __SECRET_1__, then."),
        ("/home/alice/x", "chown __USER_1__ f"),
    ],
)
def test_a_restored_reply_goes_back_as_the_peer_wrote_it(asked, written):
    first = Redactor()
    sent = first.redact([asked])
    assert first.restore(written) != written
    assert Redactor().redact([asked, first.restore(written)], replies=[1]) == [*sent, written]


def test_a_later_weak_password_leaves_earlier_replies_alone():
    assert Redactor().redact(["npm test", 'password: "test"'], replies=[0])[0] == "npm test"
