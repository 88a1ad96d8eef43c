"""Joins pieces of text that an engine sent together, so that they pass through the node as one."""

from collections.abc import Callable, Iterator, Sequence

from edgecoder.core.chat import Delta, EmbedRequest, Output, Request

# Queues count events, so these bound what a slow reader can make a node hold.
MOST_PARTS, _LONGEST_PART = 64, 64


def joined(arrived: Iterator[Output], request: Request) -> Iterator[Output]:
    """`arrived` never waits for the engine, so no token is held back for a later one."""
    return arrived if isinstance(request, EmbedRequest) or not request.joins_text else _joined(arrived)


def as_one(parts: Sequence[str]) -> Delta:
    return Delta("".join(parts), tuple(parts) if len(parts) > 1 else ())


def split_until(event: Output, may_stay_joined: Callable[[], bool]) -> Iterator[Output]:
    """Yield the engine's own chunks, and the rest as one once that is allowed."""
    if not (isinstance(event, Delta) and event.parts):
        yield event
        return
    for index, part in enumerate(event.parts):
        if may_stay_joined():
            yield as_one(event.parts[index:])
            return
        yield Delta(part)


def _joined(arrived: Iterator[Output]) -> Iterator[Output]:
    run: list[str] = []

    def end_run() -> Iterator[Output]:
        if run:
            yield as_one(run)
            run.clear()

    try:
        for event in arrived:
            if isinstance(event, Delta) and 0 < len(event.text) <= _LONGEST_PART:
                run.append(event.text)
                if len(run) == MOST_PARTS:
                    yield from end_run()
            else:
                yield from end_run()
                yield event
    except Exception:
        yield from end_run()  # the text that came before the engine's error
        raise
    yield from end_run()
