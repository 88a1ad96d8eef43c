"""Joins pieces of text that an engine sent together, so that they pass through the node as one."""

from collections.abc import Iterator

from edgecoder.core.chat import Delta, EmbedRequest, Output, Request, Thought


def joined(arrived: Iterator[Output], request: Request) -> Iterator[Output]:
    """`arrived` never waits for the engine, so no token is held back for a later one."""
    return arrived if isinstance(request, EmbedRequest) or not request.joins_text else _joined(arrived)


def _joined(arrived: Iterator[Output]) -> Iterator[Output]:
    run: list[Delta | Thought] = []

    def end_run() -> Iterator[Output]:
        if run:
            yield run[0] if len(run) == 1 else type(run[0])("".join([piece.text for piece in run]))
            run.clear()

    try:
        for event in arrived:
            if run and type(event) is not type(run[0]):
                yield from end_run()
            if isinstance(event, (Delta, Thought)):
                run.append(event)
            else:
                yield event
    except Exception:
        yield from end_run()  # the text that came before the engine's error
        raise
    yield from end_run()
