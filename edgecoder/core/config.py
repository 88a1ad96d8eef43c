"""Reads and validates the node's settings, in `config.toml`."""

import difflib
import ipaddress
import os
import re
import socket
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from edgecoder.core.agents import AgentName
from edgecoder.core.chat import Ability
from edgecoder.core.errors import InputError
from edgecoder.core.files import read_text
from edgecoder.core.task import MAX_ATTEMPTS, MAX_BUDGET, Budget, Effort, Tier

CONFIG_FORMAT = 1
PROJECT_FILE = ".edgecoder.toml"
MAX_CONFIG_BYTES = 100_000

_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Port = Annotated[int, Field(ge=0, le=65535)]
Attempts = Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)]
EngineName = Literal["ollama", "openai", "embedded"]  # models/catalog.py maps each name to its class


def home() -> Path:
    chosen = os.environ.get("EDGECODER_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("edgecoder")


def models_folder() -> Path:
    chosen = os.environ.get("EDGECODER_MODELS")
    return Path(chosen).expanduser().absolute() if chosen else home() / "models"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        settings: dict[str, Any] = {}
        for written, value in data.items():
            key = written.lower()
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {written!r}. {cls._suggestion(key)}")
            if key in settings:
                raise ValueError(f"{key!r} is set twice, in different letter case. Keep one")
            settings[key] = value
        return settings

    @classmethod
    def _suggestion(cls, key: str) -> str:
        if near := difflib.get_close_matches(key, cls.model_fields, n=1):
            return f"Did you mean {near[0]!r}?"
        return f"The keys here are {', '.join(cls.model_fields)}"


class NodeConfig(_Section):
    name: str = Field(default_factory=lambda: socket.gethostname().split(".")[0], min_length=1, max_length=63)
    slots: int = Field(default=1, ge=1, le=256)
    queue: int = Field(default=32, ge=1, le=1024)
    context: int | None = Field(default=None, ge=256)


class ApiConfig(_Section):
    host: str = "127.0.0.1"
    port: Port = 4304
    key: str | None = Field(default=None, pattern=r"^[!-~]*$")
    origins: tuple[Annotated[str, _AnyCase], ...] = ()

    @model_validator(mode="after")
    def _key_beyond_loopback(self) -> Self:
        if not self.key and not is_loopback(self.host):
            raise ValueError(f"host {self.host} is open to other machines. Set `key`, or use 127.0.0.1")
        return self


class MeshConfig(_Section):
    host: str = "0.0.0.0"
    port: Port = 4301
    discovery: bool = True
    share: bool = True
    share_on_battery: bool = False


class SandboxConfig(_Section):
    backend: Annotated[Literal["auto", "bubblewrap", "docker", "native"], _AnyCase] = "auto"
    gate: Annotated[Literal["standard", "strict"], _AnyCase] = "standard"
    timeout: float = Field(default=4.0, gt=0, le=600)
    memory_mb: int = Field(default=256, ge=64, le=65536)
    python_image: str | None = None
    javascript_image: str | None = None


class SolveConfig(_Section):
    effort: Annotated[Effort, _AnyCase] = "balanced"
    attempts: Attempts = 3
    attempts_alone: Attempts = 8
    samplers: int = Field(default=2, ge=0, le=16)
    plan: Annotated[Literal["never", "coordinator", "always"], _AnyCase] = "never"
    max_tokens: int = Field(default=1024, ge=16)
    generation_timeout: float = Field(default=300.0, gt=0)


class JobsConfig(_Section):
    max_steps: int = Field(default=200, ge=1, le=MAX_BUDGET)
    max_tokens: int = Field(default=200_000, ge=1, le=MAX_BUDGET)
    max_seconds: float = Field(default=3600.0, gt=0, le=MAX_BUDGET)
    tries: int = Field(default=3, ge=1, le=10)
    keep_days: float = Field(default=30.0, gt=0)

    def budget(self, asked: Budget) -> Budget:
        return Budget(asked.steps or self.max_steps, asked.tokens or self.max_tokens, asked.seconds or self.max_seconds)


class RepoConfig(_Section):
    test_timeout: float = Field(default=30.0, gt=0, le=86400)
    suite_timeout: float = Field(default=600.0, gt=0, le=86400)
    memory_mb: int = Field(default=4096, ge=64, le=1 << 20)
    edge_attempts: Attempts = 8
    thinking: Annotated[Literal["none", "low", "medium", "high"] | None, _AnyCase] = None


class SearchConfig(_Section):
    meaning: bool = True
    model: str | None = Field(default=None, min_length=1)
    index_seconds: float = Field(default=20.0, gt=0, le=86400)
    cache_mb: int = Field(default=1024, ge=1, le=1 << 20)


_Agents = Annotated[
    tuple[Annotated[AgentName, _AnyCase], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]


def _absolute(path: str) -> str:
    if not (path.isprintable() and os.path.isabs(os.path.expanduser(path))):
        raise ValueError("write a whole path, such as ~/tools/my-agent")
    return os.path.expanduser(path)


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("write a shell command, or leave this line out")
    if "\xa0" in text:
        raise ValueError("it holds a no-break space, as text copied from a web page may. Type the spaces again")
    return text


class AgentsConfig(_Section):
    """The first five say who takes each kind of goal when `fix` is not told."""

    bug: _Agents = ("auto",)
    feature: _Agents = ("auto",)
    refactor: _Agents = ("auto",)
    tests: _Agents = ("auto",)
    docs: _Agents = ("auto",)
    command: Annotated[str, AfterValidator(_command)] | None = None
    readable: tuple[Annotated[str, AfterValidator(_absolute)], ...] = ()
    rounds: int = Field(default=5, ge=1, le=100)
    idle_seconds: float = Field(default=600.0, gt=0, le=86400)

    @model_validator(mode="after")
    def _command_is_given(self) -> Self:
        if self.command is None and "command" in (*self.bug, *self.feature, *self.refactor, *self.tests, *self.docs):
            raise ValueError('the agent "command" needs a shell command. Set `command` in this section')
        return self


def _program(words: tuple[str, ...]) -> tuple[str, ...]:
    if any("\0" in word for word in words) or (words and not words[0].strip()):
        raise ValueError('write a program and its arguments, such as ["my-notifier", "--quiet"]')
    return (os.path.expanduser(words[0]), *words[1:]) if words else ()


class NotifyConfig(_Section):
    command: Annotated[tuple[str, ...], AfterValidator(_program)] = ()
    desktop: bool = False


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"this is not a regular expression: {error}") from None


def _fill_prompt(text: str) -> str:
    if text and not ("{prefix}" in text and "{suffix}" in text):
        raise ValueError("this must hold both {prefix} and {suffix}")
    return text


def _one_of(*words: str) -> AfterValidator:
    def check(word: str) -> str:
        if word not in words:
            raise ValueError(f"the keys here are {', '.join(words)}")
        return word

    return AfterValidator(check)


Pattern = Annotated[str, AfterValidator(_pattern)]
_Effort = Annotated[str, _AnyCase, _one_of("none", "low", "medium", "high")]
_Sampler = Annotated[
    str,
    _AnyCase,
    _one_of("temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "repeat_penalty"),
]
_Spelling = Literal["json", "xml", "mistral", "harmony", "gemma", "deepseek"]
CallSpelling = Annotated[_Spelling, _AnyCase]


class Family(_Section):
    """A row of models/families.toml, or the user's correction of one. The defaults are safe for any model."""

    names: Pattern = ""  # matches a member's name
    template: str = ""  # text that is in a member's chat template
    architectures: tuple[Annotated[str, _AnyCase], ...] = ()
    base: Pattern = ""  # matches the name of a member that cannot chat, if "base" or "text" is not in it
    # A "switch" is the template's `enable_thinking`. With "levels", only `reasoning_effort` turns thinking on.
    thinking: Annotated[Literal["unknown", "never", "switch", "levels", "always"], _AnyCase] = "unknown"
    levels: dict[_Effort, str] = {}  # the model's own word for each of none, low, medium and high
    opens_thought: bool = False  # the template writes <think>, so the reply has only the closing tag
    system: Annotated[Literal["first", "anywhere", "none"], _AnyCase] = "first"  # where a system message may stand
    alternates: bool = False  # the user and the assistant must take turns
    one_call_a_turn: bool = False
    thought_or_text: bool = False  # a turn with a call may not have both
    shows_text_with_calls: bool = True  # the template keeps what the model said beside a call
    arrays_need_items: bool = False  # the template fails on a tool's array that does not say what it holds
    shows_calls: bool = True  # the template shows earlier tool calls to the model
    call_id_length: int | None = Field(default=None, ge=1, le=64)
    calls: tuple[CallSpelling, ...] = get_args(_Spelling)  # as the engine may leave them in the text
    fill: Annotated[str, AfterValidator(_fill_prompt)] = ""
    sampling: dict[_Sampler, int | float] = {}  # as its makers advise
    joins_newline: bool = False  # its tokenizer joins punctuation to the line break that follows
    billions: dict[Pattern, Annotated[float, Field(gt=0, le=1e6)]] = {}  # parameters, by a pattern for the name
    agent: bool | None = None  # whether `fix` gives it a tool loop. None goes by its size
    coding: float = Field(default=0.5, gt=0)  # times its size, this ranks it among the installed models


def _named_rows(rows: Any) -> Any:
    """TOML reads [families.qwen2.5-coder] as a table `5-coder` inside `qwen2`. No key of a row begins with a digit."""
    if not isinstance(rows, dict):
        raise ValueError("write each family under [families.NAME], with single brackets")
    named: dict[str, Any] = {}
    waiting = list(rows.items())
    while waiting:
        name, row = waiting.pop(0)
        if isinstance(row, dict) and (inner := [key for key in row if key[:1].isdigit()]):
            waiting[:0] = [(f"{name}.{key}", row[key]) for key in inner]
            if not (row := {key: value for key, value in row.items() if not key[:1].isdigit()}):
                continue
        if (name := name.strip().lower()) in named:
            raise ValueError(f"{name!r} has two sections. Keep one")
        named[name] = row
    return named


class ModelConfig(_Section):
    name: str = Field(min_length=1)
    engine: Annotated[EngineName | None, _AnyCase] = None
    url: str | None = None
    api_key: str | None = Field(default=None, pattern=r"^[!-~]*$")
    tier: Annotated[Tier | None, _AnyCase] = None
    context: int | None = Field(default=None, ge=256)
    abilities: tuple[Annotated[Ability, _AnyCase], ...] | None = None
    speculate: bool = True
    family: Annotated[str | None, _AnyCase] = None

    @model_validator(mode="after")
    def _usable_url(self) -> Self:
        if self.url is None:
            if self.engine == "openai":
                raise ValueError('engine "openai" needs a url, such as "http://127.0.0.1:8080/v1"')
            return self
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError('url must look like "http://127.0.0.1:11434"')
        if parts.username:
            raise ValueError("url must not hold a password. Use `api_key`")
        return self


class Config(_Section):
    format: int = CONFIG_FORMAT
    node: NodeConfig = Field(default_factory=NodeConfig)
    api: ApiConfig = ApiConfig()
    mesh: MeshConfig = MeshConfig()
    sandbox: SandboxConfig = SandboxConfig()
    solve: SolveConfig = SolveConfig()
    jobs: JobsConfig = JobsConfig()
    repo: RepoConfig = RepoConfig()
    search: SearchConfig = SearchConfig()
    agents: AgentsConfig = AgentsConfig()
    notify: NotifyConfig = NotifyConfig()
    # Absent: find a suitable model. Empty: this node has none.
    models: tuple[ModelConfig, ...] | None = None
    families: Annotated[dict[str, Family], BeforeValidator(_named_rows)] = {}


def _inside_project(path: str) -> str:
    if not path.strip() or not path.isprintable() or os.path.isabs(path) or path.startswith("~"):
        raise ValueError("write a path from the project's folder, such as tests/data")
    return path


class ProjectSettings(_Section):
    """What a project's own file may say."""

    test_command: Annotated[str, AfterValidator(_command)] | None = None
    bring: Annotated[tuple[Annotated[str, AfterValidator(_inside_project)], ...], Field(max_length=100)] = ()


_Settings = TypeVar("_Settings", bound=_Section)


def config_path(chosen: Path | None) -> Path:
    return (chosen or home() / "config.toml").absolute()


def load_config(chosen: Path | None = None) -> Config:
    path = config_path(chosen)
    if chosen is None and not path.exists():
        return Config()
    return load_settings(path, Config)


def load_settings(path: Path, shape: type[_Settings]) -> _Settings:
    try:
        data = tomllib.loads(read_text(path, MAX_CONFIG_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    if isinstance(data.get("format"), int) and data["format"] > CONFIG_FORMAT:
        raise InputError(f"{path} is for a newer EdgeCoder (format {data['format']}). Upgrade.")
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {_explain(problem)}" for problem in error.errors())) from None


def _explain(problem: Any) -> str:
    where = ".".join(str(part + 1) if isinstance(part, int) else part for part in problem["loc"] if part != "[key]")
    message: str = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "tuple_type":
        is_models = where == "models"
        message = "write each model under [[models]], with double brackets" if is_models else 'write a list: ["..."]'
    elif problem["type"] == "dict_type":
        message = "write a table: { key = value }"
    elif problem["type"] == "model_type":
        message = "this is a section. Write its name in brackets, with its keys below"
    return f"{where}: {message}" if where else message
