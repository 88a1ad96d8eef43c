"""The arguments of each tool.

The caller is a model, so none of them may reach outside the sandbox. That leaves out the paths to bring, the
interpreter, a model to download, a URL to clone, and pushing.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from edgecoder.core.agents import NAMED_AGENTS, NamedAgent
from edgecoder.core.errors import InputError
from edgecoder.core.task import Effort
from edgecoder.languages.names import LanguageName, language_named
from edgecoder.repo.request import Mode

WAIT_SECONDS = 45  # several editors give up on a call after 60
_PROBLEMS_TOLD = 3


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _language(given: object) -> object:
    return (language_named(given) or given) if isinstance(given, str) else given


def _without_null(given: str) -> str:
    if "\0" in given:
        raise ValueError("it holds a null character, which no command or path can")
    return given


OsText = Annotated[str, AfterValidator(_without_null)]
Texts = Annotated[list[str], BeforeValidator(_listed)]
Tests = Annotated[Texts, Field(description="Source code: asserts, test functions or a whole test file.")]
CodeLanguage = Annotated[LanguageName | None, BeforeValidator(_language)]
Folder = Annotated[
    OsText | None, Field(description="The project's folder, as an absolute path. Default: the working one.")
]
Command = Annotated[
    OsText | None, Field(description="Runs the tests. Leave it out unless the project's are not found.")
]
Earlier = Annotated[str | None, Field(alias="continue", description="The id of an ended job to go on from.")]
Seconds = Annotated[float | None, Field(description="The job's budget of time.")]
Detach = Annotated[bool, Field(description="Leave the job to the daemon and return at once. Then use `job` to wait.")]


class ToolArguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Each argument gets one plain type, since some editors' models refuse `anyOf`."""
        schema = cls.model_json_schema()
        del schema["title"]
        for field in schema["properties"].values():
            field |= field.pop("anyOf", [{}])[0]
            field.pop("title", None)
            if not field.get("default"):
                field.pop("default", None)
        return schema

    @classmethod
    def read(cls, given: dict[str, Any]) -> Self:
        """A null counts as left out, since some models fill in every argument."""
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problems = [
                f"There is no argument `{str(each['loc'][0])[:50]}`."
                if each["type"] == "extra_forbidden"
                else f"`{each['loc'][0]}`: {each['msg']}."
                for each in error.errors()[:_PROBLEMS_TOLD]
            ]
            names = ", ".join(field.alias or name for name, field in cls.model_fields.items())
            raise InputError(f"{' '.join(problems)} This tool takes: {names}.") from None


class RunChecksArguments(ToolArguments):
    code: str = Field(description="One file's source, with no Markdown fence. The tests see what it defines.")
    tests: Tests = []
    language: CodeLanguage = Field(None, description="Default: python.")


class SolveArguments(ToolArguments):
    task: str = Field("", description="What to write: a description or a stub. Required unless you continue a job.")
    tests: Tests = []
    language: CodeLanguage = Field(None, description="Default: the one that the task names, or python.")
    effort: Effort | None = Field(None, description="How far to seek a second opinion.")
    follows: Earlier = None
    max_seconds: Seconds = None


class FixArguments(ToolArguments):
    goal: str = Field("", description='As in "make test_parse pass". Required unless you continue a job.')
    repo: Folder = None
    files: Texts = Field([], description="Where to look first.")
    test_command: Command = None
    agent: Annotated[list[NamedAgent], BeforeValidator(_listed)] = Field(
        [], max_length=len(NAMED_AGENTS), description="Who writes the change. Of several, the best result wins."
    )
    mode: Mode | None = Field(None, description="mechanic: a small change. genius: a large one. Default: as needed.")
    follows: Earlier = None
    max_seconds: Seconds = None
    detach: Detach = False


class ReviewArguments(ToolArguments):
    revision: OsText = Field("", description="Review what changed since REV, or in A..B. Default: what is uncommitted.")
    goal: str = Field("", description="What the change is meant to do. Default: what its commits say.")
    repo: Folder = None
    test_command: Command = None
    detach: Detach = False


class AskArguments(ToolArguments):
    question: str
    repo: Folder = None
    follows: Earlier = None
    detach: Detach = False


class JobArguments(ToolArguments):
    id: str = Field(description="The job's id, or its first characters.")
    action: Literal["show", "wait", "cancel", "answer"] | None = Field(None, description="Default: show.")
    answer: str = Field("", description="The reply to the job's question. The job then goes on.")
    seconds: float = Field(WAIT_SECONDS, ge=0, le=86_400, description="The longest that `wait` waits.")
    detach: Detach = False
