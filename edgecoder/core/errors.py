"""Errors that a user can act on. Each message says what to do next."""


class EdgeCoderError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(EdgeCoderError):
    """Bad usage or input."""

    exit_status = 2


class MissingError(EdgeCoderError):
    """This machine lacks something: a model, a sandbox, a daemon."""

    exit_status = 3


def error_for(exit_status: int, message: str) -> EdgeCoderError:
    """Rebuild an error that was raised in another process."""
    return {2: InputError, 3: MissingError}.get(exit_status, EdgeCoderError)(message)
