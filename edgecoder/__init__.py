"""EdgeCoder. The names in `__all__` are the whole offer; every other module is internal."""

# No module here may share a name with one of them: importing it would replace that name.
# Everything loads on first use: each sandbox launch imports this package, and must start fast.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from edgecoder.core.errors import EdgeCoderError
    from edgecoder.core.task import Result, Task, Verdict
    from edgecoder.library import asolve, solve

__all__ = ["EdgeCoderError", "Result", "Task", "Verdict", "asolve", "solve"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'edgecoder' has no attribute {name!r}")
    from importlib import import_module

    module = {"EdgeCoderError": "core.errors", "solve": "library", "asolve": "library"}.get(name, "core.task")
    if module == "library":
        import_module("edgecoder.core.system").require_unix()
    return getattr(import_module(f"edgecoder.{module}"), name)
