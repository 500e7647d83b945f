"""H.264 video, written in pieces that can be joined without encoding them again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from incabin.io.files import atomic

_TICKS_A_SECOND = 1000


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield what takes each RGB picture, of even sides, and its time in seconds. None gives an empty file."""
    pictures_at = [-1]
    with atomic(path) as draft:
        with av.open(draft, "w", "mp4") as container:
            stream = container.add_stream("h264", options={"preset": "veryfast", "bf": "0"})
            stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)

            def add(picture: np.ndarray, time_s: float) -> None:
                if pictures_at[0] < 0:
                    stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts = pictures_at[0] = max(pictures_at[0] + 1, round(time_s * _TICKS_A_SECOND))
                container.mux(stream.encode(frame))

            yield add
            if pictures_at[0] >= 0:
                container.mux(stream.encode())
        draft.touch()


def join_videos(pieces: Sequence[Path], path: Path) -> None:
    """The pieces' own times must follow one another."""
    with atomic(path) as draft:
        with av.open(draft, "w", "mp4") as joined:
            for piece in (piece for piece in pieces if piece.stat().st_size):
                with av.open(piece) as container:
                    source = container.streams.video[0]
                    stream = joined.streams[0] if joined.streams else joined.add_stream_from_template(source)
                    for packet in container.demux(source):
                        if packet.size:
                            packet.stream = stream  # type: ignore[assignment]
                            joined.mux(packet)
        draft.touch()
