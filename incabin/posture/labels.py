"""One image with its labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as rle

from incabin.io.errors import UserError
from incabin.io.images import read_rgb
from incabin.posture.rgbd_folder import COLOUR_FOLDER
from incabin.posture.skeleton import KEYPOINTS


class Person(NamedTuple):
    keypoints: np.ndarray
    """(keypoint, 3): u, v and COCO's flag, which is 0 for no label, 1 for hidden and 2 for visible."""
    box: np.ndarray
    """Left, top, right, bottom."""
    area: float
    crowd: bool = False

    @property
    def posed(self) -> bool:
        return bool(self.keypoints[:, 2].any())


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    size: tuple[int, int] | None
    frame: int | None
    occupied: bool | None
    """None where the labels do not say."""
    people: tuple[Person, ...]
    """The occupant comes first."""
    belts: list[Any] | None
    """The belt's outlines; None if the file says nothing about belts."""

    @property
    def keypoints(self) -> np.ndarray:
        """The occupant's."""
        return self.people[0].keypoints if self.people else np.zeros((len(KEYPOINTS), 3))

    @property
    def folder(self) -> Path:
        """The RGB-D folder that the image is part of, or else the folder that it lies in."""
        return self.path.parents[1] if self.path.parent.name == COLOUR_FOLDER else self.path.parent

    def read(self) -> np.ndarray:
        image = read_rgb(self.path)
        self.require_size(image.shape[:2])
        return image

    def require_size(self, size: tuple[int, ...]) -> None:
        if self.size not in (None, size):
            raise UserError(
                f"{self.path} was labelled at {self.size} (height, width), and the image is {size}. "
                "Labels must be on the upright image at its full size; check the recording's rotation."
            )

    def belt_mask(self, height: int, width: int) -> np.ndarray | None:
        if self.belts is None:
            return None
        parts = []
        for outline in self.belts:
            if isinstance(outline, list):
                parts += rle.frPyObjects(outline, height, width)
            elif tuple(outline["size"]) != (height, width):
                raise UserError(
                    f"The belt mask of {self.path} is {outline['size']}, unlike the image. Export it again."
                )
            else:
                parts.append(
                    outline if isinstance(outline["counts"], str) else rle.frPyObjects(outline, height, width)
                )
        mask = np.zeros((height, width), bool)
        try:
            for part in parts:
                mask |= rle.decode(part).view(bool)
        except ValueError as error:
            raise UserError(f"The belt mask of {self.path} is damaged. Export the labels again.") from error
        return mask
