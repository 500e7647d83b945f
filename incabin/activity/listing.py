"""The frames that one source of one recording has, whether it is a folder of images or a video."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from incabin.activity.layout import Recording, numbered_frames
from incabin.io.errors import UserError
from incabin.io.files import fingerprint
from incabin.io.images import read_image
from incabin.io.video import Video


@dataclass(frozen=True)
class Listing:
    origin: Path
    numbers: np.ndarray
    stamp: str
    """Changes when any of the files does."""
    frame_rate: float | None

    def images(self, wanted: list[int], unreadable: list[str]) -> Iterator[np.ndarray | None]:
        """The image of each of the ascending frame numbers, or None. Damage is noted in `unreadable`."""
        if self.origin.is_file():
            names, decoded = {}, zip(self.numbers.tolist(), Video(self.origin).frames(), strict=False)
        else:
            names, decoded = numbered_frames(self.origin), None
        present = set(self.numbers.tolist())
        for number in wanted:
            try:
                if number not in present:
                    yield None
                elif decoded is None:
                    yield read_image(self.origin / names[number])
                else:
                    yield next((image for found, (_, image) in decoded if found == number), None)
            except UserError as error:
                unreadable.append(str(error))
                yield None


def list_frames(recording: Recording, source: str) -> Listing:
    origin = recording.sources[source]
    if origin.is_dir():
        names = sorted(numbered_frames(origin).items())
        stamp = fingerprint(*(_stamp(f"{origin}/{name}") for _, name in names))
        return Listing(origin, np.array([number for number, _ in names], np.int32), stamp, None)
    video = Video(origin)
    # Beside other sources, a frame that this camera dropped must leave a gap, or all later ones would shift.
    numbers = video.frame_slots() if len(recording.sources) > 1 else np.arange(video.frame_count)
    return Listing(origin, numbers, fingerprint(_stamp(str(origin)), numbers.tobytes()), video.frame_rate)


def _stamp(file: str) -> tuple[str, int, int]:
    try:
        status = os.stat(file)  # noqa: PTH116 - DAD has 8.5 million files, and Path doubles the cost.
    except FileNotFoundError:
        return file, 0, 0
    return file, status.st_size, status.st_mtime_ns
