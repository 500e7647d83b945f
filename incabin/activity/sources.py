"""What kind of image each source gives, and the one way in which it is prepared for the network."""

import contextlib
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from incabin.activity.layout import Recording, numbered_frames
from incabin.activity.spec import ClipShape, Source
from incabin.io.errors import UserError
from incabin.io.images import read_image, resize
from incabin.io.video import Video

_SAMPLES = 16


def describe_source(name: str, recordings: list[Recording]) -> Source:
    """Grey or colour, and 8 or 16 bits, from a few recordings. Grey saved as RGB counts as grey."""
    origins = [recording.sources[name] for recording in recordings if name in recording.sources]
    spread = origins[:: math.ceil(len(origins) / _SAMPLES) or 1]
    images = [image for origin in spread for image in islice(_readable_images(origin), 1)]
    if not images:
        raise UserError(
            f"No frame of the source {name} can be read, as in {origins[0]}. Unpack the data again."
        )
    coloured = any(image.ndim == 3 and (image != image[..., :1]).any() for image in images)
    return Source(name, channels=3 if coloured else 1, bits=16 if images[0].itemsize > 1 else 8)


def _readable_images(origin: Path) -> Iterator[np.ndarray]:
    """From some way in, as cameras often start with black frames."""
    if origin.is_file():
        with contextlib.suppress(UserError):
            video = Video(origin)
            yield from (image for _, image in islice(video.frames(), min(10, video.frame_count // 2), None))
        return
    names = [name for _, name in sorted(numbered_frames(origin).items())]
    for name in names[len(names) // 2 :]:
        with contextlib.suppress(UserError):
            yield read_image(origin / name)


def conform(image: np.ndarray, source: Source, clip: ClipShape, origin: object) -> np.ndarray:
    """An image as the network takes it: (channel, height, width), in its raw values."""
    if image.dtype != f"uint{source.bits}":
        raise UserError(
            f"{origin} has {image.dtype} pixels, and the source {source.name} is {source.bits}-bit. "
            "Save all of a source's frames with the bit depth that is trained on."
        )
    if image.ndim == 3 and source.channels == 1:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    planes = np.atleast_3d(resize(image, clip.height, clip.width)).transpose(2, 0, 1)
    return np.ascontiguousarray(np.broadcast_to(planes, (source.channels, clip.height, clip.width)))
