"""Opens a recording of any kind: a RealSense file, an RGB-D folder in Open3D's layout, or a plain video."""

import os
from collections.abc import Collection, Container, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from incabin.io.errors import UserError
from incabin.io.files import checksum, visible_names
from incabin.io.names import distinct_stems
from incabin.io.video import VIDEO_SUFFIXES, Video
from incabin.posture.frames import Frame, Recording, Stream
from incabin.posture.realsense import REALSENSE_SUFFIXES, RealSenseFile
from incabin.posture.rgbd_folder import (
    COLOUR_FOLDER,
    DEPTH_FOLDER,
    INTRINSIC_FILE,
    RgbdFolder,
    is_rgbd_folder,
)
from incabin.posture.study import Setup, Study


def open_recording(path: Path) -> Recording:
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return RgbdFolder(path)
    if path.suffix.lower() in REALSENSE_SUFFIXES:
        return RealSenseFile(path)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return PlainVideo(path)
    raise UserError(
        f"{path} is no recording. Name a .bag, a .db3, a video, or a folder with color/ and depth/."
    )


def recordings_in(path: Path) -> list[Path]:
    """`path` itself, or if it is a folder of recordings, those."""
    if not path.is_dir() or is_rgbd_folder(path):
        return [path]
    inside = [path / name for name in visible_names(path)]
    suffixes = REALSENSE_SUFFIXES + VIDEO_SUFFIXES
    return [each for each in inside if each.suffix.lower() in suffixes or is_rgbd_folder(each)] or [path]


class PlainVideo:
    def __init__(self, path: Path) -> None:
        self.video = Video(path)

    def __len__(self) -> int:
        return self.video.frame_count

    def streams(self) -> list[Stream]:
        return [Stream("color", len(self), self.video.size, self.video.frame_rate, self.video.codec)]

    def frames(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        for number, (time_s, colour) in enumerate(self.video.frames(rgb=True)):
            if wanted is None or number in wanted:
                yield Frame(number, time_s, colour, None)


@dataclass(frozen=True)
class Drive:
    """A recording, with a name that no other in the command has, and what the study file says of it."""

    path: Path
    name: str
    setup: Setup

    @property
    def participant(self) -> str:
        return self.setup.participant or self.name

    @cached_property
    def recording(self) -> Recording:
        return open_recording(self.path)

    def stamp(self) -> object:
        """It changes when the recording is replaced or mended, and not when it is copied."""
        if self.path.is_dir():
            files = chain(self.path.glob(f"{COLOUR_FOLDER}/[!.]*"), self.path.glob(f"{DEPTH_FOLDER}/[!.]*"))
            lenses = [checksum(file) for file in self.path.glob(INTRINSIC_FILE) if _size(file)]
            return sum(map(_size, files)), lenses
        return _size(self.path)

    def frames(self, wanted: Collection[int] | None = None) -> Generator[Frame]:
        """Upright. Reading ends with the last frame that is wanted."""
        frames = self.recording.frames(wanted)
        to_the_end = wanted is None or len(self.recording) - 1 in wanted
        for frame in islice(frames, None if to_the_end else len(wanted or ())):
            yield frame.upright(self.setup.rotation)


def _size(file: Path) -> int:
    return file.stat().st_size if os.access(file, os.R_OK) else 0


def drives_in(given: Sequence[Path], study: Study | None) -> list[Drive]:
    paths = list({path.resolve(): path for each in given for path in recordings_in(each)}.values())
    return [
        Drive(path, name, study.setup_of(path) if study else Setup(path=path))
        for path, name in zip(paths, distinct_stems(paths), strict=True)
    ]
