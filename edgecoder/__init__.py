"""EdgeCoder. The names in `__all__` are the whole offer; every other module is internal."""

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
    return getattr(import_module(f"edgecoder.{module}"), name)


def _keep_the_function_solve() -> None:
    """Importing the package solve/ would replace the function of that name."""
    import sys

    class Package(type(sys)):  # type: ignore[misc]
        def __setattr__(self, name: str, value: object) -> None:
            if name != "solve":
                super().__setattr__(name, value)

    sys.modules[__name__].__class__ = Package


_keep_the_function_solve()
