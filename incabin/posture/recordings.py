"""Opens a recording of any kind: a RealSense file, an RGB-D folder in Open3D's layout, or a plain video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from incabin.io.documents import read_json, validated
from incabin.io.errors import UserError
from incabin.io.files import visible_names
from incabin.io.images import IMAGE_SUFFIXES, read_image, read_rgb
from incabin.io.names import natural_order
from incabin.io.video import VIDEO_SUFFIXES, Video
from incabin.posture.camera import DepthImage, Lens
from incabin.posture.frames import Frame, Recording
from incabin.posture.realsense import REALSENSE_SUFFIXES, RealSenseFile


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
    if not path.is_dir() or _is_rgbd_folder(path):
        return [path]
    inside = [path / name for name in visible_names(path)]
    suffixes = REALSENSE_SUFFIXES + VIDEO_SUFFIXES
    return [each for each in inside if each.suffix.lower() in suffixes or _is_rgbd_folder(each)] or [path]


def _is_rgbd_folder(path: Path) -> bool:
    return (path / "color").is_dir()


class PlainVideo:
    def __init__(self, path: Path) -> None:
        self.video = Video(path)

    def __len__(self) -> int:
        return self.video.frame_count

    def __iter__(self) -> Iterator[Frame]:
        for number, (time_s, colour) in enumerate(self.video.frames(rgb=True)):
            yield Frame(number, time_s, colour, None)


class _Intrinsic(BaseModel):
    width: PositiveInt
    height: PositiveInt
    intrinsic_matrix: list[float] = Field(min_length=9, max_length=9)
    depth_scale: PositiveFloat = 1000
    fps: PositiveFloat | None = None


class RgbdFolder:
    """`color/` and `depth/` hold aligned images of the same names. With no `fps`, frames have no time."""

    def __init__(self, path: Path) -> None:
        if not _is_rgbd_folder(path):
            raise UserError(
                f"{path} holds no recording. An RGB-D folder has color/, depth/ and intrinsic.json."
            )
        self.intrinsic_file = path / "intrinsic.json"
        self.intrinsic = validated(read_json(self.intrinsic_file), _Intrinsic, self.intrinsic_file)
        (fx, _, cx), (_, fy, cy), last_row = np.reshape(self.intrinsic.intrinsic_matrix, (3, 3)).T.tolist()
        if last_row != [0, 0, 1] or min(fx, fy) <= 0:
            raise UserError(
                f"{self.intrinsic_file}: write intrinsic_matrix column by column, as [fx, 0, 0, 0, fy, 0, "
                "cx, cy, 1]."
            )
        self.lens = Lens(self.intrinsic.width, self.intrinsic.height, (fx, fy), (cx, cy))
        self.colours, self.depths = _images_by_stem(path / "color"), _images_by_stem(path / "depth")
        self.stems = sorted(self.colours.keys() | self.depths.keys(), key=natural_order)
        if not self.colours or (self.depths and not self.colours.keys() & self.depths.keys()):
            raise UserError(
                f"{path} has no image in color/ with a namesake in depth/. Give each pair one name."
            )

    def __len__(self) -> int:
        return len(self.stems)

    def __iter__(self) -> Iterator[Frame]:
        for number, stem in enumerate(self.stems):
            file, fps = self.colours.get(stem), self.intrinsic.fps
            colour = self._checked(read_rgb(file), file) if file else None
            depth = self._depth(self.depths[stem]) if stem in self.depths else None
            yield Frame(number, number / fps if fps else None, colour, depth, file)

    def _depth(self, file: Path) -> DepthImage:
        raw = self._checked(read_image(file), file)
        if raw.ndim != 2 or raw.dtype == np.uint8:
            raise UserError(f"{file} is a picture of depth, not depth. Save the raw values as 16-bit PNG.")
        return DepthImage(raw, 1000 / self.intrinsic.depth_scale, self.lens)

    def _checked(self, image: np.ndarray, file: Path) -> np.ndarray:
        if image.shape[:2] != (self.lens.height, self.lens.width):
            raise UserError(
                f"{file} is {image.shape[1]}x{image.shape[0]}, and {self.intrinsic_file} is for "
                f"{self.lens.width}x{self.lens.height}. "
                "Use the intrinsics of these images, with depth aligned to colour."
            )
        return image


def _images_by_stem(folder: Path) -> dict[str, Path]:
    files = [folder / name for name in visible_names(folder, ordered=False)] if folder.is_dir() else []
    return {file.stem: file for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
