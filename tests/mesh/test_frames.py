import asyncio
import io
from types import SimpleNamespace

import pytest

from edgecoder.mesh.transport.messages import Frame
from edgecoder.mesh.transport.tls import framed, read_frames
from edgecoder.mesh.transport.wire import MAX_MESSAGE_BYTES, Refusal

FRAMES = [Frame(text="é" * 200), Frame(), Frame(text=""), Frame(vector=[0.5]), Frame(outcome=b"end")]


def arriving(data, size):
    stream = io.BytesIO(data)
    return SimpleNamespace(readany=lambda: asyncio.sleep(0, stream.read(size)))


@pytest.mark.parametrize("size", [1, 3, 7, 10_000])
async def test_frames_are_read_wherever_the_stream_is_cut(size):
    read = []
    with pytest.raises(asyncio.IncompleteReadError):
        async for frame in read_frames(arriving(b"".join(map(framed, FRAMES)) + b"\0\0", size), 60):
            read.append(frame)
    assert read == FRAMES


async def test_an_oversized_frame_is_refused_by_its_length_alone():
    with pytest.raises(Refusal, match="at most"):
        await anext(read_frames(arriving((MAX_MESSAGE_BYTES + 1).to_bytes(4), 4), 60))
