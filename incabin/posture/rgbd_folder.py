"""Open3D's layout: `color/` and `depth/` hold aligned images of the same names, beside `intrinsic.json`."""

from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from incabin.io.documents import read_json, validated, write_json
from incabin.io.errors import UserError
from incabin.io.files import visible_names, write_bytes
from incabin.io.images import IMAGE_SUFFIXES, encode_image, read_image, read_rgb
from incabin.io.names import natural_order
from incabin.posture.camera import DepthImage, Distortion, Lens
from incabin.posture.frames import Frame, Stream

COLOUR_FOLDER, DEPTH_FOLDER, INTRINSIC_FILE = "color", "depth", "intrinsic.json"


class _Intrinsic(BaseModel):
    width: PositiveInt
    height: PositiveInt
    intrinsic_matrix: list[float] = Field(min_length=9, max_length=9)
    depth_scale: PositiveFloat = 1000
    fps: PositiveFloat | None = None
    distortion_model: Distortion = "none"
    distortion_coefficients: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)


def is_rgbd_folder(path: Path) -> bool:
    return (path / COLOUR_FOLDER).is_dir()


class _Camera:
    def __init__(self, folder: Path) -> None:
        self.file = folder / INTRINSIC_FILE
        self.stated = stated = validated(read_json(self.file), _Intrinsic, self.file)
        (fx, _, cx), (_, fy, cy), last_row = np.reshape(stated.intrinsic_matrix, (3, 3)).T.tolist()
        if last_row != [0, 0, 1] or min(fx, fy) <= 0:
            raise UserError(
                f"{self.file}: write intrinsic_matrix column by column, as [fx, 0, 0, 0, fy, 0, cx, cy, 1]."
            )
        self.lens = Lens(
            stated.width,
            stated.height,
            (fx, fy),
            (cx, cy),
            stated.distortion_model,
            stated.distortion_coefficients,
        )

    def depth(self, file: Path) -> DepthImage:
        raw = self.checked(read_image(file), file)
        if raw.ndim != 2 or raw.dtype == np.uint8:
            raise UserError(f"{file} is a picture of depth, not depth. Save the raw values as 16-bit PNG.")
        return DepthImage(raw, 1000 / self.stated.depth_scale, self.lens)

    def checked(self, image: np.ndarray, file: Path) -> np.ndarray:
        if image.shape[:2] != (self.lens.height, self.lens.width):
            raise UserError(
                f"{file} is {image.shape[1]}x{image.shape[0]}, and {self.file} is for "
                f"{self.lens.width}x{self.lens.height}. "
                "Use the intrinsics of these images, with depth aligned to colour."
            )
        return image


class RgbdFolder:
    """With no `fps`, frames have no time."""

    def __init__(self, path: Path) -> None:
        if not is_rgbd_folder(path):
            raise UserError(
                f"{path} holds no recording. An RGB-D folder has color/, depth/ and intrinsic.json."
            )
        self.camera = _Camera(path)
        self.colours = _images_by_stem(path / COLOUR_FOLDER)
        self.depths = _images_by_stem(path / DEPTH_FOLDER)
        self.stems = sorted(self.colours.keys() | self.depths.keys(), key=natural_order)
        if not self.colours or (self.depths and not self.colours.keys() & self.depths.keys()):
            raise UserError(
                f"{path} has no image in color/ with a namesake in depth/. Give each pair one name."
            )

    def __len__(self) -> int:
        return len(self.stems)

    def streams(self) -> list[Stream]:
        stated = self.camera.stated
        return [
            Stream(
                name,
                len(files),
                (stated.height, stated.width),
                stated.fps,
                next(iter(files.values())).suffix[1:],
            )
            for name, files in (("color", self.colours), ("depth", self.depths))
            if files
        ]

    def frames(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        for number, stem in enumerate(self.stems):
            if wanted is None or number in wanted:
                file, fps = self.colours.get(stem), self.camera.stated.fps
                colour = self.camera.checked(read_rgb(file), file) if file else None
                depth = self.camera.depth(self.depths[stem]) if stem in self.depths else None
                yield Frame(number, number / fps if fps else None, colour, depth, file)


def _images_by_stem(folder: Path) -> dict[str, Path]:
    files = [folder / name for name in visible_names(folder, ordered=False)] if folder.is_dir() else []
    return {file.stem: file for file in files if file.suffix.lower() in IMAGE_SUFFIXES}


def depth_beside(image: Path) -> DepthImage | None:
    """The depth of a colour image that is part of an RGB-D folder."""
    folder = image.parent.parent
    if image.parent.name != COLOUR_FOLDER or not (folder / INTRINSIC_FILE).is_file():
        return None
    files = (
        folder / DEPTH_FOLDER / f"{image.stem}{spelt}" for s in IMAGE_SUFFIXES for spelt in (s, s.upper())
    )
    return next((_Camera(folder).depth(file) for file in files if file.is_file()), None)


def colour_file(folder: Path, stem: str) -> Path:
    return folder / COLOUR_FOLDER / f"{stem}.jpg"


def write_frame(folder: Path, stem: str, colour: np.ndarray, depth: DepthImage | None) -> None:
    """Upright and aligned. The colour image comes last, so that none lacks its depth."""
    if depth is not None:
        lens = depth.lens
        intrinsic = _Intrinsic(
            width=lens.width,
            height=lens.height,
            intrinsic_matrix=[lens.focal_px[0], 0, 0, 0, lens.focal_px[1], 0, *lens.centre_px, 1],
            depth_scale=float(f"{1000 / depth.unit_mm:.7g}"),
            distortion_model=lens.distortion,
            distortion_coefficients=lens.coefficients,  # type: ignore[arg-type]
        )
        write_json(folder / INTRINSIC_FILE, intrinsic.model_dump(exclude_none=True))
        raw = np.rint(np.nan_to_num(depth.z_mm(depth.all_pixels()) / depth.unit_mm))
        write_bytes(
            folder / DEPTH_FOLDER / f"{stem}.png", encode_image(raw.clip(0, 65535).astype(np.uint16), ".png")
        )
    write_bytes(colour_file(folder, stem), encode_image(colour, ".jpg"))
